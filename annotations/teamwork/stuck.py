"""Why the work on a slide does not go on."""

from datetime import timedelta

from django.db.models import Exists, F, OuterRef, Q, Subquery
from django.db.models.functions import Coalesce, Greatest
from django.db.models.lookups import GreaterThan, LessThan
from django.utils import timezone

from annotations.labels.models import Label
from annotations.shapes.models import Revision
from annotations.teamwork.models import Task
from annotations.teamwork.tasks import has_unapproved
from coverslip.projects.access import team_of
from coverslip.projects.models import Project
from coverslip.slides.models import Embargo

UNTOUCHED_FOR = timedelta(days=14)
UNAPPROVED_FOR = timedelta(days=7)
UNFINISHED = Q(task__isnull=False, task__finished_at=None)
REASONS = {
    "owner-gone": "Its owner has left the team",
    "hidden": "Hidden from its owner by blinding",
    "untouched": f"Untouched for {UNTOUCHED_FOR.days} days",
    "unapproved": f"Waiting {UNAPPROVED_FOR.days} days for approval",
    "returned": "Returned to the trainee",
}


def stuck_filters(project: Project) -> dict[str, Q]:
    """A filter for slides for each of the `REASONS`. Of the first three, only one holds for a slide."""
    in_team = Q(task__owner__in=team_of(project))
    hidden = Q(Exists(Embargo.objects.filter(slide=OuterRef("pk"), user=OuterRef("task__owner"))))
    return {
        "owner-gone": UNFINISHED & ~in_team,
        "hidden": UNFINISHED & in_team & hidden,
        "untouched": UNFINISHED & in_team & ~hidden & _untouched(project),
        "unapproved": has_unapproved(project, returned=False, created_at__lt=timezone.now() - UNAPPROVED_FOR),
        "returned": has_unapproved(project, returned=True),
    }


def _untouched(project: Project) -> Q:
    """A slide that she has not begun only waits its turn, as long as she keeps finishing others."""
    long_ago = timezone.now() - UNTOUCHED_FOR
    given_at = F("task__given_at")
    edits = Revision.objects.filter(slide=OuterRef("pk"), in_layer=False).order_by("-sequence")
    labels = Label.objects.filter(slide=OuterRef("pk")).order_by("-id")
    touched_at = Greatest(
        Coalesce(Subquery(edits.values("created_at")[:1]), given_at),
        Coalesce(Subquery(labels.values("created_at")[:1]), given_at),
    )
    lately_finished = Task.objects.filter(slide__project=project, finished_at__gt=long_ago)
    owner_is_idle = ~Q(task__owner__in=lately_finished.values("owner"))
    is_begun = Q(GreaterThan(touched_at, given_at))
    return Q(task__given_at__lt=long_ago) & Q(LessThan(touched_at, long_ago)) & (owner_is_idle | is_begun)
