"""Whole images in the gallery, for the project's question about each."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple
from uuid import UUID

from django.db.models import Exists, OuterRef, QuerySet

from annotations.labels.answers import label_slide
from coverslip.slides.models import HIDES_PREDICTIONS, Slide
from coverslip.slides.names import shown_name
from training.gallery.label_source import slide_labels
from training.gallery.records import GalleryItem, LabelChoice, Outcome, answer_choices
from training.gallery.source import (
    Cursor,
    GalleryEntry,
    GalleryLayout,
    GallerySource,
    LabelAndGuess,
    ids_from_keys,
)
from training.methods.calls.rule import UNDETERMINED
from training.methods.data import NEGATIVE, POSITIVE
from training.predictions.models import Prediction


class _Guess(NamedTuple):
    answer: str
    sureness: float | None
    """None if the model gives no probabilities."""


class _Image(NamedTuple):
    slide_id: int
    label: str
    guess: str
    sureness: float


class ImageSource(GallerySource):
    noun = "image"

    def choices(self) -> list[LabelChoice]:
        return answer_choices(self.project)

    @cached_property
    def _images(self) -> list[_Image]:
        """All slides, in the order of their shown names. A guess without a probability counts as certain."""
        guesses = _newest_guesses(self.slides)
        own_unapproved = slide_labels().filter(slide__project=self.project, author=self.user, approved=False)
        own_answers = dict(own_unapproved.values_list("slide", "answer"))
        images = []
        for slide_id, label in self.slides.order_by(shown_name(self.user), "pk").values_list("pk", "label"):
            guess, sureness = guesses.get(slide_id, ("", 0.0))
            shown_label = label or own_answers.get(slide_id, "")
            images.append(_Image(slide_id, shown_label, guess, 1.0 if sureness is None else sureness))
        return images

    def counts(self) -> Counter[LabelAndGuess]:
        return Counter((image.label, image.guess) for image in self._images)

    def entries(self, layout: GalleryLayout, after: Cursor, limit: int) -> list[GalleryEntry]:
        groups = {pair: layout.group_number(*pair) for pair in self.counts()}
        name_order = {}
        entries = []
        for index, image in enumerate(self._images):
            key = f"slide-{image.slide_id}"
            name_order[key] = index
            group = groups[image.label, image.guess]
            if group is not None:
                value = layout.sort_value(image.guess, image.sureness)
                entries.append(GalleryEntry(group, value, key, image.slide_id if image.guess else None))

        def sort_key(position: GalleryEntry | Cursor) -> tuple[int, float, int]:
            return position.group, position.value, name_order.get(position.key, -1)

        start = sort_key(after)
        following = [entry for entry in entries if sort_key(entry) > start]
        return sorted(following, key=sort_key)[:limit]

    def _describe(self, keys: Sequence[str]) -> list[GalleryItem]:
        slides = self.slides.filter(pk__in=ids_from_keys(keys, "slide"))
        labels = slide_labels().filter(slide__in=slides)
        labels_by_slide = defaultdict(list)
        for label in labels.select_related("author").order_by("id"):
            labels_by_slide[label.slide_id].append(label)
        guesses = _newest_guesses(slides)
        items = []
        for slide in slides:
            item = GalleryItem.of_slide(slide)
            item.guess, item.sureness = guesses.get(slide.pk, _Guess("", None))
            item.add_labels(labels_by_slide[slide.pk], self.user)
            for label in labels_by_slide[slide.pk]:
                if label.author_id == self.user.pk and not label.approved:  # a trainee sees his own, marked as such
                    item.label = item.label or label.answer
                    item.approval = label.approval
            items.append(item)
        return items

    def _label_item(self, key: str, answer: str, request_id: UUID | None, replaces: str | None) -> Outcome:
        slide = self.slides.filter(pk__in=ids_from_keys([key], "slide")).first()
        if slide is None:
            return Outcome.GONE
        is_stored = label_slide(slide=slide, answer=answer, by=self.user, request_id=request_id, replaces=replaces)
        return Outcome.STORED if is_stored else Outcome.SUPERSEDED


def _newest_guesses(slides: QuerySet[Slide]) -> dict[int, _Guess]:
    """By slide id, the call of its newest prediction or, where that is undetermined, the likeliest label."""
    called = Prediction.objects.finished()
    newer = called.filter(slide=OuterRef("slide"), version__number__gt=OuterRef("version__number"))
    shown = called.filter(~Exists(newer), slide__in=slides.exclude(HIDES_PREDICTIONS))
    guesses = {}
    for slide_id, call, scores in shown.values_list("slide", "call", "class_scores"):
        answer = call
        # A guess that people confirm or correct need not be earned, as a call must.
        if call == UNDETERMINED and NEGATIVE in scores:
            answer = max(scores, key=scores.get)
        if answer != UNDETERMINED:
            guesses[slide_id] = _Guess(answer, _probability(answer, scores))
    return guesses


def _probability(answer: str, scores: Mapping[str, float]) -> float | None:
    if answer in scores:
        return scores[answer]
    if POSITIVE in scores:
        return 1 - scores[POSITIVE]
    return None
