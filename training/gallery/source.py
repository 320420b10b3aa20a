"""`GallerySource`, the base of what fills the gallery with objects or with whole images, and its records."""

import math
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from uuid import UUID

from django.db import models, transaction

from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.projects.access import lock_project, visible
from coverslip.projects.models import Project
from coverslip.slides.models import DISPUTED, Slide
from coverslip.slides.prediction_exposure import record_exposure
from training.gallery.records import GalleryItem, LabelChoice, LabelResult, Outcome


class Content(models.TextChoices):
    """What the gallery is filled with."""

    LABELLING = "labelling", "To label"
    SHAPES = "shapes", "All shapes"
    LABELS = "labels", "All slide labels"


class Show(models.TextChoices):
    OPEN = "open", "Not labelled yet"
    LABELLED = "labelled"
    DIFFERING = "differing", "Model and label differ"
    DISPUTED = "disputed", "Experts are split"
    ALL = "all"


class Order(models.TextChoices):
    GUESS = "guess", "By the model's class"
    DOUBT = "doubt", "By the model's class, least sure first"
    UNSURE = "unsure", "Least sure first"
    LABEL = "label", "By label"


PART_SIZE = 2000
NO_GUESS = 2.0  # the confidence of an item without a guess, so that it sorts after all that have one

LabelAndGuess = tuple[str, str]
"""What people and the model take an item for. Either is empty where there is none."""


class Cursor(NamedTuple):
    """A position in the gallery's order: a group's number, the sort value within the group, and an item's key.

    Unlike a page number, it stays right while the items before it are labelled and leave the list.
    """

    group: int
    value: float = -math.inf
    key: str = ""

    @classmethod
    def parse(cls, text: str) -> "Cursor":
        if "_" not in text:
            return cls(int(text))
        group, value, key = text.split("_")
        return cls(int(group), float(value), key)

    def __str__(self) -> str:
        return f"{self.group}_{self.value!r}_{self.key}" if self.key else str(self.group)


class GalleryEntry(NamedTuple):
    """An item's position in the gallery's order."""

    group: int
    value: float
    key: str
    exposed_slide_id: int | None
    """Its slide, if the position gives away a guess of the model."""


@dataclass(frozen=True)
class GalleryLayout:
    """Which items the user has chosen to see, and how they are grouped and sorted."""

    show: str
    order: str
    group_names: list[str]
    """All groups that there can be, in their order."""

    @property
    def least_sure_first(self) -> bool:
        return self.order in (Order.DOUBT, Order.UNSURE)

    def group_number(self, label: str, guess: str) -> int | None:
        """The group of items with this label and guess, or None if they are not shown."""
        if not self._shows(label, guess):
            return None
        if self.order == Order.UNSURE:
            return self.group_names.index("")
        if self.order == Order.LABEL:
            return self.group_names.index(label)
        return self.group_names.index(guess or label)

    def sort_value(self, guess: str, sureness: float) -> float:
        if not self.least_sure_first:
            return -sureness
        return sureness if guess else NO_GUESS

    def _shows(self, label: str, guess: str) -> bool:
        match Show(self.show):
            case Show.OPEN:
                return not label
            case Show.LABELLED:
                return bool(label)
            case Show.DIFFERING:
                return bool(guess) and label not in ("", DISPUTED, guess)
            case Show.DISPUTED:
                return label == DISPUTED
            case Show.ALL:
                return True


