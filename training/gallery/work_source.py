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
from training.gallery.shape_tally import NO_AUTHOR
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

IN_STATE = {
    Approval.APPROVED: Q(approved=True),
    Approval.WAITING: Q(approved=False, returned=False),
    Approval.RETURNED: Q(approved=False, returned=True),
}


WorkCount = tuple[int, str, str, dict[str, int]]
"""A slide's id, a class or answer, a state, and how many items there are of each author, whose id is text.

A large project has 50,000 of these, so it is a plain tuple.
"""


class Stretch(NamedTuple):
    """The items of one group on some slides. With `after_key`, only those that follow this one on its slide."""

    group: int
    name: str
    slide_ids: list[int]
    after_key: str = ""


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
    def _entries_in(self, stretches: list[Stretch], limit: int) -> list[GalleryEntry]:
        """The first wanted items, by group, slide and key. An entry's value is the id of its slide."""

    @cached_property
    def _all_counts(self) -> list[WorkCount]:
        return list(self._tally())

    @cached_property
    def _sizes(self) -> dict[str, dict[int, int]]:
        """By class or answer and slide id, how many items pass the filter."""
        wanted = self.wanted
        author = None if wanted.author is None else str(wanted.author)
        in_lab = set(self.slides.filter(case__lab=wanted.lab).values_list("pk", flat=True)) if wanted.lab else None
        sizes = defaultdict[str, dict[int, int]](lambda: defaultdict(int))
        for slide_id, name, approval, by_author in self._all_counts:
            is_of_kind = wanted.name in ("", name) and wanted.approval in ("", approval)
            if is_of_kind and (in_lab is None or slide_id in in_lab):
                size = sum(by_author.values()) if author is None else by_author.get(author, 0)
                if size:
                    sizes[name][slide_id] += size
        return sizes

    def _author_and_state(self, author_field: str) -> Q:
        """The filter's author and state, as a condition on revisions or labels."""
        condition = IN_STATE[Approval(self.wanted.approval)] if self.wanted.approval else Q()
        if self.wanted.author is not None:
            condition &= Q((author_field, self.wanted.author or None))
        return condition

    def names(self) -> list[str]:
        """The labels that can be given, and then any other that occurs."""
        usual = [choice.name for choice in self.choices()]
        occurring = {name for _, name, _, _ in self._all_counts}
        return list(dict.fromkeys([*usual, *sorted(occurring)]))

    def authors(self) -> list[tuple[int, str]]:
        """The id and name of each who has work here."""
        keys = set[str]().union(*(by_author for _, _, _, by_author in self._all_counts))
        author_ids = set(map(int, keys))
        people = sorted(User.objects.filter(pk__in=author_ids), key=str)
        authors = [(person.pk, str(person)) for person in people]
        return [*authors, (NO_AUTHOR, "Imported")] if NO_AUTHOR in author_ids else authors

    def labs(self) -> list[str]:
        return sorted(self.slides.exclude(case__lab="").order_by().values_list("case__lab", flat=True).distinct())

    def counts(self) -> Counter[LabelAndGuess]:
        return Counter({(name, ""): sum(by_slide.values()) for name, by_slide in self._sizes.items()})

    def part(self, show: str, order: str, after: str = "0", limit: int = PART_SIZE) -> dict[str, Any]:
        return super().part(Show.ALL, Order.LABEL, after, limit)

    def entries(self, layout: GalleryLayout, after: Cursor, limit: int) -> list[GalleryEntry]:
        """Only as many slides are read as the tally says are needed."""
        stretches = []
        expected = 0
        for group, name in list(enumerate(layout.group_names))[after.group :]:
            sizes = self._sizes.get(name, {})
            start = after if group == after.group else Cursor(group)
            if start.key and start.value in sizes:
                stretches.append(Stretch(group, name, [int(start.value)], start.key))
            slide_ids = []
            for slide_id in sorted(sizes):
                if slide_id > start.value and expected < limit:
                    slide_ids.append(slide_id)
                    expected += sizes[slide_id]
            if slide_ids:
                stretches.append(Stretch(group, name, slide_ids))
        return self._entries_in(stretches, limit) if stretches else []
