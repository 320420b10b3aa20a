"""A person's own work in all her projects, as one row of steps that Next leads through."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any
from urllib.parse import urlencode
from uuid import UUID

from django.db.models import QuerySet
from django.urls import reverse

from annotations.approval.waiting import unapproved_by_slide
from annotations.blind.waiting import waiting_work
from annotations.notes.models import Note
from annotations.notes.questions import open_questions_for
from annotations.teamwork.models import Task
from coverslip.accounts.models import User
from coverslip.projects.access import visible
from coverslip.slides.models import Slide
from studies.reading.voting import visible_readings

SLIDE_ORDER = ("slide__project_id", "slide__case_id", "slide_id")


class StepKind(StrEnum):
    """In the order in which Next takes them."""

    RETURNED = "returned"
    SLIDE = "slide"
    APPROVAL = "approval"
    OUTLINING = "outlining"
    READING = "reading"
    QUESTION = "question"


ON_SLIDES = (StepKind.RETURNED, StepKind.SLIDE, StepKind.APPROVAL)
Place = tuple[Any, ...]


@dataclass(frozen=True)
class Step:
    """`place` orders the steps of a kind, and ends with the id. A step on a slide has no `page` of its own."""

    kind: StepKind
    project_id: int
    place: Place
    page: str = ""

    @property
    def id(self) -> int | UUID:
        return self.place[-1]

    @property
    def path(self) -> str:
        """Its page, with the parameter `work`, from which that page knows what comes next."""
        query: dict[str, object] = {"work": f"{self.kind}-{self.id}"}
        if self.kind == StepKind.RETURNED:
            query["feedback"] = "returned"
        if self.kind == StepKind.APPROVAL:
            query["approving"] = 1
        if self.kind == StepKind.QUESTION:
            query["note"] = self.id
        page = self.page or reverse("viewer", args=[self.id])
        return f"{page}?{urlencode(query)}"


def own_tasks(user: User) -> QuerySet[Task]:
    return visible(user, Task).filter(owner=user).order_by(*SLIDE_ORDER)


def _slide_steps(user: User) -> list[Step]:
    places = own_tasks(user).filter(finished_at=None).values_list(*SLIDE_ORDER)
    return [Step(StepKind.SLIDE, place[0], place) for place in places]


def _unapproved_steps(user: User, kind: StepKind) -> list[Step]:
    slide_ids = unapproved_by_slide(user, returned=kind == StepKind.RETURNED)
    places = Slide.objects.filter(pk__in=slide_ids).values_list("project", "case", "id")
    return [Step(kind, place[0], place) for place in places]


def _outlining_steps(user: User) -> list[Step]:
    steps = []
    for work in waiting_work(user):
        page = reverse("layer", args=[work.next_layer_id])
        steps.append(Step(StepKind.OUTLINING, work.assignment.project_id, (work.assignment.pk,), page))
    return steps


def _reading_steps(user: User) -> list[Step]:
    steps = []
    for reading in visible_readings(user).filter(handed_in_at=None).defer("order"):
        if reading.state == "open":
            study = reading.reader.study
            steps.append(Step(StepKind.READING, study.project_id, (study.pk,), reverse("reading", args=[reading.pk])))
    return steps


def question_step(note: Note) -> Step:
    page = reverse("viewer", args=[note.slide_id]) if note.slide_id else reverse("case", args=[note.case_id])
    return Step(StepKind.QUESTION, note.project_id, (note.created_at, note.pk), page)


def _question_steps(user: User) -> list[Step]:
    return [question_step(note) for note in open_questions_for(user).prefetch_related(None)]


FINDERS: dict[StepKind, Callable[[User], list[Step]]] = {
    StepKind.RETURNED: lambda user: _unapproved_steps(user, StepKind.RETURNED),
    StepKind.SLIDE: _slide_steps,
    StepKind.APPROVAL: lambda user: _unapproved_steps(user, StepKind.APPROVAL),
    StepKind.OUTLINING: _outlining_steps,
    StepKind.READING: _reading_steps,
    StepKind.QUESTION: _question_steps,
}


def steps_of(user: User, kind: StepKind) -> list[Step]:
    return sorted(FINDERS[kind](user), key=lambda step: step.place)


def all_steps(user: User) -> list[Step]:
    steps = []
    for kind in StepKind:
        steps += steps_of(user, kind)
    return steps


def parse_step(text: str) -> tuple[StepKind, int | UUID] | None:
    """The kind and id in a text such as `slide-7`."""
    kind, _, pk = text.partition("-")
    try:
        return StepKind(kind), UUID(pk) if kind == StepKind.QUESTION else int(pk)
    except ValueError:
        return None


def next_step(user: User, after: str = "") -> Step | None:
    """The step that follows `after`, such as `slide-7`, or her first one."""
    kinds = list(StepKind)
    current = parse_step(after)
    if current:
        kind, pk = current
        step = _next_of_kind(user, kind, pk)
        if step:
            return step
        kinds = kinds[kinds.index(kind) + 1 :]
    for kind in kinds:
        steps = steps_of(user, kind)
        if steps:
            return steps[0]
    return None


def _next_of_kind(user: User, kind: StepKind, pk: int | UUID) -> Step | None:
    """Once she has done the last, those that she skipped come again. Skipping the last leads on to the next kind."""
    place = _place_of(user, kind, pk)
    steps = steps_of(user, kind)
    later = [step for step in steps if step.place > place]
    if later:
        return later[0]
    is_done = all(step.id != pk for step in steps)
    return steps[0] if steps and is_done else None


def _place_of(user: User, kind: StepKind, pk: Any) -> Place:
    """Also of a step that is done. It is empty, and so before all others, if its row is gone or hidden."""
    if kind in ON_SLIDES:
        return visible(user, Slide).filter(pk=pk).values_list("project", "case", "id").first() or ()
    if kind == StepKind.QUESTION:
        return visible(user, Note).filter(pk=pk).values_list("created_at", "id").first() or ()
    return (pk,)
