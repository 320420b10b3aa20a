"""The trainees' work that waits for somebody."""

from collections import Counter

from django.db.models import Count, QuerySet

from annotations.labels.models import Label
from annotations.shapes.models import Revision
from coverslip.accounts.models import User
from coverslip.projects.access import visible
from coverslip.projects.models import Membership, Project, Role
from coverslip.slides.models import Slide


def unapproved_labels() -> QuerySet[Label]:
    return Label.objects.filter(approved=False, current=True, shape=None).exclude(answer="")


def unapproved_work(
    slides: QuerySet[Slide] | list[int], *, returned: bool, author: User | None
) -> tuple[QuerySet[Revision], QuerySet[Label]]:
    """The shapes and the labels on these slides that wait or have been returned, of one author or of all."""
    shapes = Revision.objects.unapproved().filter(slide__in=slides, returned=returned)
    labels = unapproved_labels().filter(slide__in=slides, returned=returned)
    if author:
        return shapes.filter(shape__author=author), labels.filter(author=author)
    return shapes, labels


def unapproved_by_slide(user: User, project: Project | None = None, *, returned: bool = False) -> dict[int, int]:
    """How many shapes and labels wait for this user on each slide, by its id.

    That is what she may review or, with `returned`, what has come back to her.
    """
    slides = visible(user, Slide)
    if project:
        slides = slides.filter(project=project)
    if not returned and not user.is_superuser:
        slides = slides.exclude(project__in=Membership.objects.filter(user=user, role=Role.TRAINEE).values("project"))
    counts = Counter[int]()
    for rows in unapproved_work(slides, returned=returned, author=user if returned else None):
        counts.update(dict(rows.order_by().values_list("slide").annotate(Count("id"))))
    return dict(sorted(counts.items()))


def uses_approval(project: Project) -> bool:
    """Whether the project has trainees, or work that they have left."""
    return (
        project.memberships.filter(role=Role.TRAINEE).exists()
        or Revision.objects.unapproved().filter(slide__project=project).exists()
        or unapproved_labels().filter(slide__project=project).exists()
    )
