"""Counting and sorting a million gallery objects without reading them.

Drawn objects come from `GalleryIndexRow`. Found objects, which are no shape yet, are counted in `SlideObjectCounts`
and read in order from the database's indexes of `GalleryObject`.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any, NamedTuple

from django.db.models import BigIntegerField, Case, Count, Expression, F, Q, QuerySet, Value, When
from django.db.models.functions import Cast

from coverslip.projects.models import Project
from coverslip.slides.models import HIDES_PREDICTIONS, Slide
from training.gallery.models import GalleryIndexRow, GalleryObject
from training.gallery.source import NO_GUESS, Cursor, GalleryEntry, GalleryLayout, LabelAndGuess, Order
from training.measurements.count_cache import refresh_object_counts
from training.measurements.models import SlideObjectCounts

_DrawnKind = tuple[int | None, bool, int | None]
"""The class id of drawn objects, whether their labels are tied, and the class id of their shown guess."""


class _SortRow(NamedTuple):
    """These sort as the gallery does."""

    group: int
    value: float
    is_found: bool
    tie_breaker: Any
    """A drawn object's shape id, or a found object's id, which is negative where ties run backwards."""
    exposed_slide_id: int | None

    def as_entry(self) -> GalleryEntry:
        key = f"sighting-{abs(self.tie_breaker)}" if self.is_found else f"shape-{self.tie_breaker}"
        return GalleryEntry(self.group, self.value, key, self.exposed_slide_id)


class _DrawnObjects:
    """The index rows of some slides. `shown_guess` is the class id that the user may see as the model's guess."""

    def __init__(self, slides: QuerySet[Slide], shown_guess: F | Expression) -> None:
        self.rows = GalleryIndexRow.objects.filter(slide__in=slides).annotate(shown_guess=shown_guess)
        self.counts = list(self.rows.values_list("label", "tied", "shown_guess").annotate(count=Count("*")))


