"""Counting and sorting a million objects without reading them: drawn ones from the census, the others by an index."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import islice
from typing import Any

from django.db.models import BigIntegerField, Case, Count, F, Q, QuerySet, Value, When
from django.db.models.functions import Cast

from coverslip.projects.models import Project
from coverslip.slides.models import HIDES_PREDICTIONS, Slide
from training.gallery.models import GalleryIndexRow, GalleryObject
from training.gallery.source import NO_GUESS, Entry, Order, Place, View
from training.measurements.count_cache import refresh_object_counts
from training.measurements.models import SlideObjectCounts

Row = tuple[int, float, bool, Any, int | None]
"""Group, value, whether it is a sighting, what breaks ties, and `Entry.guessed`. They sort as the gallery does."""


class ObjectIndex:
    """`label_of` names a drawn object's class and tie, and `name_of` a guess."""

    def __init__(
        self, project: Project, slides: QuerySet[Slide], label_of: Callable[[int | None, bool], str],
        name_of: Callable[[int | None], str],
    ) -> None:  # fmt: skip
        refresh_object_counts(project, slides)
        self._label_of, self._name_of = label_of, name_of
        self._classes = list(project.classes.values_list("pk", flat=True))
        guessed = slides.exclude(HIDES_PREDICTIONS)
        self._barred = project.slides.exclude(pk__in=guessed)
        # On slides that show guesses and on those that do not, with how many have each label, tie and guess.
        self._drawn: list[tuple[QuerySet[Any], list[tuple[Any, ...]]]] = []
        for own, shown in (
            (guessed, F("guess")),
            (slides.filter(HIDES_PREDICTIONS), Cast(Value(None), BigIntegerField())),
        ):
            rows = GalleryIndexRow.objects.filter(slide__in=own).annotate(shown=shown)
            self._drawn.append((rows, list(rows.values_list("label", "tied", "shown").annotate(count=Count("*")))))
        taken, self._loose = SlideObjectCounts.objects.filter(slide__in=guessed), defaultdict[str, int](int)
        for loose in taken.values_list("loose", flat=True):
            for class_id, count in loose.items():
                self._loose[class_id] += count
        self._overtaken = {pk for ids in taken.exclude(overtaken=[]).values_list("overtaken", flat=True) for pk in ids}

    def tally(self) -> Counter[tuple[str, str]]:
        tally = Counter({("", self._name_of(pk)): self._loose[str(pk)] for pk in self._classes})
        for label, tied, shown, count in (row for _, counted in self._drawn for row in counted):
            tally[self._label_of(label, tied), self._name_of(shown)] += count
        return tally

    def entries(self, view: View, after: Place, limit: int) -> list[Entry]:
        sources, room = [self._drawn_after(view, *each, after, limit) for each in self._drawn], limit
        groups = defaultdict(list)
        for pk in self._classes:
            if (group := view.group_of("", self._name_of(pk))) is not None and group >= after.group:
                groups[group].append(pk)
        for group in sorted(groups):
            if room > 0:
                sources.append(self._loose_after(view, groups[group], group, after, room))
                room -= len(sources[-1])
        return [
            Entry(group, value, f"sighting-{abs(tie)}" if loose else f"shape-{tie}", guessed)
            for group, value, loose, tie, guessed in islice(heapq.merge(*sources), limit)
        ]

    def _drawn_after(
        self, view: View, rows: QuerySet[Any], counted: list[tuple[Any, ...]], after: Place, limit: int
    ) -> list[Row]:
        wanted, groups = Q(pk=0), {}
        guesses: dict[tuple[int | None, bool], list[int | None]] = defaultdict(list)
        for label, tied, shown, _ in counted:
            group = view.group_of(self._label_of(label, tied), self._name_of(shown))
            if group is not None and group >= after.group:
                guesses[label, tied].append(shown)
                by_guess = view.order == Order.GUESS and self._name_of(shown)
                groups[(0, Q(shown=shown)) if by_guess else (1, Q(label=label, tied=tied))] = group
        for (label, tied), some in guesses.items():
            wanted |= Q(label=label, tied=tied) & (Q(shown__in=some) | (Q(shown=None) if None in some else Q()))
        whens = [When(test, then=groups[turn, test]) for turn, test in sorted(groups, key=lambda each: each[0])]
        unsure = view.order == Order.UNSURE
        value = Case(When(shown=None, then=NO_GUESS if unsure else 0.0), default=F("sureness") * (1 if unsure else -1))
        rows = rows.filter(wanted).annotate(
            group=Case(*[] if unsure else whens, default=Value(view.names.index(""))), value=value
        )
        if after.key:
            later = Q(group__gt=after.group) | Q(value__gt=after.value)
            if after.key.startswith("shape-"):
                later |= Q(value=after.value, shape__gt=after.key.removeprefix("shape-"))
            rows = rows.filter(later)
        found = rows.order_by("group", "value", "shape").values_list("group", "value", "shape", "slide", "shown")
        return [(group, value, False, shape, shown and slide) for group, value, shape, slide, shown in found[:limit]]

    def _loose_after(self, view: View, class_ids: list[int], group: int, after: Place, limit: int) -> list[Row]:
        """The indexes run from the surest down, and are read backwards for the least sure."""
        sign, beyond, tie = (1, "gt", "lt") if view.order == Order.UNSURE else (-1, "lt", "gt")
        rows = GalleryObject.objects.filter(shape=None, current=True, shape_class__in=class_ids).exclude(
            slide__in=self._barred
        )
        goes_on = group == after.group and bool(after.key)
        # Without a bound, SQLite would rather sort all sightings that have no shape.
        rows = rows.filter(**{f"sureness__{beyond}e": sign * (after.value if goes_on else -NO_GUESS)})
        if goes_on and after.key.startswith("sighting-"):
            further = {f"pk__{tie}": after.key.removeprefix("sighting-")}
            rows = rows.filter(~Q(sureness=sign * after.value) | Q(**further))
        rows = rows.order_by(*("sureness", "-id") if sign > 0 else ("-sureness", "id"))
        found = rows.values_list("sureness", "id", "slide")[: limit + len(self._overtaken)]
        return [
            (group, sign * sureness, True, -sign * pk, slide)
            for sureness, pk, slide in found
            if pk not in self._overtaken
        ]
