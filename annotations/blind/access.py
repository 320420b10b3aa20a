"""Who may see an assignment and its parts. These querysets narrow those of `projects.access`."""

from django.db.models import Q, QuerySet
from django.shortcuts import get_object_or_404

from annotations.blind.models import AssignedSlide, Assignment, AssignmentStage, Layer
from coverslip.accounts.models import User
from coverslip.projects.access import visible
from coverslip.slides.models import Embargo

EMBARGO_HOLDER_PREFIX = "assignment:"


def visible_assignments(user: User) -> QuerySet[Assignment]:
    """Admins see all; annotators those that they take part in, once started."""
    started_with_user = Assignment.objects.filter(people=user).exclude(stage=AssignmentStage.DRAFT)
    managed = visible(user, Assignment, admin=True)
    return visible(user, Assignment).filter(Q(pk__in=managed) | Q(pk__in=started_with_user))


def fetch_assignment(user: User, pk: int) -> Assignment:
    return get_object_or_404(visible_assignments(user), pk=pk)


def own_layers(user: User) -> QuerySet[Layer]:
    """The user's own layers. An assignment's embargo does not hide them, but a reader study's does."""
    study_embargoes = Embargo.objects.filter(user=user).exclude(holder__startswith=EMBARGO_HOLDER_PREFIX)
    layers = visible(user, Layer).filter(user=user).exclude(assigned__slide__in=study_embargoes.values("slide"))
    return layers.select_related("assigned__slide")


def fetch_own_layer(user: User, pk: int) -> Layer:
    return get_object_or_404(own_layers(user), pk=pk)


def compared_slides(user: User) -> QuerySet[AssignedSlide]:
    """The assigned slides whose comparison the user may see. Only closed assignments have any."""
    compared = visible(user, AssignedSlide).filter(assignment__in=visible_assignments(user), tally__isnull=False)
    return compared.select_related("slide__case")
