"""Whole images in the gallery, for the project's question about each."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from uuid import UUID

from django.db.models import Exists, OuterRef, QuerySet

from annotations.labels.answers import label_slide
from annotations.labels.models import Label
from coverslip.projects.classes import KEYS
from coverslip.slides.exposure import note_exposure
from coverslip.slides.models import HIDES_PREDICTIONS, Slide
from training.gallery.source import Choice, Entry, GallerySource, Item, Place, View, ids_in
from training.methods.calls.rule import UNDETERMINED
from training.methods.data import NEGATIVE, POSITIVE
from training.predictions.models import Prediction


class ImageSource(GallerySource):
    noun = "image"

    def choices(self) -> list[Choice]:
        return [Choice(name, KEYS[at] if at < len(KEYS) else "") for at, name in enumerate(self.project.answers)]

    @cached_property
    def _rows(self) -> list[tuple[int, str, str, float | None]]:
        """Each slide's id, label, guess and sureness, by name."""
        guesses = _guesses(self.slides)
        return [(pk, label, *guesses.get(pk, ("", 0.0))) for pk, label in self.slides.values_list("pk", "label")]

    def tally(self) -> Counter[tuple[str, str]]:
        return Counter((label, guess) for _, label, guess, _ in self._rows)

    def entries(self, view: View, after: Place, limit: int) -> list[Entry]:
        turn = {f"slide-{row[0]}": at for at, row in enumerate(self._rows)}
        groups = {pair: view.group_of(*pair) for pair in self.tally()}
        entries = [
            Entry(
                group, view.value_of(guess, 1.0 if sureness is None else sureness), f"slide-{pk}", pk if guess else None
            )
            for pk, label, guess, sureness in self._rows
            if (group := groups[label, guess]) is not None
        ]

        def rank(each: Entry | Place) -> tuple[int, float, int]:
            return each.group, each.value, turn.get(each.key, -1)

        return sorted((each for each in entries if rank(each) > rank(after)), key=rank)[:limit]

    def items(self, keys: Sequence[str]) -> list[Item]:
        slides, labels = self.slides.filter(pk__in=ids_in(keys, "slide")), defaultdict(list)
        given = Label.objects.filter(slide__in=slides, shape=None, current=True).exclude(answer="")
        for each in given.select_related("author").order_by("id"):
            labels[each.slide_id].append(each)
        guesses, items = _guesses(slides), []
        note_exposure(self.user, guesses)
        for slide in slides:
            addresses = f"/api/slides/{slide.pk}/thumbnail/", f"/slides/{slide.pk}/"
            items.append(Item(f"slide-{slide.pk}", slide, *addresses, slide.label, *guesses.get(slide.pk, ("", None))))
            items[-1].hear(labels[slide.pk], self.user)
        return items

    def _label(self, key: str, answer: str, request_id: UUID | None) -> bool:
        if slide := self.slides.filter(pk__in=ids_in([key], "slide")).first():
            label_slide(slide=slide, answer=answer, by=self.user, request_id=request_id)
        return slide is not None


def _guesses(slides: QuerySet[Slide]) -> dict[int, tuple[str, float | None]]:
    """The newest version's call or likeliest label for each, and how sure it is where it gives probabilities."""
    called = Prediction.objects.exclude(call="")
    newer = called.filter(slide=OuterRef("slide"), version__number__gt=OuterRef("version__number"))
    shown = called.filter(~Exists(newer), slide__in=slides.exclude(HIDES_PREDICTIONS))
    guesses = {}
    for slide, call, scores in shown.values_list("slide", "call", "class_scores"):
        # A guess that people confirm or correct need not be earned, as a call must.
        guess = max(scores, key=scores.get) if call == UNDETERMINED and NEGATIVE in scores else call
        if guess != UNDETERMINED:
            guesses[slide] = (guess, _probability(guess, scores))
    return guesses


def _probability(call: str, scores: Mapping[str, float]) -> float | None:
    return scores.get(call, 1 - scores[POSITIVE] if POSITIVE in scores else None)
