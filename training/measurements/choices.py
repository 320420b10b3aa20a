"""What somebody chooses to have measured: the class to measure inside, and ratios."""

from collections.abc import Sequence

from django.db.models import Q

from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.projects.access import visible
from coverslip.projects.models import Project, ShapeClass
from coverslip.slides.models import Slide
from coverslip.wording import listed
from training.measurements.geometry.columns import Ratio
from training.measurements.geometry.totals import MeasuredClass
from training.methods.registry import UnknownMethod, get_method


def classes_to_measure_inside(project: Project, user: User) -> list[ShapeClass]:
    """The project's own classes, and those of the user's other projects that have any of the same files."""
    slides = visible(user, Slide)
    sharing = slides.filter(sha256__in=slides.filter(project=project).values("sha256")).values("project")
    classes = visible(user, ShapeClass).filter(Q(project=project) | Q(project__in=sharing))
    classes = classes.filter(project__in=visible(user, Project)).select_related("project")
    in_order = classes.order_by("project__name", "id")
    return [shape_class for shape_class in in_order if _has_places(shape_class.project)]


def _has_places(project: Project) -> bool:
    """Whether its classes lie somewhere on a slide. A label of a whole image does not."""
    try:
        return not get_method(project.method).scores_slides
    except UnknownMethod:
        return False


def find_inside(project: Project, text: str) -> ShapeClass:
    """From CLASS or PROJECT:CLASS. Either name may hold a colon itself."""
    candidates = [(project, text)]
    for position, character in enumerate(text):
        if character == ":":
            others = Project.objects.ready().filter(name__iexact=text[:position].strip())
            candidates += [(other, text[position + 1 :]) for other in others]
    for owner, name in candidates:
        for shape_class in owner.classes.all():
            if shape_class.name.casefold() == name.strip().casefold():
                return shape_class
    owner, name = candidates[-1]
    classes = listed(owner.classes.values_list("name", flat=True), 20)
    raise CoverslipError(f"{owner.name} has no class '{name}'. It has: {classes}. Give CLASS, or PROJECT:CLASS.")


def ratio_of(classes: Sequence[MeasuredClass], numerator: Sequence[int], denominator: Sequence[int]) -> Ratio:
    """From the ids of classes."""
    by_id = {measured.id: measured for measured in classes}
    if not numerator or not denominator:
        raise CoverslipError("A ratio needs at least one class above the bar, and one below it.")
    if not by_id.keys() >= {*numerator, *denominator}:
        raise CoverslipError("A class of the ratio is not among those that are measured. Choose the ratio again.")
    above = [by_id[class_id] for class_id in dict.fromkeys(numerator)]
    below = [by_id[class_id] for class_id in dict.fromkeys(denominator)]
    return Ratio(above, below)
