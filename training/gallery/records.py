"""The labels that the gallery offers, what it shows of an item, and what becomes of a label."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from annotations.labels.models import Label
from coverslip.accounts.models import User
from coverslip.slides.crops import CropSquare
from coverslip.slides.models import Slide


@dataclass(frozen=True)
class LabelChoice:
    """A label that can be given, with its key on the keyboard."""

    name: str
    key: str
    colour: str = ""
    class_id: int | None = None
    provisional: bool = False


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
    provisional: str = ""
    mine: str = ""
    others: list[str] = field(default_factory=list)

    def add_labels(self, labels: Iterable[Label], user: User) -> None:
        """Put the user's own answer in `mine`, and everybody else's in `others`."""
        for label in labels:
            if label.author_id == user.pk:
                self.mine = label.current_name
            else:
                self.others.append(f"{label.author or 'Imported'}: {label.current_name}")


class Outcome(Enum):
    STORED = auto()
    SUPERSEDED = auto()
    """A label of the user's that is newer, or that she did not see, stays."""
    GONE = auto()


@dataclass(frozen=True)
class LabelResult:
    """The keys that got no label, and the labels that all items have now."""

    gone: list[str]
    superseded: list[str]
    items: list[GalleryItem]
