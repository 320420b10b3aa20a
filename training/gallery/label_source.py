"""Everybody's labels of whole slides in the gallery, one picture for each person's answer."""

from collections.abc import Iterator, Sequence
from uuid import UUID

from django.db.models import Case, QuerySet, Value, When

from annotations.approval.models import Feedback
from annotations.labels.answers import label_slide
from annotations.labels.models import Label
from coverslip.errors import CoverslipError
from training.gallery.records import GalleryItem, LabelChoice, Outcome, answer_choices, describe_opinion
from training.gallery.shape_tally import NO_AUTHOR
from training.gallery.source import GalleryEntry, ids_from_keys
from training.gallery.work_source import IN_STATE, Stretch, WorkCount, WorkSource

_APPROVAL = Case(*(When(condition, then=Value(approval.value)) for approval, condition in IN_STATE.items()))
NOT_HERS = "A label is its author's own opinion, so nobody else can change it. Open the slide to give yours."


def slide_labels() -> QuerySet[Label]:
    return Label.objects.filter(shape=None, current=True).exclude(answer="")


def _key(slide_id: int, author_id: int | None) -> str:
    """A label's own id would not do, since each change of it is a new row."""
    return f"label-{slide_id}-{author_id or NO_AUTHOR}"


def _slides_and_authors(keys: Sequence[str]) -> list[tuple[int, int]]:
    pairs = [ids.split("-") for ids in ids_from_keys(keys, "label")]
    return [(int(slide_id), int(author_id)) for slide_id, author_id in pairs]


class LabelSource(WorkSource):
    noun = "label"

    def choices(self) -> list[LabelChoice]:
        return answer_choices(self.project)

    def _tally(self) -> Iterator[WorkCount]:
        rows = slide_labels().filter(slide__in=self.slides).values_list("slide", "answer", "author", _APPROVAL)
        for slide_id, answer, author_id, approval in rows:
            yield slide_id, answer, approval, {str(author_id or NO_AUTHOR): 1}

    def _entries_in(self, stretches: list[Stretch], limit: int) -> list[GalleryEntry]:
        stretch_of = {}
        for stretch in stretches:
            for slide_id in stretch.slide_ids:
                stretch_of[slide_id, stretch.name] = stretch
        slide_ids = {slide_id for slide_id, _ in stretch_of}
        labels = slide_labels().filter(self._author_and_state("author"), slide__in=slide_ids)
        entries = []
        for slide_id, answer, author_id in labels.values_list("slide", "answer", "author"):
            found_in = stretch_of.get((slide_id, answer))
            key = _key(slide_id, author_id)
            if found_in and key > found_in.after_key:
                entries.append(GalleryEntry(found_in.group, float(slide_id), key, None))
        return sorted(entries)[:limit]

    def _describe(self, keys: Sequence[str]) -> list[GalleryItem]:
        slides = self.slides.in_bulk([slide_id for slide_id, _ in _slides_and_authors(keys)])
        labels = list(slide_labels().filter(slide__in=slides).select_related("author").order_by("id"))
        feedback = Feedback.objects.filter(slide__in=slides, label_before__isnull=False).order_by("id")
        remarks = {}
        for slide_id, trainee_id, remark in feedback.values_list("slide", "trainee", "remark"):
            remarks[_key(slide_id, trainee_id)] = remark
        items = []
        for label in labels:
            key = _key(label.slide_id, label.author_id)
            if key not in keys:
                continue
            item = GalleryItem.of_slide(slides[label.slide_id])
            item.key = key
            item.label = label.answer
            item.author = str(label.author or "Imported")
            item.approval = label.approval
            item.label_id = label.pk
            item.remark = remarks.get(key, "") if label.returned else ""
            others = [other for other in labels if other.slide_id == label.slide_id and other != label]
            item.others = list(map(describe_opinion, others))
            item.mine = label.answer if label.author_id == self.user.pk else ""
            items.append(item)
        return items

    def _label_item(self, key: str, answer: str, request_id: UUID | None, replaces: str | None) -> Outcome:
        for slide_id, author_id in _slides_and_authors([key]):
            if slide := self.slides.filter(pk=slide_id).first():
                if author_id != self.user.pk:
                    raise CoverslipError(NOT_HERS)
                is_stored = label_slide(
                    slide=slide, answer=answer, by=self.user, request_id=request_id, replaces=replaces
                )
                return Outcome.STORED if is_stored else Outcome.SUPERSEDED
        return Outcome.GONE
