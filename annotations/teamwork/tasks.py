"""Giving slides to people, taking them back, and finishing them."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Q, QuerySet
from django.urls import reverse
from django.utils import timezone

from annotations.approval.waiting import unapproved_labels
from annotations.import_export.bulk_insert import chunks
from annotations.shapes.models import Revision
from annotations.teamwork.models import Task
from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.notifications.models import NotificationKind
from coverslip.notifications.notifying import notify
from coverslip.projects.access import is_trainee, lock_project, team_of, visible
from coverslip.projects.models import REVIEWER_ROLES, Project
from coverslip.slides.models import Embargo, Slide
from coverslip.wording import counted, listed


@dataclass(frozen=True)
class SlideState:
    """What dividing the work needs to know of a slide."""

    id: int
    case_id: int
    lab: str
    owner_id: int | None
    finished: bool


def slide_states(project: Project, user: User) -> dict[int, SlideState]:
    """All of the project's slides that the user may see, by id."""
    slides = visible(user, Slide).filter(project=project).order_by("id")
    rows = slides.values_list("id", "case", "case__lab", "task__owner", "task__finished_at")
    states = {}
    for pk, case_id, lab, owner_id, finished_at in rows:
        states[pk] = SlideState(pk, case_id, lab, owner_id, finished=finished_at is not None)
    return states


def fingerprint(slides: Iterable[SlideState]) -> str:
    """It changes when one of the slides changes hands, or is finished or reopened."""
    facts = sorted((slide.id, slide.owner_id or 0, slide.finished) for slide in slides)
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


def project_tasks(project: Project, user: User) -> QuerySet[Task]:
    return visible(user, Task).filter(slide__project=project)


def has_tasks(project: Project) -> bool:
    return Task.objects.filter(slide__project=project).exists()


def has_team(project: Project) -> bool:
    """Whether there is anybody to divide the work with, or there has been."""
    return team_of(project).count() > 1 or has_tasks(project)


@transaction.atomic
def give_slides(
    *,
    project: Project,
    shares: Mapping[int | None, Sequence[int]],
    by: User,
    seen: str = "",
    finished_too: bool = False,
) -> int:
    """Give each person, by her id, her slides. Those of None are taken back. Returns how many slides have changed.

    `seen` is the `fingerprint` of the slides as the user saw them. A finished slide that is given begins anew.
    """
    lock_project(project)
    team = team_of(project).in_bulk()
    if set(shares) - {None, *team}:
        raise CoverslipError("Slides can only be given to the project's active admins, annotators and trainees.")
    states = slide_states(project, by)
    slides = _require_slides(shares, states)
    if seen and seen != fingerprint(slides):
        raise CoverslipError(
            "Nothing was saved, because some of these slides have been finished or given away since you saw them. "
            "Load the page again."
        )
    finished = sum(slide.finished for slide in slides)
    if finished and not finished_too:
        raise CoverslipError(f"That would reopen {counted(finished, 'finished slide')}. Send `finished_too` to do so.")

    total = 0
    for person_id, slide_ids in shares.items():
        changed = [pk for pk in slide_ids if states[pk].owner_id != person_id or states[pk].finished]
        total += len(changed)
        if not changed:
            continue
        if person_id is None:
            _take_back(project, changed, by)
        else:
            _give(project, team[person_id], changed, by)
    return total


def _require_slides(shares: Mapping[int | None, Sequence[int]], states: Mapping[int, SlideState]) -> list[SlideState]:
    ids: list[int] = []
    for slide_ids in shares.values():
        ids += slide_ids
    if len(set(ids)) < len(ids):
        raise CoverslipError("A slide is named twice. Each slide goes to one person.")
    require_known("slide", ids, states)
    return [states[pk] for pk in ids]


def require_known(noun: str, ids: Iterable[int], known: Iterable[int]) -> None:
    """A hidden row gets the same answer as one that does not exist."""
    unknown = sorted(set(ids).difference(known))
    if unknown:
        numbers = listed(str(pk) for pk in unknown)
        raise CoverslipError(f"The project has no {noun} no. {numbers}. It may have just been deleted.")


def _give(project: Project, owner: User, slide_ids: list[int], by: User) -> None:
    Task.objects.bulk_create(
        [Task(slide_id=pk, owner=owner) for pk in slide_ids],
        update_conflicts=True,
        unique_fields=["slide"],
        update_fields=["owner", "given_at", "finished_at"],
    )
    record_event(by, "gave slides", project, user=owner.pk, number=len(slide_ids), slides=slide_ids)
    hidden = Embargo.objects.filter(user=owner).values_list("slide", flat=True)
    count = len(set(slide_ids).difference(hidden))
    if count:
        path = reverse("slides", args=[project.pk], query={"owner": owner.pk, "progress": "unfinished"})
        notify([owner], NotificationKind.ASSIGNED, project=project, path=path, by=by, count=count)


def _take_back(project: Project, slide_ids: list[int], by: User) -> None:
    for chunk in chunks(slide_ids):
        Task.objects.filter(slide__in=chunk).delete()
    record_event(by, "took back slides", project, number=len(slide_ids), slides=slide_ids)


@transaction.atomic
def set_finished(*, slide: Slide, finished: bool, by: User) -> Task:
    """Mark one's own slide as finished, or reopen it. A repeat changes nothing."""
    lock_project(slide.project)
    task = Task.objects.filter(slide=slide).select_related("owner").first()
    if task is None:
        raise CoverslipError("This slide is nobody's work now, so there is nothing to finish or reopen.")
    if task.owner != by:
        raise CoverslipError(f"This slide is the work of {task.owner} now, who alone can finish or reopen it.")
    if finished == (task.finished_at is not None):
        return task
    task.finished_at = timezone.now() if finished else None
    task.save(update_fields=["finished_at"])
    record_event(by, "finished slide" if finished else "reopened slide", slide)
    if finished and is_trainee(by, slide.project_id):
        _tell_reviewers(slide, by)
    return task


def _tell_reviewers(slide: Slide, trainee: User) -> None:
    if not Slide.objects.filter(has_unapproved(slide.project, returned=False), pk=slide.pk).exists():
        return
    reviewers = team_of(slide.project, REVIEWER_ROLES).exclude(pk__in=slide.embargoes.values("user"))
    path = reverse("viewer", args=[slide.pk], query={"approving": 1})
    notify(reviewers, NotificationKind.TO_APPROVE, project=slide.project, path=path, by=trainee, slide=slide)


def has_unapproved(project: Project, **conditions: object) -> Q:
    """A filter for the slides with an unapproved shape or label that meets the conditions."""
    shapes = Revision.objects.unapproved().filter(slide__project=project, **conditions)
    labels = unapproved_labels().filter(slide__project=project, **conditions)
    return Q(pk__in=shapes.values("slide")) | Q(pk__in=labels.values("slide"))
