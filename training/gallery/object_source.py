"""Single objects in the gallery: those that people have drawn, and those that only the model has seen so far."""

import uuid
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet

from annotations.formats.records import REJECTED
from annotations.labels.answers import is_repeated, label_shape
from annotations.labels.models import Label
from annotations.labels.opinions import implied_opinion
from annotations.shapes.editing import save_shape
from annotations.shapes.geometry import from_geojson
from annotations.shapes.models import OBJECT_KINDS, Origin, Revision, Shape, ShapeKind
from coverslip.projects.models import ShapeClass
from coverslip.slides.models import DISPUTED, HIDES_PREDICTIONS, Slide
from training.gallery.index import ObjectIndex
from training.gallery.models import GalleryObject
from training.gallery.pictures import picture_of
from training.gallery.records import GalleryItem, LabelChoice, Outcome, class_choices
from training.gallery.source import (
    Cursor,
    GalleryEntry,
    GalleryLayout,
    GallerySource,
    LabelAndGuess,
    ids_from_keys,
)
from training.measurements.cell_size import cell_size
from training.methods.sameness import Objects
from training.predictions.scheduling import invalidate_object_counts
from training.review.proposals import DrawnShapes

CELLS_ACROSS = 1.9  # the side of an object's picture, in cell diameters


