"""What giving some slides to some people would do. The admin sees this before anything is stored."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.db import models

from annotations.teamwork.division import Share, divide
from annotations.teamwork.tasks import SlideState, fingerprint, require_known, slide_states
from coverslip.accounts.models import User
from coverslip.projects.access import team_of
from coverslip.projects.models import Project
from coverslip.slides.detail_filters import check_detail_filters
from coverslip.slides.models import Embargo
from coverslip_ops.catalog.slide_list import slide_ids


class Scope(models.TextChoices):
    """Which of the chosen slides change hands."""

    FREE = "free"
    UNFINISHED = "unfinished"
    ALL = "all"


@dataclass(frozen=True)
class Selection:
    """The `chosen` slides, among all `states` of the project. `of_their_cases` are the other slides of their cases."""

    states: Mapping[int, SlideState]
    chosen: list[SlideState]
    of_their_cases: list[SlideState]

    def within(self, scope: str) -> list[SlideState]:
        if scope == Scope.FREE:
            return [slide for slide in self.chosen if slide.owner_id is None]
        if scope == Scope.UNFINISHED:
            return [slide for slide in self.chosen if not slide.finished]
        return self.chosen


@dataclass(frozen=True)
class Plan:
    slides: list[SlideState]
    shares: list[Share]
    finished_too: bool

    @property
    def case_count(self) -> int:
        return len({slide.case_id for slide in self.slides})

    def request_body(self) -> dict[str, Any]:
        """What carries it out, when it is posted to the project's tasks. Without shares, the slides are taken back."""
        shares: list[dict[str, Any]] = [{"person": share.person_id, "slides": share.slide_ids} for share in self.shares]
        if not shares:
            shares.append({"person": None, "slides": [slide.id for slide in self.slides]})
        return {"shares": shares, "seen": fingerprint(self.slides), "finished_too": self.finished_too}


def select_slides(
    project: Project,
    user: User,
    *,
    slides: Sequence[int] = (),
    cases: Sequence[int] = (),
    query: Mapping[str, Any],
    whole_cases: bool = False,
) -> Selection:
    """The named slides and those of the named cases or, if none are named, all that fit the slide list's `query`."""
    check_detail_filters(user, project, query)
    states = slide_states(project, user)
    require_known("slide", slides, states)
    require_known("case", cases, (slide.case_id for slide in states.values()))
    ids = set(slides if slides or cases else slide_ids(project, user, query))
    named_cases = set(cases)
    ids.update(slide.id for slide in states.values() if slide.case_id in named_cases)

    chosen = [slide for slide in states.values() if slide.id in ids]
    case_ids = {slide.case_id for slide in chosen}
    of_their_cases = [slide for slide in states.values() if slide.case_id in case_ids and slide.id not in ids]
    if whole_cases:
        chosen += of_their_cases
    return Selection(states, chosen, of_their_cases)


def plan_giving(project: Project, selection: Selection, people: Sequence[int], scope: str) -> Plan:
    """Divides the slides evenly among the people, by their ids."""
    team = list(team_of(project).values_list("pk", flat=True))
    require_known("active admin, annotator or trainee", people, team)
    hidden = defaultdict(set)
    for person_id, slide_id in Embargo.objects.filter(slide__project=project).values_list("user", "slide"):
        hidden[person_id].add(slide_id)
    slides = selection.within(scope)
    ids = {slide.id for slide in slides}
    others = [slide for slide in selection.states.values() if slide.id not in ids]
    shares = divide(slides, others, {pk: hidden[pk] for pk in team if pk in people})
    return Plan(slides, shares, finished_too=scope == Scope.ALL)


def plan_taking_back(selection: Selection, scope: str) -> Plan:
    """Finished slides stay with their owners, unless the scope is all."""
    finished_too = scope == Scope.ALL
    slides = selection.within(Scope.ALL if finished_too else Scope.UNFINISHED)
    return Plan([slide for slide in slides if slide.owner_id], [], finished_too)
