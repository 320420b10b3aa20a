"""Rounds that a project starts by itself after enough corrections."""

from coverslip.errors import CoverslipError
from coverslip.jobs.models import ACTIVE_STATES
from coverslip.projects.models import Project
from training.rounds.corrections import corrections_since, corrections_since_last_round
from training.rounds.draft_withdrawal import withdraw_stranded_drafts
from training.rounds.lifecycle import (
    LatestIds,
    StillTraining,
    latest_ids,
    round_in_training,
    start_follow_up,
    start_round,
)
from training.rounds.models import STOPPED_STATES, Round

# By project id. A round that could not start is not planned again until some shape or label has changed.
_not_ready_at: dict[int, LatestIds] = {}


def is_due(project: Project, corrections: int) -> bool:
    """Whether this many corrections call for an automatic round."""
    if not 0 < project.round_after <= corrections:
        return False
    newest_state = project.rounds.values_list("job__state", flat=True).first()
    if newest_state in STOPPED_STATES:  # it takes new corrections, or the same round would start for ever
        return project.round_after <= corrections_since(project, project.rounds.all())
    return True


def start_due_rounds() -> None:
    """Start the follow-ups and automatic rounds that are due. Workers call this every few seconds."""
    withdraw_stranded_drafts()
    for ended in Round.objects.filter(followed_by__isnull=False).exclude(job__state__in=ACTIVE_STATES):
        start_follow_up(ended)  # it was cancelled or failed before it could
    for project in Project.objects.ready().filter(round_after__gt=0):
        _start_if_due(project)


def _start_if_due(project: Project) -> None:
    latest = latest_ids()
    if round_in_training(project) or _not_ready_at.get(project.pk) == latest:
        return
    if not is_due(project, corrections_since_last_round(project)):
        return
    try:
        start_round(project=project, by=None, preset="quick", automatic=True)
    except StillTraining:
        pass  # another worker was faster
    except CoverslipError:
        _not_ready_at[project.pk] = latest