class ObjectIndex:
    """`label_name` words a drawn object's class id and whether it is tied. `guess_name` words a guessed class id."""

    def __init__(
        self,
        project: Project,
        slides: QuerySet[Slide],
        label_name: Callable[[int | None, bool], str],
        guess_name: Callable[[int | None], str],
    ) -> None:
        refresh_object_counts(project, slides)
        self._label_name = label_name
        self._guess_name = guess_name
        self._class_ids = list(project.classes.values_list("pk", flat=True))
        slides_with_guesses = slides.exclude(HIDES_PREDICTIONS)
        self._slides_without_guesses = project.slides.exclude(pk__in=slides_with_guesses)
        self._drawn = [
            _DrawnObjects(slides_with_guesses, F("guess")),
            _DrawnObjects(slides.filter(HIDES_PREDICTIONS), Cast(Value(None), BigIntegerField())),
        ]
        cached = SlideObjectCounts.objects.filter(slide__in=slides_with_guesses)
        self._found_counts = defaultdict[str, int](int)
        for counts_by_class in cached.values_list("loose", flat=True):
            for class_id, count in counts_by_class.items():
                self._found_counts[class_id] += count
        self._drawn_over_ids = set[int]()
        for ids in cached.exclude(overtaken=[]).values_list("overtaken", flat=True):
            self._drawn_over_ids.update(ids)

    def counts(self) -> Counter[LabelAndGuess]:
        counts = Counter[LabelAndGuess]()
        for class_id in self._class_ids:
            counts["", self._guess_name(class_id)] = self._found_counts[str(class_id)]
        for drawn in self._drawn:
            for label, tied, guess, count in drawn.counts:
                counts[self._label_name(label, tied), self._guess_name(guess)] += count
        return counts

    def entries(self, layout: GalleryLayout, after: Cursor, limit: int) -> list[GalleryEntry]:
        sorted_runs = [self._next_drawn(layout, drawn, after, limit) for drawn in self._drawn]
        class_ids_by_group = defaultdict(list)
        for class_id in self._class_ids:
            group = layout.group_number("", self._guess_name(class_id))
            if group is not None and group >= after.group:
                class_ids_by_group[group].append(class_id)
        remaining = limit
        for group, class_ids in sorted(class_ids_by_group.items()):
            if remaining <= 0:
                break
            found = self._next_found(layout, class_ids, group, after, remaining)
            sorted_runs.append(found)
            remaining -= len(found)
        return [row.as_entry() for row in islice(heapq.merge(*sorted_runs), limit)]

    def _next_drawn(self, layout: GalleryLayout, drawn: _DrawnObjects, after: Cursor, limit: int) -> list[_SortRow]:
        groups = {}
        for label, tied, guess, _ in drawn.counts:
            group = layout.group_number(self._label_name(label, tied), self._guess_name(guess))
            if group is not None and group >= after.group:
                groups[label, tied, guess] = group
        rows = drawn.rows.filter(_matching_any(groups))
        rows = rows.annotate(group=self._group_expression(layout, groups), value=_sort_value_expression(layout))
        if after.key:
            later = Q(group__gt=after.group) | Q(value__gt=after.value)
            if after.key.startswith("shape-"):
                later |= Q(value=after.value, shape__gt=after.key.removeprefix("shape-"))
            rows = rows.filter(later)
        ordered = rows.order_by("group", "value", "shape")
        columns = ordered.values_list("group", "value", "shape", "slide", "shown_guess")
        sort_rows = []
        for group, value, shape_id, slide_id, guess in columns[:limit]:
            sort_rows.append(_SortRow(group, value, False, shape_id, slide_id if guess else None))
        return sort_rows

    def _group_expression(self, layout: GalleryLayout, groups: dict[_DrawnKind, int]) -> Case:
        """`GalleryLayout.group_number` in SQL."""
        unnamed_group = Value(layout.group_names.index(""))
        if layout.order == Order.UNSURE:
            return Case(default=unnamed_group)
        by_guess = {}
        by_label = {}
        for (label, tied, guess), group in groups.items():
            if layout.order != Order.LABEL and self._guess_name(guess):
                by_guess[guess] = When(shown_guess=guess, then=group)
            else:
                by_label[label, tied] = When(label=label, tied=tied, then=group)
        return Case(*by_guess.values(), *by_label.values(), default=unnamed_group)

    def _next_found(
        self, layout: GalleryLayout, class_ids: list[int], group: int, after: Cursor, limit: int
    ) -> list[_SortRow]:
        """The database's indexes run from the surest down, and are read backwards for the least sure first."""
        objects = GalleryObject.objects.filter(shape=None, current=True, shape_class__in=class_ids)
        objects = objects.exclude(slide__in=self._slides_without_guesses)
        resumes = group == after.group and bool(after.key)
        # There is always a bound, as without one SQLite would rather sort all objects that have no shape.
        start_value = after.value if resumes else -NO_GUESS
        last_id = after.key.removeprefix("sighting-")
        if layout.least_sure_first:
            sign = 1
            objects = objects.filter(sureness__gte=start_value).order_by("sureness", "-id")
            later_in_tie = Q(pk__lt=last_id)
        else:
            sign = -1
            objects = objects.filter(sureness__lte=-start_value).order_by("-sureness", "id")
            later_in_tie = Q(pk__gt=last_id)
        if resumes and after.key.startswith("sighting-"):
            objects = objects.filter(~Q(sureness=sign * after.value) | later_in_tie)
        columns = objects.values_list("sureness", "id", "slide")
        sort_rows = []
        for sureness, object_id, slide_id in columns[: limit + len(self._drawn_over_ids)]:
            if object_id not in self._drawn_over_ids:
                sort_rows.append(_SortRow(group, sign * sureness, True, -sign * object_id, slide_id))
        return sort_rows


def _matching_any(kinds: Iterable[_DrawnKind]) -> Q:
    guesses_by_label = defaultdict(list)
    for label, tied, guess in kinds:
        guesses_by_label[label, tied].append(guess)
    condition = Q(pk=0)
    for (label, tied), guesses in guesses_by_label.items():
        has_guess = Q(shown_guess__in=guesses)
        if None in guesses:
            has_guess |= Q(shown_guess=None)
        condition |= Q(label=label, tied=tied) & has_guess
    return condition


def _sort_value_expression(layout: GalleryLayout) -> Case:
    """`GalleryLayout.sort_value` in SQL."""
    if layout.least_sure_first:
        return Case(When(shown_guess=None, then=NO_GUESS), default=F("sureness"))
    return Case(When(shown_guess=None, then=0.0), default=F("sureness") * -1)
