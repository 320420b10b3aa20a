"""What people have drawn and labelled by hand, as opposed to what imports have brought."""

from django.db.models import Exists, OuterRef, Q

from annotations.labels.models import Label
from annotations.shapes.models import Origin, Revision
from coverslip.projects.models import Project

# The imports of 0.1.0 have no batch.
REVISED_BY_HAND = Q(batch=None) & ~Q(version=1, shape__origin=Origin.IMPORTED)
LABELLED_BY_HAND = Q(author__isnull=False)


def cases_left_to_admin(project: Project) -> set[int]:
    """The ids of the cases that have no split, and that nobody has worked on by hand.

    An automatic round neither uses nor reserves them, as an admin may still want to choose her test cases among them.
    """
    undone = Q(deleted=True) & ~Q(shape__origin=Origin.IMPORTED)
    revisions = Revision.objects.shared().filter(REVISED_BY_HAND, slide=OuterRef("pk")).exclude(undone)
    labels = Label.objects.filter(LABELLED_BY_HAND, slide=OuterRef("pk"), current=True, approved=True).exclude(
        answer=""
    )
    worked_on = project.slides.filter(Exists(revisions) | Exists(labels), case__split="")
    untouched = project.cases.filter(split="").exclude(pk__in=worked_on.values("case"))
    return set(untouched.values_list("pk", flat=True))


def labelled_cases(project: Project) -> set[int]:
    """The ids of the cases with a label or a shape, whoever made it."""
    shapes = Revision.objects.live().filter(slide=OuterRef("pk"))
    return set(project.slides.filter(Exists(shapes) | ~Q(label="")).values_list("case", flat=True))
