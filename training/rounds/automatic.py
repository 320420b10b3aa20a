"""Rounds that a project starts by itself: the first as soon as it can train, and others after enough corrections."""

from datetime import timedelta
from functools import lru_cache
from itertools import takewhile

from django.db.models import Max, Sum

from annotations.labels.models import Label
from annotations.shapes.models import Revision
from coverslip.errors import CoverslipError
from coverslip.jobs.models import ACTIVE_STATES, JobState, Queue
from coverslip.projects.models import Project
from coverslip.recency import is_recent, recent
from coverslip.wording import counted
from training import priorities
from training.predictions.jobs import PREDICT_SLIDE
from training.rounds.corrections import corrections_since, rounds_that_learn
from training.rounds.draft_withdrawal import withdraw_stranded_drafts
from training.rounds.lifecycle import StillTraining, round_in_training, start_follow_up, start_round
from training.rounds.models import STOPPED_STATES, Round

PAUSE_BEFORE_THE_FIRST = timedelta(seconds=5)
LONGEST_REST = timedelta(minutes=2)
MOST_DOUBLINGS = 10
PROJECTS_REMEMBERED = 1024

Stamp = tuple[object, ...]

# By project id. A round that could not start is not planned again until some shape or label has changed.
_not_ready_at: dict[int, Stamp] = {}


def corrections_to_go(project: Project) -> int | None:
    """How many more corrections by hand start an automatic round. None if the project starts none."""
    if not project.round_after:
        return None
    return _count_corrections_to_go(project, _stamp(project))


def is_due(project: Project, corrections: int) -> bool:
    """Whether an automatic round is called for. `corrections` are all those since the last round, imports included."""
    return corrections > 0 and corrections_to_go(project) == 0


def describe_next_round(project: Project) -> str:
    """A sentence on when the next automatic round comes. Empty if there is none, or if a round is training."""
    to_go = corrections_to_go(project)
    if to_go is None or round_in_training(project):
        return ""
    if _awaits_first_round(project):
        return "The first round starts by itself, once there is enough to learn from and you pause."
    if to_go:
        return f"The next round starts by itself after {counted(to_go, 'more correction')}."
    return "The next round starts by itself as soon as it can."


def start_due_rounds() -> None:
    """Start the follow-ups and automatic rounds that are due. Workers call this every few seconds."""
    withdraw_stranded_drafts()
    for ended in Round.objects.filter(followed_by__isnull=False).exclude(job__state__in=ACTIVE_STATES):
        start_follow_up(ended)  # it was cancelled or failed before it could
    for project in Project.objects.ready().filter(round_after__gt=0):
        _start_if_due(project)


def _start_if_due(project: Project) -> None:
    stamp = _stamp(project)
    if _not_ready_at.get(project.pk) == stamp or _count_corrections_to_go(project, stamp) or _must_wait(project):
        return
    try:
        start_round(project=project, by=None, preset="quick", automatic=True)
    except StillTraining:
        pass  # another worker was faster
    except CoverslipError:
        _not_ready_at[project.pk] = stamp


def _stamp(project: Project) -> Stamp:
    """A cheap value that changes with the project's shapes, labels, splits and rounds."""
    edits = project.slides.aggregate(edits=Sum("edits"))["edits"]
    last_label = Label.objects.aggregate(last=Max("id"))["last"]
    assigned_cases = project.cases.exclude(split="").count()
    newest_round = project.rounds.values_list("number", "job__state").first()
    return project.created_at, project.round_after, edits, last_label, assigned_cases, newest_round


@lru_cache(PROJECTS_REMEMBERED)
def _count_corrections_to_go(project: Project, stamp: Stamp) -> int:
    """`stamp` is only part of the cache key. Workers and open viewers ask every few seconds."""
    states = list(project.rounds.values_list("job__state", flat=True)[:MOST_DOUBLINGS])
    if states and states[0] in STOPPED_STATES:
        # It takes new corrections, or the same round would start for ever. Each further failure doubles them.
        failures = len(list(takewhile(JobState.FAILED.__eq__, states)))
        needed = project.round_after * 2 ** max(0, failures - 1)
        earlier_rounds = project.rounds.all()
    else:
        needed = 1 if _awaits_first_round(project) else project.round_after
        earlier_rounds = rounds_that_learn(project)
    return max(0, needed - corrections_since(project, earlier_rounds, by_hand=True))


def _awaits_first_round(project: Project) -> bool:
    """Whether no round has been started on labels, and no model has been imported."""
    return not project.rounds.filter(effort__gt=0).exists() and not project.versions.filter(round=None).exists()


def _must_wait(project: Project) -> bool:
    if round_in_training(project) or _would_disturb_an_admins_round(project):
        return True
    if _awaits_first_round(project):
        return _is_being_filled(project)
    return _is_resting(project)


def _would_disturb_an_admins_round(project: Project) -> bool:
    """Only the calibration of a quick round is not waited for, as that comes after all other work."""
    requested = project.rounds.filter(automatic=False, job__state__in=ACTIVE_STATES)
    return requested.exclude(job__priority__lte=priorities.IDLE).exists()


def _is_being_filled(project: Project) -> bool:
    """Whether shapes or labels are still coming in. A script that stores them will start the first round itself."""
    just_now = recent("created_at", PAUSE_BEFORE_THE_FIRST)
    return (
        project.jobs.filter(queue=Queue.SHORT, state__in=ACTIVE_STATES).exists()
        or Revision.objects.filter(just_now, slide__project=project, in_layer=False).exists()
        or Label.objects.filter(just_now, slide__project=project).exists()
    )


def _is_resting(project: Project) -> bool:
    """While predictions wait, they get as much time as the last automatic round took. The queue needs them."""
    last = project.rounds.values_list("automatic", "job__created_at", "version__created_at").first()
    if last is None:
        return False
    automatic, requested_at, trained_at = last
    if not automatic or trained_at is None or not is_recent(trained_at, min(trained_at - requested_at, LONGEST_REST)):
        return False
    return project.jobs.filter(kind=PREDICT_SLIDE.name, state__in=ACTIVE_STATES).exists()
