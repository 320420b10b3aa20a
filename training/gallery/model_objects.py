"""Keeping the gallery's objects, and the model's opinion of each, in step with the newest prediction."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from annotations.shapes.geometry import from_geojson, from_stored
from annotations.shapes.models import GEOMETRY_TEXT, OBJECT_KINDS, Revision, ShapeKind
from training.gallery.models import GalleryObject
from training.gallery.samples import Offer
from training.methods.interface import Found
from training.methods.registry import get_method
from training.methods.sameness import Objects
from training.predictions.models import Prediction
from training.review.subjects import Subject, subject_of
from training.rounds.snapshots import to_slide_image
from training.versions.cards import load_version

VERSIONS_REMEMBERED = 20
NAMED_AT_ONCE = 2000
BLOCK_PX = 2048


class SettledAreas:
    """Where people have decided what there is: on each drawn object, and inside each reviewed region."""

    def __init__(self, shapes: Iterable[tuple[str, BaseGeometry]]) -> None:
        """`shapes` are pairs of kind and geometry."""
        objects = []
        regions = []
        for kind, geometry in shapes:
            if kind in OBJECT_KINDS:
                objects.append(geometry)
            elif kind == ShapeKind.REVIEWED:
                regions.append(geometry)
        self._objects = Objects(objects)
        self._regions = shapely.STRtree(regions)

    def cover(self, geometries: NDArray[Any]) -> list[bool]:
        """For each geometry, whether it lies in a reviewed region or is the same object as a drawn one."""
        reviewed_indices, _ = self._regions.query(shapely.point_on_surface(geometries), "intersects")
        covered = [False] * len(geometries)
        for index in reviewed_indices.tolist():
            covered[index] = True
        for index in self._objects.touching(geometries):
            if not covered[index]:
                covered[index] = self._objects.same_as(geometries[index]) is not None
        return covered


def classify_shapes(prediction: Prediction) -> dict[str, tuple[int, float] | None]:
    """For the id of each drawn object, the class id that the version gives it and its probability, or None."""
    model = load_version(prediction.version)
    image = to_slide_image(prediction.slide)
    if model.namer is None:
        return {}
    rows = list(Revision.objects.classed().filter(slide=prediction.slide_id).values_list("shape", GEOMETRY_TEXT))
    answers: dict[str, tuple[int, float] | None] = {str(shape_id): None for shape_id, _ in rows}
    if not rows or model.mismatch(image):
        return answers
    geometries = from_stored(text for _, text in rows)
    class_ids = prediction.version.class_ids
    for batch in _neighbours_together(geometries):
        named = model.name(image, [Found("", geometries[index], 1.0) for index in batch])
        for index, found in zip(batch, named, strict=True):
            if found.name in class_ids:
                answers[str(rows[index][0])] = (class_ids[found.name], found.sureness or 0.0)
    return answers


def _neighbours_together(geometries: NDArray[Any]) -> list[list[int]]:
    """Their indices in batches, block by block of the slide, so that a method reads each part of it once."""
    if len(geometries) <= NAMED_AT_ONCE:
        return [list(range(len(geometries)))]
    columns, rows = (shapely.bounds(geometries)[:, :2] // BLOCK_PX).T
    order = np.lexsort((columns, rows)).tolist()
    return [order[start : start + NAMED_AT_ONCE] for start in range(0, len(order), NAMED_AT_ONCE)]


def replace_gallery_objects(prediction: Prediction, offers: Sequence[Offer]) -> None:
    """Make the slide's gallery objects the prediction's offers and named shapes. Call with the project locked."""
    if not get_method(prediction.version.card.method).names_objects:
        return
    slide = prediction.slide
    version_number = prediction.version.number
    slide.refresh_from_db(fields=["edits"])
    slide.gallery_objects.filter(version__lt=version_number - VERSIONS_REMEMBERED).delete()
    slide.gallery_objects.update(current=False)
    known = list(slide.gallery_objects.all())
    objects = [*_objects_for_shapes(prediction, known), *_objects_for_offers(prediction, offers, known)]
    for gallery_object in objects:
        gallery_object.slide = slide
        gallery_object.version = version_number
        gallery_object.edits = slide.edits
        gallery_object.current = True
    changed = ["geometry", "version", "edits", "current", "shape_class", "sureness"]
    GalleryObject.objects.bulk_create(objects, 500, update_conflicts=True, update_fields=changed, unique_fields=["id"])


def _objects_for_shapes(prediction: Prediction, known: list[GalleryObject]) -> Iterator[GalleryObject]:
    """A known or a new gallery object for each shape that the version has classified."""
    known_by_shape = {str(row.shape_id): row for row in known if row.shape_id}
    for shape_id, answer in prediction.named.items():
        if not answer:
            continue
        gallery_object = known_by_shape.get(shape_id) or GalleryObject(shape_id=shape_id)
        gallery_object.shape_class_id, gallery_object.sureness = answer
        yield gallery_object


def _objects_for_offers(
    prediction: Prediction, offers: Sequence[Offer], known: list[GalleryObject]
) -> Iterator[GalleryObject]:
    """A gallery object for each offer that people have not settled. One that was found before keeps its id."""
    found_before = [row for row in known if not row.shape_id]
    earlier_outlines = Objects(from_geojson(row.geometry) for row in found_before)
    outlines = np.array([from_geojson(offer.geometry) for offer in offers], object)
    shapes = Revision.objects.live().filter(slide=prediction.slide)
    if subject_of(prediction.version.card) != Subject.TARGETS:  # a shape of another class only surrounds them
        shapes = shapes.exclude(shape_class__is_target=False, shape_class__is_learnt=False)
    rows = list(shapes.values_list("kind", GEOMETRY_TEXT))
    settled = SettledAreas(zip((kind for kind, _ in rows), from_stored(text for _, text in rows), strict=True))
    reused = set()
    for offer, outline, is_settled in zip(offers, outlines, settled.cover(outlines), strict=True):
        if is_settled:
            continue
        index = earlier_outlines.same_as(outline)
        if index is None or index in reused or not _may_follow(offer, found_before[index]):
            gallery_object = GalleryObject(is_place=offer.is_place)
        else:
            gallery_object = found_before[index]
            reused.add(index)
        gallery_object.geometry = offer.geometry
        gallery_object.shape_class_id = offer.class_id
        gallery_object.sureness = offer.sureness
        yield gallery_object


def _may_follow(offer: Offer, earlier: GalleryObject) -> bool:
    """An object is the same with a better outline. A place is nothing but its outline."""
    if offer.is_place or earlier.is_place:
        return earlier.is_place and bool(from_geojson(offer.geometry).equals(from_geojson(earlier.geometry)))
    return True
