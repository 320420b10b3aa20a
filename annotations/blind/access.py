"""Who may reach an assignment and its parts. Each is narrower than `projects.access`, which it builds on."""

from django.db.models import Q, QuerySet
from django.shortcuts import get_object_or_404

from annotations.blind.models import AssignedSlide, Assignment, AssignmentStage, Layer
from coverslip.accounts.models import User
from coverslip.projects.access import visible
from coverslip.slides.models import Embargo

HOLDER = "assignment:"


def assignments_of(user: User) -> QuerySet[Assignment]:
    """Admins see all; annotators those that they take part in, once started."""
    joined = Assignment.objects.filter(people=user).exclude(stage=AssignmentStage.DRAFT)
    return visible(user, Assignment).filter(Q(pk__in=visible(user, Assignment, admin=True)) | Q(pk__in=joined))


def own_layers(user: User) -> QuerySet[Layer]:
    """A layer is its person's alone. It lets her past the embargoes of assignments, but not past a reader study's."""
    barred = Embargo.objects.filter(user=user).exclude(holder__startswith=HOLDER).values("slide")
    layers = visible(user, Layer).filter(user=user).exclude(assigned__slide__in=barred)
    return layers.select_related("assigned__slide")


def own_layer(user: User, pk: int) -> Layer:
    return get_object_or_404(own_layers(user), pk=pk)


def compared_slides(user: User) -> QuerySet[AssignedSlide]:
    """Only a closed assignment has any, so nobody sees another's outlines while her own can still change."""
    compared = visible(user, AssignedSlide).filter(assignment__in=assignments_of(user), tally__isnull=False)
    return compared.select_related("slide__case")
