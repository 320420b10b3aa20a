"""The shape to offer at a similar place: one of the form from which the project's method learns."""

import shapely
from shapely.geometry.base import BaseGeometry

from annotations.shapes.editing import fit_to_slide
from annotations.shapes.geometry import from_geojson, to_geojson
from annotations.shapes.models import ShapeKind
from coverslip.errors import InstallationFault
from coverslip.slides.crops import CropSquare
from coverslip.slides.models import Slide
from training.assist.similar.extent import extent_of, outline_at, size_of
from training.assist.similar.levels import pixel_size
from training.assist.similar.services import Proposal, ProposalQuestion
from training.assist.similar.settled import Annotations
from training.assist.subject import subject_of
from training.methods.interface import Method
from training.methods.registry import get_method

LARGEST_OBJECT_UM = 50  # a thicker example is a stretch of tissue, unless it is of a target or of counted objects
PATCH_UM = (16, 64)  # the least and the most side of the square that stands for such a stretch
SIZE_RATIO = 3  # an outline that is this much larger or smaller than the example is not of the same kind of thing
NO_OUTLINE = "No fitting outline was found here."
NO_TOOL = "Outlines need the weights of the click-to-outline tool, which an admin has to supply."
ONLY_MARKS = " Accepting stores a point. Open the place and outline it there, as the model learns from outlines."


def propose(question: ProposalQuestion) -> Proposal:
    example = question.example
    source = Slide.objects.get(pk=example.slide_id)
    slide = Slide.objects.get(pk=question.place.slide_id)
    method = get_method(slide.project.method)
    extent = extent_of(source, from_geojson(example.geometry))
    size_um = size_of(extent) * pixel_size(source)
    size = size_um / pixel_size(slide)
    point = shapely.Point(question.place.x, question.place.y)

    note = ""
    is_rare = example.class_id in subject_of(slide.project).rare_ids
    if not is_rare and _is_stretch_of_tissue(method, size_um):
        side_um = min(max(size_um, PATCH_UM[0]), PATCH_UM[1])
        area = _square(point, side_um / pixel_size(slide))
        kind = ShapeKind.OUTLINE
        geometry = area
    else:
        outline, note = _fitting_outline(slide, point, size)
        area = outline or point
        wanted = ShapeKind(example.kind) if method.annotation_style == "count" else ShapeKind.OUTLINE
        kind, geometry = _in_form(wanted, outline, point, size)
        if kind == wanted:
            note = ""
        elif ShapeKind.POINT not in method.calling_part.needs:
            note += ONLY_MARKS
    taken = Annotations(slide.pk, example.class_id).cover(area, size**2)
    return Proposal(kind, to_geojson(fit_to_slide(geometry, kind, slide)), taken, note)


def _is_stretch_of_tissue(method: Method, size_um: float) -> bool:
    return method.annotation_style == "paint" or size_um > LARGEST_OBJECT_UM


def _fitting_outline(slide: Slide, point: shapely.Point, size: float) -> tuple[BaseGeometry | None, str]:
    """Or none and the reason. An outline has to lie whole in the picture that she judges it by."""
    try:
        outline = outline_at(slide, point.x, point.y, size)
    except InstallationFault:
        return None, NO_TOOL
    if outline is None or not 1 / SIZE_RATIO <= size_of(outline) / size <= SIZE_RATIO:
        return None, NO_OUTLINE
    frame = CropSquare.around(slide, outline.bounds)
    picture = shapely.box(frame.x - 1, frame.y - 1, frame.x + frame.side + 1, frame.y + frame.side + 1)
    outline = fit_to_slide(outline, ShapeKind.OUTLINE, slide)
    return (outline, "") if picture.covers(outline) else (None, NO_OUTLINE)


def _in_form(
    kind: ShapeKind, outline: BaseGeometry | None, point: shapely.Point, size: float
) -> tuple[ShapeKind, BaseGeometry]:
    if kind == ShapeKind.BOX:
        return kind, outline.envelope if outline else _square(point, size)
    if outline is None:
        return ShapeKind.POINT, point
    if kind == ShapeKind.POINT:
        return kind, outline.centroid if outline.contains(outline.centroid) else outline.point_on_surface()
    return ShapeKind.OUTLINE, outline


def _square(centre: shapely.Point, side: float) -> BaseGeometry:
    return centre.buffer(side / 2, cap_style="square")
