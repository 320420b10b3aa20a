"""Finds the stored shape that a new one would only repeat: a finding settled twice, or a region marked twice."""

import shapely
from shapely.geometry.base import BaseGeometry

from annotations.shapes.geometry import from_geojson, from_stored
from annotations.shapes.models import GEOMETRY_TEXT, Revision, RevisionQuerySet, ShapeKind

# By the same measures, the viewer takes a finding for settled and a view for marked.
SETTLED_SHARE = 0.5
MUCH_LARGER = 5
REACH_PX = 1


def repeated_by(revision: Revision, known_sequence: int) -> Revision | None:
    """What the unsaved revision of a shared shape repeats, unless its editor knew of that by `known_sequence`."""
    geometry = from_geojson(revision.geometry)
    stored = Revision.objects.drawn().filter(slide=revision.shape.slide_id)
    if revision.kind == ShapeKind.REVIEWED:
        return _covering_region(geometry, stored.filter(kind=ShapeKind.REVIEWED), known_sequence)
    if revision.shape.model_version is None:
        return None
    unknown = stored.filter(sequence__gt=known_sequence, kind__in=[ShapeKind.OUTLINE, ShapeKind.POINT])
    for other in _near(geometry, unknown):
        if _settles(other, geometry):
            return other
    return None


def _near(geometry: BaseGeometry, revisions: RevisionQuerySet) -> list[Revision]:
    """The revisions that reach the geometry, newest first."""
    texts = dict(revisions.values_list("pk", GEOMETRY_TEXT))
    reaches = shapely.dwithin(from_stored(texts.values()), geometry, REACH_PX)
    near_ids = [pk for pk, is_near in zip(texts, reaches, strict=True) if is_near]
    return list(revisions.filter(pk__in=near_ids).select_related("shape").order_by("-sequence"))


def _covering_region(geometry: BaseGeometry, regions: RevisionQuerySet, known_sequence: int) -> Revision | None:
    """The newest of the regions that together cover the geometry."""
    near = _near(geometry, regions)
    if not near or near[0].sequence <= known_sequence:
        return None
    marked = shapely.union_all([from_geojson(region.geometry) for region in near])
    return near[0] if marked.buffer(REACH_PX, join_style="mitre").covers(geometry) else None


def _settles(other: Revision, finding: BaseGeometry) -> bool:
    """Whether a shape that reaches the finding is about that same object."""
    if not finding.area:
        return other.kind == ShapeKind.POINT or other.shape.model_version is not None
    outline = from_geojson(other.geometry)
    if outline.area > MUCH_LARGER * finding.area:
        return False
    return bool(outline.intersection(finding).area >= SETTLED_SHARE * finding.area)