class ObjectSource(GallerySource):
    noun = "object"

    @cached_property
    def _classes(self) -> dict[int, ShapeClass]:
        return self.project.classes.in_bulk()

    @property
    def _drawn_objects(self) -> QuerySet[Revision]:
        return Revision.objects.drawn().filter(slide__in=self.slides, kind__in=OBJECT_KINDS)

    @property
    def _model_objects(self) -> QuerySet[GalleryObject]:
        return GalleryObject.objects.filter(slide__in=self.slides.exclude(HIDES_PREDICTIONS))

    def choices(self) -> list[LabelChoice]:
        return [*class_choices(self._classes.values()), LabelChoice(REJECTED, "X")]

    def _label_name(self, class_id: int | None, tied: Any) -> str:
        if tied:
            return DISPUTED
        if class_id is None:
            return REJECTED
        shape_class = self._classes[class_id]
        return "" if shape_class.provisional else shape_class.name

    def _guess_name(self, class_id: int | None) -> str:
        return self._classes[class_id].name if class_id in self._classes else ""

    @cached_property
    def _index(self) -> ObjectIndex:
        return ObjectIndex(self.project, self.slides, self._label_name, self._guess_name)

    def counts(self) -> Counter[LabelAndGuess]:
        return self._index.counts()

    def entries(self, layout: GalleryLayout, after: Cursor, limit: int) -> list[GalleryEntry]:
        return self._index.entries(layout, after, limit)

    def _describe(self, keys: Sequence[str]) -> list[GalleryItem]:
        gallery_objects = self._model_objects_by_key(keys)
        shape_ids = ids_from_keys(keys, "shape")
        shape_ids += [row.shape_id for row in gallery_objects.values() if row.shape_id]
        drawn = self._drawn_objects.filter(shape__in=shape_ids).select_related("shape_class", "editor")
        revisions = {f"shape-{row.shape_id}": row for row in drawn}
        labels_by_shape = defaultdict(list)
        for label in Label.objects.filter(shape__in=shape_ids, current=True).select_related("author", "shape_class"):
            labels_by_shape[label.shape_id].append(label)
        slide_ids = {row.slide_id for row in gallery_objects.values()}
        slide_ids.update(row.slide_id for row in revisions.values())
        slides = Slide.objects.in_bulk(slide_ids)
        picture_sides = self._picture_sides(slides)

        items = []
        for key in keys:
            gallery_object = gallery_objects.get(key)
            revision = revisions.get(f"shape-{gallery_object.shape_id}" if gallery_object else key)
            row: Revision | GalleryObject | None = revision or gallery_object
            is_deleted = revision is None and _names_its_shape(key, gallery_object)
            if row is None or row.geometry is None or is_deleted:
                continue
            slide = slides[row.slide_id]
            url, frame, outline = picture_of(slide, from_geojson(row.geometry), picture_sides[slide.pk])
            item = GalleryItem(key, slide, url, frame.link, label="", frame=frame, geometry=outline)
            if gallery_object and gallery_object.current:
                item.guess = self._classes[gallery_object.shape_class_id].name
                item.sureness = gallery_object.sureness
            if revision:
                self._add_labels(item, revision, labels_by_shape[revision.shape_id])
            items.append(item)
        return items

    def _model_objects_by_key(self, keys: Sequence[str]) -> dict[str, GalleryObject]:
        """The gallery objects for these keys. One that has a shape is there under the shape's key too."""
        wanted = Q(pk__in=ids_from_keys(keys, "sighting")) | Q(shape__in=ids_from_keys(keys, "shape"))
        by_key = {}
        for gallery_object in self._model_objects.filter(wanted):
            by_key[f"sighting-{gallery_object.pk}"] = gallery_object
            if gallery_object.shape_id:
                by_key[f"shape-{gallery_object.shape_id}"] = gallery_object
        return by_key | self._findings_of_withdrawn_shapes(keys)

    def _findings_of_withdrawn_shapes(self, keys: Sequence[str]) -> dict[str, GalleryObject]:
        """A shape that went with its last label is a finding again, which an open page still knows by the old key."""
        deleted = Revision.objects.with_unapproved().filter(shape__in=ids_from_keys(keys, "shape"), deleted=True)
        by_key = {}
        for revision in deleted.filter(shape__model_version__isnull=False, shape__gallery_object=None):
            found = [row for row in self._model_objects.filter(slide=revision.slide_id) if row.geometry]
            outlines = Objects(from_geojson(row.geometry) for row in found)
            index = outlines.same_as(from_geojson(revision.geometry))
            if index is not None:
                by_key[f"shape-{revision.shape_id}"] = found[index]
        return by_key

    def _picture_sides(self, slides: dict[int, Slide]) -> dict[int, float | None]:
        """By slide id, the side of a picture in level-0 pixels, or None for the usual one."""
        sides = {}
        for slide_id, slide in slides.items():
            cell_px = cell_size(self.project, slide)
            sides[slide_id] = CELLS_ACROSS * cell_px if cell_px else None
        return sides

    def _add_labels(self, item: GalleryItem, revision: Revision, labels: list[Label]) -> None:
        item.label = self._label_name(revision.shape_class_id, revision.tied)
        item.approval = revision.approval
        if revision.shape_class and not item.label:
            item.provisional = revision.shape_class.name
        opinions = labels or [implied_opinion(revision)]
        item.add_labels([label for label in opinions if label.answer], self.user)

    def _label_item(self, key: str, answer: str, request_id: UUID | None, replaces: str | None) -> Outcome:
        if is_repeated(request_id):
            return Outcome.STORED
        classes_by_name = {shape_class.name: shape_class for shape_class in self._classes.values()}
        chosen = classes_by_name.get(answer)
        gallery_object = self._model_objects_by_key([key]).get(key)
        shape = self._live_shape(key, gallery_object)
        if shape is None:
            if gallery_object is None or not gallery_object.geometry or _names_its_shape(key, gallery_object):
                return Outcome.GONE
            if gallery_object.is_place and _is_painted_over(gallery_object):
                return Outcome.GONE
            shape = None if gallery_object.is_place else self._adopt_drawn_shape(gallery_object)
            if shape is None:
                if not answer:
                    return Outcome.STORED  # a finding has no label to withdraw
                if replaces:
                    return Outcome.SUPERSEDED  # she has withdrawn the label that she saw
                shape = self._store_as_shape(gallery_object, chosen)
                replaces = None  # the new shape already has her class
        if answer:
            is_stored = label_shape(
                shape=shape, shape_class=chosen, by=self.user, request_id=request_id, replaces=replaces
            )
        else:
            is_stored = self._withdraw_label(shape, request_id, replaces)
        return Outcome.STORED if is_stored else Outcome.SUPERSEDED

    def _live_shape(self, key: str, gallery_object: GalleryObject | None) -> Shape | None:
        if gallery_object is None:
            shape_ids = ids_from_keys([key], "shape")
        elif gallery_object.shape_id:
            shape_ids = [gallery_object.shape_id]
        else:
            return None
        revisions = list(self._drawn_objects.filter(shape__in=shape_ids))
        return revisions[0].shape if revisions else None

    def _withdraw_label(self, shape: Shape, request_id: UUID | None, replaces: str | None) -> bool:
        """A shape that only labels had made of a finding goes with the last of them, and is a finding again."""
        found = GalleryObject.objects.filter(shape=shape, geometry__isnull=False)
        is_stored = label_shape(
            shape=shape,
            shape_class=None,
            by=self.user,
            withdrawn=True,
            request_id=request_id,
            replaces=replaces,
            made_by_label=found.exists(),
        )
        if shape.revisions.filter(current=True, deleted=True).exists():
            found.update(shape=None)
        return is_stored

    def _store_as_shape(self, gallery_object: GalleryObject, chosen: ShapeClass | None) -> Shape:
        revision = save_shape(
            slide=gallery_object.slide,
            shape_id=uuid.uuid4(),
            base_version=0,
            geometry=gallery_object.geometry,
            by=self.user,
            kind=ShapeKind.OUTLINE if from_geojson(gallery_object.geometry).area else ShapeKind.POINT,
            class_id=chosen.pk if chosen else None,
            origin=Origin.ACCEPTED if chosen and (chosen.is_target or chosen.is_learnt) else Origin.REJECTED,
            model_version=gallery_object.version,
        )
        GalleryObject.objects.filter(pk=gallery_object.pk).update(shape=revision.shape)
        return revision.shape

    def _adopt_drawn_shape(self, gallery_object: GalleryObject) -> Shape | None:
        """If somebody has drawn the found object meanwhile, make that shape the gallery object's."""
        candidates = self._drawn_objects.filter(slide=gallery_object.slide_id)
        if gallery_object.current:
            candidates = candidates.filter(sequence__gt=gallery_object.edits, shape__gallery_object=None)
        revisions = list(candidates)
        outlines = Objects(from_geojson(revision.geometry) for revision in revisions)
        index = outlines.same_as(from_geojson(gallery_object.geometry))
        if index is None:
            return None
        shape = revisions[index].shape
        GalleryObject.objects.filter(shape=shape).delete()
        GalleryObject.objects.filter(pk=gallery_object.pk).update(shape=shape, geometry=None)
        invalidate_object_counts(gallery_object.slide)
        return shape


def _is_painted_over(place: GalleryObject) -> bool:
    """Its label would overrule a stroke that the picture did not show, or change one that is larger than the place."""
    drawn_since = Revision.objects.drawn().filter(slide=place.slide_id, sequence__gt=place.edits)
    return any(shape.geometry.area for shape in DrawnShapes(drawn_since).at(from_geojson(place.geometry).buffer(-1)))


def _names_its_shape(key: str, gallery_object: GalleryObject | None) -> bool:
    """Such a key stands for the shape alone, and so for nothing once somebody has deleted that."""
    return gallery_object is not None and key == f"shape-{gallery_object.shape_id}"
