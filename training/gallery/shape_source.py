"""Every shape of the project in the gallery. A label here changes the shape's class, as it would in the viewer."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any
from uuid import UUID

from django.db.models import Case, Exists, OuterRef, Q, QuerySet, When

from annotations.approval.models import Feedback
from annotations.formats.records import REJECTED
from annotations.labels.answers import is_repeated, label_shape
from annotations.labels.models import Label
from annotations.shapes.editing import lock_slide, save_shape
from annotations.shapes.geometry import from_geojson
from annotations.shapes.models import Revision
from coverslip.projects.models import ShapeClass
from coverslip.slides.models import DISPUTED, Slide
from training.gallery.pictures import picture_of
from training.gallery.records import GalleryItem, LabelChoice, Outcome, class_choices
from training.gallery.shape_tally import classed_shapes
from training.gallery.source import GalleryEntry, ids_from_keys
from training.gallery.work_source import Stretch, WorkCount, WorkSource
from training.measurements.count_cache import refresh_object_counts
from training.measurements.models import SlideObjectCounts


class ShapeSource(WorkSource):
    noun = "shape"

    @cached_property
    def _classes(self) -> dict[int, ShapeClass]:
        return self.project.classes.in_bulk()

    @cached_property
    def _classes_by_name(self) -> dict[str, ShapeClass]:
        return {shape_class.name: shape_class for shape_class in self._classes.values()}

    def choices(self) -> list[LabelChoice]:
        return class_choices(self._classes.values())

    def _name(self, class_id: int | None, tied: Any) -> str:
        if tied:
            return DISPUTED
        return self._classes[class_id].name if class_id in self._classes else REJECTED

    def _tally(self) -> Iterator[WorkCount]:
        refresh_object_counts(self.project, self.slides)
        for slide_id, rows in SlideObjectCounts.objects.filter(slide__in=self.slides).values_list("slide", "drawn"):
            for class_id, tied, approval, by_author in rows:
                yield slide_id, self._name(class_id, tied), approval, by_author

    def _entries_in(self, stretches: list[Stretch], limit: int) -> list[GalleryEntry]:
        in_any = Q()
        groups = []
        for stretch in stretches:
            has_name = self._has_name(stretch.name)
            in_stretch = has_name & Q(slide__in=stretch.slide_ids)
            for last_id in ids_from_keys([stretch.after_key], "shape"):
                in_stretch &= Q(shape__gt=last_id)
            in_any |= in_stretch
            groups.append(When(has_name, then=stretch.group))
        shapes = classed_shapes().filter(in_any, self._author_and_state("shape__author")).annotate(group=Case(*groups))
        rows = shapes.order_by("group", "slide_id", "shape_id").values_list("group", "slide", "shape")[:limit]
        return [GalleryEntry(group, float(slide_id), f"shape-{shape_id}", None) for group, slide_id, shape_id in rows]

    def _has_name(self, name: str) -> Q:
        if name == DISPUTED:
            return Q(tied__isnull=False)
        return Q(tied__isnull=True, shape_class=self._classes_by_name.get(name))

    def _shapes(self, keys: Sequence[str]) -> QuerySet[Revision]:
        """Given a list of all slides, SQLite might go through their shapes instead of looking up the ids."""
        is_visible = Exists(self.slides.filter(pk=OuterRef("slide")))
        shapes = classed_shapes().filter(is_visible, shape__in=ids_from_keys(keys, "shape"))
        return shapes.select_related("shape__author", "shape_class")

    def _describe(self, keys: Sequence[str]) -> list[GalleryItem]:
        revisions = list(self._shapes(keys))
        slides = Slide.objects.in_bulk({revision.slide_id for revision in revisions})
        shape_ids = [revision.shape_id for revision in revisions]
        labels_by_shape = defaultdict(list)
        for label in Label.objects.filter(shape__in=shape_ids, current=True).select_related("author", "shape_class"):
            labels_by_shape[label.shape_id].append(label)
        returned_ids = [revision.shape_id for revision in revisions if revision.returned]
        feedback = Feedback.objects.filter(shape_before__shape__in=returned_ids).order_by("id")
        remarks = dict(feedback.values_list("shape_before__shape", "remark"))
        items = []
        for revision in revisions:
            item = self._item(revision, slides[revision.slide_id], labels_by_shape[revision.shape_id])
            item.remark = remarks.get(revision.shape_id, "")
            items.append(item)
        return items

    def _item(self, revision: Revision, slide: Slide, labels: list[Label]) -> GalleryItem:
        picture = picture_of(slide, from_geojson(revision.geometry))
        item = GalleryItem(
            key=f"shape-{revision.shape_id}",
            slide=slide,
            picture=picture.url,
            link=f"/slides/{slide.pk}/?shape={revision.shape_id}",
            label=self._name(revision.shape_class_id, revision.tied),
            frame=picture.frame,
            geometry=picture.outline,
            author=str(revision.shape.author or "Imported"),
            approval=revision.approval,
            version=revision.version,
        )
        if _is_provisional(revision):
            item.provisional = item.label
            item.label = ""
        if labels:
            item.add_labels([label for label in labels if label.answer], self.user)
        else:
            item.mine = item.label  # it is what her answer replaces, and what an undo brings back
        return item

    def _checked_answer(self, answer: str, class_id: int | None) -> str:
        """There is no button for "not an object", but undoing the relabelling of a rejected finding says that."""
        return REJECTED if answer == REJECTED and not class_id else super()._checked_answer(answer, class_id)

    def _label_item(self, key: str, answer: str, request_id: UUID | None, replaces: str | None) -> Outcome:
        if is_repeated(request_id) or (request_id and Revision.objects.filter(request_id=request_id).exists()):
            return Outcome.STORED
        found = self._shapes([key]).first()
        if found is None:
            return Outcome.GONE
        lock_slide(found.slide)
        current = found.shape.revisions.get(current=True)
        if current.deleted:
            return Outcome.GONE
        chosen = self._classes_by_name.get(answer)
        if found.shape.labels.exists():  # people have voted on it, so this is one more vote
            is_stored = label_shape(
                shape=found.shape,
                shape_class=chosen,
                by=self.user,
                withdrawn=not answer,
                request_id=request_id,
                replaces=replaces,
            )
            return Outcome.STORED if is_stored else Outcome.SUPERSEDED
        name = self._name(current.shape_class_id, current.tied)
        if not answer or answer == name:
            return Outcome.STORED
        if replaces is not None and replaces != ("" if _is_provisional(current) else name):
            return Outcome.SUPERSEDED
        self._change_class(current, chosen, request_id)
        return Outcome.STORED

    def _change_class(self, current: Revision, chosen: ShapeClass | None, request_id: UUID | None) -> None:
        save_shape(
            slide=current.slide,
            shape_id=current.shape_id,
            base_version=current.version,
            kind=current.kind,
            geometry=current.geometry,
            class_id=chosen.pk if chosen else None,
            request_id=request_id,
            by=self.user,
        )


def _is_provisional(revision: Revision) -> bool:
    return revision.shape_class is not None and revision.shape_class.provisional and not revision.tied
