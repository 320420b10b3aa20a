"""Counting and sorting a million objects without reading them: drawn ones from the census, the others by an index."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import islice
from typing import Any

from django.db.models import BigIntegerField, Case, Count, F, Q, QuerySet, Value, When
from django.db.models.functions import Coalesce

from coverslip.projects.models import Project
from coverslip.slides.models import HIDES_PREDICTIONS, Slide
from training.census import bring_up_to_date
from training.gallery.shelf import NO_GUESS, Entry, Order, Place, View
from training.models import Census, Exhibit, Sighting

Row = tuple[int, float, bool, Any, int | None]
"""Group, value, whether it is a sighting, what breaks ties, and `Entry.guessed`. They sort as the gallery does."""


class ObjectIndex:
    """`label_of` names a drawn object's class and tie, and `name_of` a guess."""

    def __init__(
        self, project: Project, slides: QuerySet[Slide], label_of: Callable[[int | None, bool], str],
        name_of: Callable[[int | None], str],
    ) -> None:  # fmt: skip
        bring_up_to_date(project, slides)
        self._label_of, self._name_of = label_of, name_of
        self._classes = list(project.classes.values_list("pk", flat=True))
        guessed = slides.exclude(HIDES_PREDICTIONS)
        self._barred = project.slides.exclude(pk__in=guessed)
        self._exhibits = Exhibit.objects.filter(slide__in=slides).annotate(
            own=Coalesce("label", 0, output_field=BigIntegerField()),
            shown=Case(
                When(Q(guess=None) | Q(slide__in=self._barred), then=0), default="guess", output_field=BigIntegerField()
            ),
        )
        self._drawn = list(self._exhibits.values_list("own", "tied", "shown").annotate(count=Count("*")))
        self._loose, self._overtaken = defaultdict[int, int](int), set[int]()
        for loose, overtaken in Census.objects.filter(slide__in=guessed).values_list("loose", "overtaken"):
            self._overtaken.update(overtaken)
            for class_id, count in loose:
                self._loose[class_id] += count

    def _names(self, own: int, tied: bool, shown: int) -> tuple[str, str]:
        return self._label_of(own or None, tied), self._name_of(shown)

    def tally(self) -> Counter[tuple[str, str]]:
        tally = Counter({("", self._name_of(pk)): self._loose[pk] for pk in self._classes})
        for own, tied, shown, count in self._drawn:
            tally[self._names(own, tied, shown)] += count
        return tally

    def entries(self, view: View, after: Place, limit: int) -> list[Entry]:
        sources, before = [self._drawn_after(view, after, limit)], Counter[int]()
        groups = {pk: view.group_of("", self._name_of(pk)) for pk in self._classes}
        for group, pk in sorted((group, pk) for pk, group in groups.items() if group is not None):
            if group >= after.group and before.total() - before[group] < limit:
                sources.append(rows := self._loose_after(view, pk, group, after, limit))
                before[group] += len(rows)
        return [
            Entry(group, value, f"sighting-{abs(tie)}" if loose else f"shape-{tie}", guessed)
            for group, value, loose, tie, guessed in islice(heapq.merge(*sources), limit)
        ]

    def _drawn_after(self, view: View, after: Place, limit: int) -> list[Row]:
        by_label: dict[tuple[int, bool], dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        for own, tied, shown, _ in self._drawn:
            if (group := view.group_of(*self._names(own, tied, shown))) is not None and group >= after.group:
                by_label[own, tied][group].append(shown)
        groups = [
            When(own=own, tied=tied, then=Case(*(When(shown__in=some, then=group) for group, some in guesses.items())))
            for (own, tied), guesses in by_label.items()
        ]
        unsure = view.order == Order.UNSURE
        value = Case(When(shown=0, then=NO_GUESS if unsure else 0.0), default=F("sureness") * (1 if unsure else -1))
        later = Q(value__gt=after.value) if after.key else Q(pk__isnull=False)
        if after.key.startswith("shape-"):
            later |= Q(value=after.value, shape__gt=after.key.removeprefix("shape-"))
        rows = self._exhibits.annotate(group=Case(*groups, default=Value(-1)), value=value)
        rows = rows.filter(Q(group__gt=after.group) | Q(later, group=after.group)).order_by("group", "value", "shape")
        return [
            (group, value, False, shape, slide if shown else None)
            for group, value, shape, slide, shown in rows.values_list("group", "value", "shape", "slide", "shown")[
                :limit
            ]
        ]

    def _loose_after(self, view: View, class_id: int, group: int, after: Place, limit: int) -> list[Row]:
        """The index runs from the surest down, and is read backwards for the least sure."""
        sign, beyond, tie = (1, "gt", "lt") if view.order == Order.UNSURE else (-1, "lt", "gt")
        rows = Sighting.objects.filter(shape=None, current=True, shape_class=class_id).exclude(slide__in=self._barred)
        if group == after.group and after.key:
            rows = rows.filter(**{f"sureness__{beyond}e": sign * after.value})
            if after.key.startswith("sighting-"):
                further = {f"pk__{tie}": after.key.removeprefix("sighting-")}
                rows = rows.filter(~Q(sureness=sign * after.value) | Q(**further))
        rows = rows.order_by(*("sureness", "-id") if sign > 0 else ("-sureness", "id"))
        found = rows.values_list("sureness", "id", "slide")[: limit + len(self._overtaken)]
        return [
            (group, sign * sureness, True, -sign * pk, slide)
            for sureness, pk, slide in found
            if pk not in self._overtaken
        ]
