"""The labels that the gallery offers, what it shows of an item, and what becomes of a label."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from annotations.labels.models import Label
from annotations.shapes.models import Approval
from coverslip.accounts.models import User
from coverslip.projects.classes import CLASS_KEYS
from coverslip.projects.models import Project, ShapeClass
from coverslip.slides.crops import CropSquare
from coverslip.slides.models import Slide
from training.gallery.pictures import thumbnail_url


@dataclass(frozen=True)
class LabelChoice:
    """A label that can be given, with its key on the keyboard."""

    name: str
    key: str
    colour: str = ""
    class_id: int | None = None
    provisional: bool = False


def class_choices(classes: Iterable[ShapeClass]) -> list[LabelChoice]:
    ordered = sorted(classes, key=lambda shape_class: (shape_class.provisional, shape_class.pk))
    return [LabelChoice(row.name, row.key, row.colour, row.pk, row.provisional) for row in ordered]


def answer_choices(project: Project) -> list[LabelChoice]:
    choices = []
    for index, name in enumerate(project.answers):
        key = CLASS_KEYS[index] if index < len(CLASS_KEYS) else ""
        choices.append(LabelChoice(name, key))
    return choices


def describe_opinion(label: Label) -> str:
    doubt = "" if label.approved else " (not approved)"
    return f"{label.author or 'Imported'}: {label.current_name}{doubt}"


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
    author: str = ""
    approval: str = Approval.APPROVED
    remark: str = ""
    version: int | None = None
    label_id: int | None = None

    @classmethod
    def of_slide(cls, slide: Slide) -> "GalleryItem":
        return cls(f"slide-{slide.pk}", slide, thumbnail_url(slide), f"/slides/{slide.pk}/", slide.label)

    def add_labels(self, labels: Iterable[Label], user: User) -> None:
        """Put the user's own answer in `mine`, and everybody else's in `others`."""
        for label in labels:
            if label.author_id == user.pk:
                self.mine = label.current_name
            else:
                self.others.append(describe_opinion(label))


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
    refused: dict[str, str]
    """By key, why not."""
    items: list[GalleryItem]
