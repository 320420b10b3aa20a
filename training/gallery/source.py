"""What the gallery needs of the things that it shows, whether objects or whole images."""

import math
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from uuid import UUID

from django.db import models, transaction

from annotations.labels.models import Label
from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.projects.access import lock, visible
from coverslip.projects.models import Project
from coverslip.slides.crops import Frame
from coverslip.slides.exposure import note_exposure
from coverslip.slides.models import DISPUTED, Slide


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


PART = 2000
NO_GUESS = 2.0  # as a sureness, it comes after all that the model is sure of


class Place(NamedTuple):
    """Where a thing lies in the order: its group's number, what it is sorted by there, and its key.

    Unlike a page number, it stays right while the things before it are labelled and leave the list.
    """

    group: int
    value: float = -math.inf
    key: str = ""

    @classmethod
    def of(cls, text: str) -> "Place":
        group, *rest = text.split("_")
        return cls(int(group), float(rest[0]), rest[1]) if rest else cls(int(group))

    def __str__(self) -> str:
        return f"{self.group}_{self.value!r}_{self.key}" if self.key else str(self.group)


class Entry(NamedTuple):
    """`guessed` is its slide's id, if it has an answer of the model."""

    group: int
    value: float
    key: str
    guessed: int | None


@dataclass(frozen=True)
class View:
    """What she has chosen to see. A `label` or `guess` is empty where there is none."""

    show: str
    order: str
    names: list[str]
    """Of all groups that there can be, in their order."""

    def group_of(self, label: str, guess: str) -> int | None:
        """None if such a thing is not shown."""
        if not SHOWN[Show(self.show)](label, guess):
            return None
        return self.names.index(
            "" if self.order == Order.UNSURE else label if self.order == Order.LABEL else guess or label
        )

    def value_of(self, guess: str, sureness: float) -> float:
        return (sureness if guess else NO_GUESS) if self.order == Order.UNSURE else -sureness


@dataclass(frozen=True)
class Choice:
    name: str
    key: str
    colour: str = ""


@dataclass
class Item:
    key: str
    slide: Slide
    picture: str
    link: str
    label: str
    guess: str = ""
    sureness: float | None = None
    frame: Frame | None = None
    geometry: Any = None
    mine: str = ""
    others: list[str] = field(default_factory=list)

    def hear(self, labels: Iterable[Label], user: User) -> None:
        for each in labels:
            answer = each.shape_class.name if each.shape_class else each.answer
            if each.author_id == user.pk:
                self.mine = answer
            else:
                self.others.append(f"{each.author or 'Imported'}: {answer}")


SHOWN: dict[Show, Callable[[str, str], object]] = {
    Show.OPEN: lambda label, guess: not label,
    Show.LABELLED: lambda label, guess: label,
    Show.DIFFERING: lambda label, guess: guess and label not in ("", DISPUTED, guess),
    Show.DISPUTED: lambda label, guess: label == DISPUTED,
    Show.ALL: lambda label, guess: True,
}


class GallerySource(ABC):
    noun: str

    def __init__(self, project: Project, user: User) -> None:
        self.project, self.user = project, user
        self.slides = visible(user, Slide).filter(project=project)

    @abstractmethod
    def choices(self) -> list[Choice]: ...

    @abstractmethod
    def tally(self) -> Counter[tuple[str, str]]:
        """How many things have each label and guess."""

    @abstractmethod
    def entries(self, view: View, after: Place, limit: int) -> list[Entry]:
        """In their order. `tally` is called first."""

    @abstractmethod
    def items(self, keys: Sequence[str]) -> list[Item]:
        """Of those that still exist."""

    @abstractmethod
    def _label(self, key: str, answer: str, request_id: UUID | None) -> bool:
        """False if the thing is gone."""

    def part(self, show: str, order: str, after: str = "0", limit: int = PART) -> dict[str, Any]:
        """Every group with its size, the keys of the next `limit` things, and where to go on."""
        tally = self.tally()
        usual = [*(choice.name for choice in self.choices()), DISPUTED, ""]
        view = View(show, order, list(dict.fromkeys([*usual, *sorted(name for pair in tally for name in pair)])))
        sizes, keys = Counter[int](), defaultdict(list)
        for pair, count in tally.items():
            if (group := view.group_of(*pair)) is not None:
                sizes[group] += count
        entries = self.entries(view, Place.of(after), limit + 1)
        note_exposure(self.user, (each.guessed for each in entries[:limit] if each.guessed))
        for each in entries[:limit]:
            keys[each.group].append(each.key)
        groups = [
            {"name": name, "count": max(sizes[at], len(keys[at])), "start": str(Place(at)), "keys": keys[at]}
            for at, name in enumerate(view.names)
            if sizes[at] or keys[at]
        ]
        return {"groups": groups, "next": str(Place(*entries[limit - 1][:3])) if len(entries) > limit else None}

    def label(self, *, keys: Sequence[str], answer: str, request_id: UUID | None = None) -> list[str]:
        """Her opinion on each; an empty one withdraws it. Returns the keys of those that are gone."""
        if answer and answer not in (names := [choice.name for choice in self.choices()]):
            raise CoverslipError(f"The label '{answer}' is not one of: {', '.join(names)}.")
        with transaction.atomic():
            lock(self.project)
            # Each label gets an id of its own, which sorts by time as the request's does.
            ids = [request_id and UUID(int=request_id.int ^ index) for index in range(len(keys))]
            return [key for key, own in zip(keys, ids, strict=True) if not self._label(key, answer, own)]


def ids_in(keys: Sequence[str], kind: str) -> list[Any]:
    return [key.removeprefix(f"{kind}-") for key in keys if key.startswith(f"{kind}-")]