class GallerySource(ABC):
    """Lists, describes and labels the gallery's items of one project, for one user."""

    noun: str
    first_order: str = Order.GUESS
    sample_note = ""
    """A sentence, if it holds only some of what the model has found."""

    def __init__(self, project: Project, user: User) -> None:
        self.project = project
        self.user = user
        self.slides = visible(user, Slide).filter(project=project)

    @abstractmethod
    def choices(self) -> list[LabelChoice]:
        """The labels that can be given."""

    @abstractmethod
    def counts(self) -> Counter[LabelAndGuess]:
        """How many items have each pair of label and guess."""

    @abstractmethod
    def entries(self, layout: GalleryLayout, after: Cursor, limit: int) -> list[GalleryEntry]:
        """The next `limit` entries after the cursor, in order."""

    @abstractmethod
    def _describe(self, keys: Sequence[str]) -> list[GalleryItem]:
        """The items with these keys, as far as they still exist."""

    @abstractmethod
    def _label_item(self, key: str, answer: str, request_id: UUID | None, replaces: str | None) -> Outcome:
        """Store the user's label of one item. A `CoverslipError` refuses only this item."""

    def items(self, keys: Sequence[str]) -> list[GalleryItem]:
        """The items with these keys, for showing them with the model's guesses."""
        items = self._describe(keys)
        record_exposure(self.user, (item.slide.pk for item in items if item.guess))
        return items

    def part(self, show: str, order: str, after: str = "0", limit: int = PART_SIZE) -> dict[str, Any]:
        """Every group with its size, the keys of the next `limit` items, and the cursor at which to go on."""
        counts = self.counts()
        layout = GalleryLayout(show, order, self._group_names(counts))
        entries = self.entries(layout, Cursor.parse(after), limit + 1)
        shown = entries[:limit]
        record_exposure(self.user, (entry.exposed_slide_id for entry in shown if entry.exposed_slide_id))
        next_cursor = None
        if len(entries) > limit:
            last = shown[-1]
            next_cursor = str(Cursor(last.group, last.value, last.key))
        return {"groups": _describe_groups(layout, counts, shown), "next": next_cursor}

    def _group_names(self, counts: Counter[LabelAndGuess]) -> list[str]:
        """The labels that can be given, disputed and none, and then any other label or guess that occurs."""
        usual = [choice.name for choice in self.choices()]
        occurring = set[str]().union(*counts)
        return list(dict.fromkeys([*usual, DISPUTED, "", *sorted(occurring)]))

    def label(
        self,
        *,
        keys: Sequence[str],
        answer: str,
        class_id: int | None = None,
        request_id: UUID | None = None,
        replaces: Mapping[str, str] | None = None,
    ) -> LabelResult:
        """Store the user's label of these items; an empty one withdraws it.

        `replaces` has, by key, the label of hers that she saw.
        """
        keys_by_outcome = defaultdict(list)
        refused = {}
        with transaction.atomic():
            lock_project(self.project)
            answer = self._checked_answer(answer, class_id)
            for index, key in enumerate(keys):
                # Each label gets an id of its own, which sorts by time as the request's does.
                label_request_id = UUID(int=request_id.int ^ index) if request_id else None
                seen = replaces.get(key) if replaces else None
                try:
                    with transaction.atomic():
                        outcome = self._label_item(key, answer, label_request_id, seen)
                except CoverslipError as error:
                    refused[key] = str(error)
                else:
                    keys_by_outcome[outcome].append(key)
        gone = keys_by_outcome[Outcome.GONE]
        return LabelResult(gone, keys_by_outcome[Outcome.SUPERSEDED], refused, self._describe(keys))

    def _checked_answer(self, answer: str, class_id: int | None) -> str:
        """The answer's name today. A class goes by its id, as it may have been renamed while the label waited."""
        choices = self.choices()
        for choice in choices:
            is_meant = choice.class_id == class_id if class_id else choice.name == answer
            if is_meant:
                return choice.name
        if answer or class_id:
            names = ", ".join(choice.name for choice in choices)
            raise CoverslipError(f"The label '{answer}' is not one of: {names}.")
        return ""


def _describe_groups(
    layout: GalleryLayout, counts: Counter[LabelAndGuess], entries: list[GalleryEntry]
) -> list[dict[str, Any]]:
    """The groups that are not empty, each with its whole size and the keys that it has among these entries."""
    sizes = Counter[int]()
    for (label, guess), count in counts.items():
        number = layout.group_number(label, guess)
        if number is not None:
            sizes[number] += count
    keys = defaultdict(list)
    for entry in entries:
        keys[entry.group].append(entry.key)
    groups = []
    for number, name in enumerate(layout.group_names):
        size = max(sizes[number], len(keys[number]))
        if size:
            groups.append({"name": name, "count": size, "start": str(Cursor(number)), "keys": keys[number]})
    return groups


def ids_from_keys(keys: Iterable[str], kind: str) -> list[Any]:
    """The ids in the keys of one kind: `slide`, `shape`, `label`, or `sighting` for a `GalleryObject`."""
    prefix = f"{kind}-"
    return [key.removeprefix(prefix) for key in keys if key.startswith(prefix)]
