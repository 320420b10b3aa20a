"""Keeping the gallery's objects, and the model's opinion of each, in step with the newest prediction."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from annotations.shapes.geometry import from_geojson
from annotations.shapes.models import OBJECT_KINDS, Revision, ShapeKind
from training.gallery.models import GalleryObject
from training.methods.interface import Found
from training.methods.registry import get_method
from training.methods.sameness import Objects
from training.predictions.models import Prediction
from training.rounds.snapshots import image_of
from training.versions.cards import load_version

VERSIONS_REMEMBERED = 20


class Settled:
    """Where people have had their say: on an object, or by reviewing the region around it."""

    def __init__(self, shapes: Iterable[tuple[str, BaseGeometry]]) -> None:
        marks = list(shapes)
        self._objects = Objects(geometry for kind, geometry in marks if kind in OBJECT_KINDS)
        self._regions = shapely.STRtree([geometry for kind, geometry in marks if kind == ShapeKind.REVIEWED])

    def which(self, geometries: NDArray[Any]) -> list[bool]:
        reviewed = set(self._regions.query(shapely.point_on_surface(geometries), "intersects")[0].tolist())
        near = self._objects.touching(geometries)
        return [
            at in reviewed or (at in near and self._objects.same_as(each) is not None)
            for at, each in enumerate(geometries)
        ]


def name_shapes(prediction: Prediction) -> dict[str, tuple[int, float] | None]:
    """What the version takes people's own objects for; None where it has no answer."""
    model, image = load_version(prediction.version), image_of(prediction.slide)
    if model.namer is None:
        return {}
    rows = list(Revision.objects.classed().filter(slide=prediction.slide_id).values_list("shape", "geometry"))
    objects = [Found("", from_geojson(geometry), 1.0) for _, geometry in rows]
    named, ids = objects if model.mismatch(image) else model.name(image, objects), prediction.version.class_ids
    return {
        str(shape): (ids[each.name], each.sureness or 0.0) if each.name in ids else None
        for (shape, _), each in zip(rows, named, strict=True)
    }


def replace_gallery_objects(prediction: Prediction) -> None:
    """Call with the project locked."""
    slide, number = prediction.slide, prediction.version.number
    if not get_method(prediction.version.card.method).names_objects:
        return
    slide.refresh_from_db(fields=["edits"])
    slide.gallery_objects.filter(version__lt=number - VERSIONS_REMEMBERED).delete()
    slide.gallery_objects.update(current=False)
    known = list(slide.gallery_objects.all())
    by_shape = {str(each.shape_id): each for each in known if each.shape_id}
    loose = [each for each in known if not each.shape_id]
    earlier = Objects(from_geojson(each.geometry) for each in loose)
    seen = [
        (by_shape.get(pk) or GalleryObject(shape_id=pk), *opinion)
        for pk, opinion in prediction.named.items()
        if opinion
    ]
    shapes = Revision.objects.live().filter(slide=slide).values_list("kind", "geometry")
    findings = list(prediction.findings.filter(faint=False))
    outlines = np.array([from_geojson(each.geometry) for each in findings], object)
    settled = Settled((kind, from_geojson(geometry)) for kind, geometry in shapes).which(outlines)
    taken = set[int | None]([None])
    for finding, outline, is_settled in zip(findings, outlines, settled, strict=True):
        if not is_settled:
            match = earlier.same_as(outline)
            sighting = GalleryObject() if match is None or match in taken else loose[match]
            taken.add(match)
            sighting.geometry = finding.geometry
            seen.append((sighting, finding.shape_class_id, finding.sureness or finding.score))
    for sighting, class_id, sureness in seen:
        sighting.slide, sighting.version, sighting.edits, sighting.current = slide, number, slide.edits, True
        sighting.shape_class_id, sighting.sureness = class_id, sureness
    changed = ["geometry", "version", "edits", "current", "shape_class", "sureness"]
    rows = [sighting for sighting, *_ in seen]
    GalleryObject.objects.bulk_create(rows, 500, update_conflicts=True, update_fields=changed, unique_fields=["id"])
