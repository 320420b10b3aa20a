"""`WorkSource`, the base of what fills the gallery with people's work, by class, author, laboratory and state."""

from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from django.db.models import Q

from annotations.shapes.models import Approval
from coverslip.accounts.models import User
from coverslip.projects.models import Project
from training.gallery.source import (
    PART_SIZE,
    Cursor,
    GalleryEntry,
    GalleryLayout,
    GallerySource,
    LabelAndGuess,
    Order,
    Show,
)

NO_AUTHOR = 0  # of what an import has brought without naming anybody
IN_STATE = {
    Approval.APPROVED: Q(approved=True),
    Approval.WAITING: Q(approved=False, returned=False),
    Approval.RETURNED: Q(approved=False, returned=True),
}


class WorkCount(NamedTuple):
    """How many shapes or labels of one kind a slide has."""

    slide_id: int
    name: str
    author_id: int
    approval: str
    size: int


@dataclass(frozen=True)
class WorkFilter:
    """What is left out lets everything pass."""

    name: str = ""
    author: int | None = None
    lab: str = ""
    approval: str = ""


class WorkSource(GallerySource):
    """Its groups are the classes or answers, and within each it goes slide by slide. It shows nothing of a model."""

    def __init__(self, project: Project, user: User, wanted: WorkFilter | None = None) -> None:
        super().__init__(project, user)
        self.wanted = wanted or WorkFilter()

    @abstractmethod
    def _tally(self) -> Iterable[WorkCount]:
        """All that the user may see, whatever the filter."""

    @abstractmethod
    def _keys(self, name: str, slide_ids: list[int], after_key: str, limit: int) -> list[tuple[int, str]]:
        """The slide id and key of the first wanted items of this name on these slides, in order."""

    @cached_property
    def _all_counts(self) -> list[WorkCount]:
        return list(self._tally())

    @cached_property
    def _labs_by_slide(self) -> dict[int, str]:
        return dict(self.slides.order_by().values_list("pk", "case__lab"))

    @cached_property
    def _wanted_counts(self) -> list[WorkCount]:
        wanted = self.wanted
        counts = self._all_counts
        if wanted.name:
            counts = [count for count in counts if count.name == wanted.name]
        if wanted.author is not None:
            counts = [count for count in counts if count.author_id == wanted.author]
        if wanted.lab:
            counts = [count for count in counts if self._labs_by_slide.get(count.slide_id) == wanted.lab]
        if wanted.approval:
            counts = [count for count in counts if count.approval == wanted.approval]
        return counts

    def _author_and_state(self, author_field: str) -> Q:
        """The filter's author and state, as a condition on revisions or labels."""
        condition = IN_STATE[Approval(self.wanted.approval)] if self.wanted.approval else Q()
        if self.wanted.author is not None:
            condition &= Q((author_field, self.wanted.author or None))
        return condition

    def names(self) -> list[str]:
        """The labels that can be given, and then any other that occurs."""
        usual = [choice.name for choice in self.choices()]
        occurring = {count.name for count in self._all_counts}
        return list(dict.fromkeys([*usual, *sorted(occurring)]))

    def authors(self) -> list[tuple[int, str]]:
        """The id and name of each who has work here."""
        author_ids = {count.author_id for count in self._all_counts}
        people = sorted(User.objects.filter(pk__in=author_ids), key=str)
        authors = [(person.pk, str(person)) for person in people]
        return [*authors, (NO_AUTHOR, "Imported")] if NO_AUTHOR in author_ids else authors

    def labs(self) -> list[str]:
        return sorted(set(self._labs_by_slide.values()) - {""})

    def counts(self) -> Counter[LabelAndGuess]:
        sizes = Counter[LabelAndGuess]()
        for count in self._wanted_counts:
            sizes[count.name, ""] += count.size
        return sizes

    def part(self, show: str, order: str, after: str = "0", limit: int = PART_SIZE) -> dict[str, Any]:
        return super().part(Show.ALL, Order.LABEL, after, limit)

    def entries(self, layout: GalleryLayout, after: Cursor, limit: int) -> list[GalleryEntry]:
        sizes_by_name = defaultdict[str, Counter[int]](Counter)
        for count in self._wanted_counts:
            sizes_by_name[count.name][count.slide_id] += count.size
        entries: list[GalleryEntry] = []
        for group, name in enumerate(layout.group_names):
            if group >= after.group and len(entries) < limit:
                start = after if group == after.group else Cursor(group)
                found = self._next_keys(name, sizes_by_name[name], start, limit - len(entries))
                entries += [GalleryEntry(group, float(slide_id), key, None) for slide_id, key in found]
        return entries

    def _next_keys(self, name: str, sizes: Counter[int], after: Cursor, limit: int) -> list[tuple[int, str]]:
        """Only as many slides are read as the tally says are needed. A cursor's value is the id of its slide."""
        found = []
        if after.key and after.value in sizes:
            found = self._keys(name, [int(after.value)], after.key, limit)
        slide_ids = []
        expected = len(found)
        for slide_id in sorted(sizes):
            if slide_id > after.value and expected < limit:
                slide_ids.append(slide_id)
                expected += sizes[slide_id]
        if slide_ids:
            found += self._keys(name, slide_ids, "", limit - len(found))
        return found
