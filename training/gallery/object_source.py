"""Single objects in the gallery: those that people have drawn, and those that only the model has seen so far."""

import uuid
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet

from annotations.formats.items import REJECTED
from annotations.labels.answers import label_shape
from annotations.labels.models import Label
from annotations.shapes.editing import save_shape
from annotations.shapes.geometry import from_geojson
from annotations.shapes.models import OBJECT_KINDS, Origin, Revision, Shape, ShapeKind
from coverslip.projects.models import ShapeClass
from coverslip.slides.crops import Frame
from coverslip.slides.exposure import note_exposure
from coverslip.slides.models import DISPUTED, HIDES_PREDICTIONS, Slide
from training.gallery.index import ObjectIndex
from training.gallery.models import GalleryObject
from training.gallery.source import Choice, Entry, GallerySource, Item, Place, View, ids_in
from training.measurements.cell_size import cell_size
from training.methods.sameness import Objects
from training.predictions.scheduling import note_predicted

CELLS_ACROSS = 1.9


class ObjectSource(GallerySource):
    noun = "object"

    @cached_property
    def _classes(self) -> dict[int, ShapeClass]:
        return self.project.classes.in_bulk()

    @property
    def _drawn(self) -> QuerySet[Revision]:
        return Revision.objects.live().filter(slide__in=self.slides, kind__in=OBJECT_KINDS)

    @property
    def _sightings(self) -> QuerySet[GalleryObject]:
        return GalleryObject.objects.filter(slide__in=self.slides.exclude(HIDES_PREDICTIONS))

    def choices(self) -> list[Choice]:
        classes = sorted(self._classes.values(), key=lambda each: (each.provisional, each.pk))
        return [*(Choice(each.name, each.key, each.colour) for each in classes), Choice(REJECTED, "X")]

    def _label_of(self, class_id: int | None, tied: Any) -> str:
        if tied or class_id is None:
            return DISPUTED if tied else REJECTED
        return "" if self._classes[class_id].provisional else self._classes[class_id].name

    def _name_of(self, class_id: int | None) -> str:
        return self._classes[class_id].name if class_id in self._classes else ""

    @cached_property
    def _index(self) -> ObjectIndex:
        return ObjectIndex(self.project, self.slides, self._label_of, self._name_of)

    def tally(self) -> Counter[tuple[str, str]]:
        return self._index.tally()

    def entries(self, view: View, after: Place, limit: int) -> list[Entry]:
        return self._index.entries(view, after, limit)

    def items(self, keys: Sequence[str]) -> list[Item]:
        asked = Q(pk__in=ids_in(keys, "sighting")) | Q(shape__in=ids_in(keys, "shape"))
        sightings = {f"sighting-{each.pk}": each for each in self._sightings.filter(asked)}
        sightings |= {f"shape-{each.shape_id}": each for each in sightings.values() if each.shape_id}
        shapes = [*ids_in(keys, "shape"), *(each.shape_id for each in sightings.values() if each.shape_id)]
        drawn = {f"shape-{each.shape_id}": each for each in self._drawn.filter(shape__in=shapes)}
        labels = defaultdict(list)
        for each in Label.objects.filter(shape__in=shapes, current=True).select_related("author", "shape_class"):
            labels[each.shape_id].append(each)
        slides = Slide.objects.in_bulk(
            {each.slide_id for each in sightings.values()} | {each.slide_id for each in drawn.values()}
        )
        sides = {pk: (size := cell_size(self.project, slide)) and CELLS_ACROSS * size for pk, slide in slides.items()}
        items = []
        for key in keys:
            sighting = sightings.get(key)
            revision = drawn.get(f"shape-{sighting.shape_id}" if sighting else key)
            source: Revision | GalleryObject | None = revision or sighting
            if source is None or source.geometry is None:
                continue
            slide = slides[source.slide_id]
            frame = Frame.around(slide, from_geojson(source.geometry).bounds, sides[slide.pk])
            label = self._label_of(revision.shape_class_id, revision.tied) if revision else ""
            item = Item(key, slide, frame.picture, frame.link, label, frame=frame, geometry=source.geometry)
            if sighting and sighting.current:
                item.guess, item.sureness = self._classes[sighting.shape_class_id].name, sighting.sureness
            if revision:
                item.hear((each for each in labels[revision.shape_id] if each.answer), self.user)
                item.mine = label if not labels[revision.shape_id] and revision.editor_id == self.user.pk else item.mine
            items.append(item)
        note_exposure(self.user, (item.slide.pk for item in items if item.guess))
        return items

    def _label(self, key: str, answer: str, request_id: UUID | None) -> bool:
        if request_id and Label.objects.filter(request_id=request_id).exists():
            return True
        chosen = next((each for each in self._classes.values() if each.name == answer), None)
        sighting = self._sightings.filter(pk__in=ids_in([key], "sighting")).first()
        shapes = ids_in([key], "shape") if sighting is None else [sighting.shape_id] if sighting.shape_id else []
        shape = next((each.shape for each in self._drawn.filter(shape__in=shapes)), None)
        if shape is None and sighting and sighting.geometry and answer:
            shape = self._as_shape(sighting, chosen)
        if shape:
            found = GalleryObject.objects.filter(shape=shape, geometry__isnull=False)
            label_shape(
                shape=shape, shape_class=chosen, by=self.user, withdrawn=not answer, request_id=request_id,
                made_by_label=not answer and found.exists(),
            )  # fmt: skip
            if not answer and shape.revisions.filter(current=True, deleted=True).exists():
                found.update(shape=None)
        return shape is not None or (sighting is not None and not answer)

    def _as_shape(self, sighting: GalleryObject, chosen: ShapeClass | None) -> Shape:
        """If somebody has drawn the object meanwhile, that shape gets the label, and no second one is made."""
        since = Q(sequence__gt=sighting.edits, shape__gallery_object=None) if sighting.current else Q()
        newer = list(self._drawn.filter(since, slide=sighting.slide_id))
        outline = from_geojson(sighting.geometry)
        if (same := Objects(from_geojson(each.geometry) for each in newer).same_as(outline)) is not None:
            shape = newer[same].shape
            GalleryObject.objects.filter(shape=shape).delete()
            GalleryObject.objects.filter(pk=sighting.pk).update(geometry=None)
            note_predicted(sighting.slide)
        else:
            shape = save_shape(
                slide=sighting.slide, shape_id=uuid.uuid4(), base_version=0, geometry=sighting.geometry, by=self.user,
                kind=ShapeKind.OUTLINE if outline.area else ShapeKind.POINT, class_id=chosen.pk if chosen else None,
                origin=Origin.ACCEPTED if chosen and chosen.is_target else Origin.REJECTED,
                model_version=sighting.version,
            ).shape  # fmt: skip
        GalleryObject.objects.filter(pk=sighting.pk).update(shape=shape)
        return shape
