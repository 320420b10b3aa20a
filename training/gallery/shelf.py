"""What the gallery needs of the things that it shows, whether objects or whole images."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from uuid import UUID

from django.db import models, transaction

from annotations.models import Label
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


class Entry(NamedTuple):
    """`label` and `guess` are empty where there is none."""

    key: str
    slide_id: int
    label: str
    guess: str
    sureness: float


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


SHOWN = {
    Show.OPEN: lambda each: not each.label,
    Show.LABELLED: lambda each: each.label,
    Show.DIFFERING: lambda each: each.guess and each.label not in ("", DISPUTED, each.guess),
    Show.DISPUTED: lambda each: each.label == DISPUTED,
    Show.ALL: lambda each: True,
}


class Shelf(ABC):
    noun: str

    def __init__(self, project: Project, user: User) -> None:
        self.project, self.user = project, user
        self.slides = visible(user, Slide).filter(project=project)

    @abstractmethod
    def choices(self) -> list[Choice]: ...

    @abstractmethod
    def entries(self) -> list[Entry]: ...

    @abstractmethod
    def items(self, keys: Sequence[str]) -> list[Item]:
        """Of those that still exist."""

    @abstractmethod
    def _label(self, key: str, answer: str, request_id: UUID | None) -> bool:
        """False if the thing is gone."""

    def groups(self, show: str, order: str) -> list[dict[str, Any]]:
        entries = list(filter(SHOWN[Show(show)], self.entries()))
        note_exposure(self.user, (each.slide_id for each in entries if each.guess))
        if order == Order.UNSURE:
            entries.sort(key=lambda each: each.sureness if each.guess else 2)
            return [{"name": "", "keys": [each.key for each in entries]}] if entries else []
        groups = defaultdict(list)
        for each in sorted(entries, key=lambda each: -each.sureness):
            groups[each.label if order == Order.LABEL else each.guess or each.label].append(each.key)
        names = dict.fromkeys([*(choice.name for choice in self.choices()), *groups])
        return [{"name": name, "keys": groups[name]} for name in names if name in groups]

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
