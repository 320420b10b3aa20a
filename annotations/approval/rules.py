"""What a trainee may change, and what may count as approved. Every edit of a shape passes through here."""

import shapely
from shapely.geometry.base import BaseGeometry

from annotations.shapes.geometry import from_geojson, from_stored
from annotations.shapes.models import GEOMETRY_TEXT, MEASUREMENT_KINDS, Revision, ShapeKind
from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.projects.access import is_trainee
from coverslip.wording import counted


def require_may_change(current: Revision, by: User) -> None:
    """A trainee changes only his own measurements, and his own shapes until they are approved."""
    is_own = current.shape.author_id == by.pk
    if is_own and (not current.approved or current.kind in MEASUREMENT_KINDS):
        return
    if not is_trainee(by, current.slide.project_id):
        return
    if is_own:
        raise CoverslipError("This shape has been approved, so only a reviewer can change it. Leave her a note.")
    raise CoverslipError("As a trainee you cannot change a colleague's shape. Leave a note on it instead.")


def set_approval(revision: Revision, previous: Revision | None, by: User) -> None:
    """A trainee's edit hands the shape in. A reviewer's edit decides nothing, as her brush may only have slipped."""
    if revision.kind not in MEASUREMENT_KINDS and is_trainee(by, revision.shape.slide.project_id):
        revision.approved = False
    elif previous:
        revision.approved = previous.approved
        # Its author hands it in again, even if he has become an annotator meanwhile.
        revision.returned = previous.returned and revision.shape.author_id != by.pk


def require_settled_inside(revision: Revision, previous: Revision | None) -> None:
    """Refuse an approved, fully annotated region around unapproved shapes, which would then count as background."""
    if revision.kind != ShapeKind.REVIEWED or revision.deleted or not revision.approved:
        return
    new_area = from_geojson(revision.geometry)
    if previous and previous.kind == ShapeKind.REVIEWED and previous.approved and not previous.deleted:
        new_area -= from_geojson(previous.geometry)
    unapproved = Revision.objects.unapproved().filter(slide=revision.shape.slide_id).exclude(kind=ShapeKind.REVIEWED)
    inside = count_overlapping(new_area, list(unapproved.values_list(GEOMETRY_TEXT, flat=True)))
    if inside:
        raise CoverslipError(
            f"This region holds {counted(inside, 'unapproved shape')} of a trainee, which would count as background. "
            "Approve or delete what he drew there first."
        )


def count_overlapping(area: BaseGeometry, stored_geometries: list[str]) -> int:
    geometries = from_stored(stored_geometries)
    overlaps = shapely.intersects(area, geometries) & ~shapely.touches(area, geometries)
    return int(overlaps.sum())
