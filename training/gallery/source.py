"""`GallerySource`, the base of what fills the gallery with objects or with whole images, and its records."""

import math
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from uuid import UUID

from django.db import models, transaction

from annotations.labels.models import Label
from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.projects.access import lock_project, visible
from coverslip.projects.models import Project
from coverslip.slides.crops import CropSquare
from coverslip.slides.models import DISPUTED, Slide
from coverslip.slides.prediction_exposure import record_exposure


class Show(models.TextChoices):
    OPEN = "open", "Not labelled yet"
    LABELLED = "labelled"
    DIFFERING = "differing", "Model and label differ"
    DISPUTED = "disputed", "Experts are split"
    ALL = "all"


class Order(models.TextChoices):
    GUESS = "guess", "By the model's class"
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
        if self.order != Order.UNSURE:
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


@dataclass(frozen=True)
class LabelChoice:
    """A label that can be given, with its key on the keyboard."""

    name: str
    key: str
    colour: str = ""


@dataclass
class GalleryItem:
    """All that the gallery shows of one object or image."""

    key: str
    slide: Slide
    picture: str
    link: str
    label: str
    guess: str = ""
    sureness: float | None = None
    frame: CropSquare | None = None
    geometry: Any = None
    mine: str = ""
    others: list[str] = field(default_factory=list)

    def add_labels(self, labels: Iterable[Label], user: User) -> None:
        """Put the user's own answer in `mine`, and everybody else's in `others`."""
        for label in labels:
            answer = label.shape_class.name if label.shape_class else label.answer
            if label.author_id == user.pk:
                self.mine = answer
            else:
                self.others.append(f"{label.author or 'Imported'}: {answer}")


class GallerySource(ABC):
    """Lists, describes and labels the gallery's items of one project, for one user."""

    noun: str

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
    def items(self, keys: Sequence[str]) -> list[GalleryItem]:
        """The items with these keys, as far as they still exist."""

    @abstractmethod
    def _label_item(self, key: str, answer: str, request_id: UUID | None) -> bool:
        """Store the user's label of one item. Returns False if the item is gone."""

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

    def label(self, *, keys: Sequence[str], answer: str, request_id: UUID | None = None) -> list[str]:
        """Store the user's label of these items; an empty one withdraws it. Returns the keys of those that are gone."""
        if answer:
            names = [choice.name for choice in self.choices()]
            if answer not in names:
                raise CoverslipError(f"The label '{answer}' is not one of: {', '.join(names)}.")
        gone = []
        with transaction.atomic():
            lock_project(self.project)
            for index, key in enumerate(keys):
                # Each label gets an id of its own, which sorts by time as the request's does.
                label_request_id = UUID(int=request_id.int ^ index) if request_id else None
                if not self._label_item(key, answer, label_request_id):
                    gone.append(key)
        return gone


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
    """The ids in the keys of one kind: `slide`, `shape`, or `sighting` for a `GalleryObject`."""
    prefix = f"{kind}-"
    return [key.removeprefix(prefix) for key in keys if key.startswith(prefix)]
