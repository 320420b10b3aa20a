"""Rounds that a project starts by itself after enough corrections."""

from coverslip.errors import CoverslipError
from coverslip.jobs.models import ACTIVE
from coverslip.projects.models import Project
from training.rounds.corrections import corrections_since, corrections_since_last_round
from training.rounds.draft_withdrawal import withdraw_stranded_drafts
from training.rounds.lifecycle import StillTraining, latest_ids, start_follower, start_round, training_round
from training.rounds.models import STOPPED_STATES, Round

_not_ready_at: dict[int, tuple[int, int]] = {}


def is_due(project: Project, corrections: int) -> bool:
    """After a round that was cancelled or failed it takes new corrections, or the same round would start for ever."""
    if not 0 < project.round_after <= corrections:
        return False
    stopped = project.rounds.values_list("job__state", flat=True).first() in STOPPED_STATES
    return not stopped or project.round_after <= corrections_since(project, project.rounds.all())


def start_due_rounds() -> None:
    """Workers call this every few seconds. Corrections made during a round wait for its end, and so merge."""
    withdraw_stranded_drafts()
    for ended in Round.objects.filter(followed_by__isnull=False).exclude(job__state__in=ACTIVE):
        start_follower(ended)  # it was cancelled or failed before it could
    for project in Project.objects.ready().filter(round_after__gt=0):
        latest = latest_ids()
        if training_round(project) or _not_ready_at.get(project.pk) == latest:
            continue
        if is_due(project, corrections_since_last_round(project)):
            try:
                start_round(project=project, by=None, preset="quick", automatic=True)
            except StillTraining:
                pass  # another worker was faster
            except CoverslipError:
                _not_ready_at[project.pk] = latest
