"""Rounds that a project starts by itself after enough corrections."""

from annotations.models import Label, Revision
from coverslip.errors import CoverslipError
from coverslip.jobs.models import ACTIVE
from coverslip.projects.models import Project, Split
from training.models import Round
from training.starting import StillTraining, latest_ids, start_follower, start_round, training_round

_not_ready_at: dict[int, tuple[int, int]] = {}


def corrections_since_last_round(project: Project) -> int:
    """The shapes that were changed or labelled, each once, and the labels of slides, that a round could learn from."""
    revision, label = project.rounds.values_list("last_revision", "last_label").first() or (0, 0)
    learnable = {"slide__project": project, "slide__case__split__in": ["", Split.TRAIN]}
    shapes = Revision.objects.shared().filter(id__gt=revision, **learnable)
    labels = Label.objects.filter(id__gt=label, current=True, **learnable)
    unchanged = labels.filter(shape__revisions__current=True, shape__revisions__id__lte=revision)
    only_labelled = unchanged.values("shape").distinct().count()
    return shapes.count() + only_labelled + labels.filter(shape=None).count()


def is_due(project: Project, corrections: int) -> bool:
    return 0 < project.round_after <= corrections


def start_due_rounds() -> None:
    """Workers call this every few seconds. Corrections made during a round wait for its end, and so merge."""
    for ended in Round.objects.filter(followed_by__isnull=False).exclude(job__state__in=ACTIVE):
        start_follower(ended)  # it was cancelled or failed before it could
    for project in Project.objects.filter(round_after__gt=0):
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
