"""The model card: what a version is, what it learnt from, and how it calls a slide."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from coverslip.records import from_json, to_json
from coverslip.stats.estimates import Estimate
from coverslip.storage.files import read_json, write_json
from training.methods.calls.rule import CallRule
from training.methods.interface import THRESHOLD, Method, Part, Plan
from training.methods.model_input import ModelInput
from training.methods.registry import get_method

CARD_FILE = "card.json"
CARD_FORMAT = 2


@dataclass(frozen=True)
class ClassRecord:
    """A class of shapes as it was when a round began."""

    id: int
    name: str
    is_target: bool
    provisional: bool
    group: str
    is_learnt: bool = False

    @property
    def is_further(self) -> bool:
        """Whether the model is to find it although it is no target."""
        return self.is_learnt and not self.is_target


@dataclass(frozen=True)
class OriginMetric:
    """A metric of an imported model, as measured in the project that exported it."""

    title: str
    value: Estimate
    key: str = ""
    sentence: str = ""


@dataclass(frozen=True)
class ModelOrigin:
    """The project and version that a model file was exported from, and how it scored there."""

    project: str
    number: int
    metrics: list[OriginMetric]
    date: str = ""


@dataclass(frozen=True)
class ErasedFile:
    """A keyed hash of an erased file that a model saw, and the split that the file was in."""

    key: str
    fingerprint: str
    split: str


@dataclass(frozen=True, kw_only=True)
class Card:
    """It is stored on the version's row, and as `card.json` beside its weights."""

    format: int
    method: str
    preset: str = ""
    seed: int = 0
    plans: dict[str, Plan]
    """By the name of each part that it has."""
    classes: list[ClassRecord]
    targets: list[str]
    answers: list[str] = field(default_factory=list)
    maps: list[str]
    """The classes that it makes a probability map of."""
    finds_like: list[int]
    """The numbers of earlier versions with the same first part, whose scans it can reuse."""
    mpp: float | None
    colour: str = ""
    model_input: ModelInput = field(default_factory=ModelInput)
    pixel_threshold: float = THRESHOLD
    field_px: int | None = None
    """A slide's score is that of its densest field of this size, or else of all its tissue."""
    call_rule: CallRule
    libraries: dict[str, str]
    synthetic: bool = False
    erased: list[str] = field(default_factory=list)
    """A sentence for each case that it saw and that has been erased since. No round goes on from such a version."""
    erased_files: list[ErasedFile] = field(default_factory=list)
    continues: int | None = None
    stains: list[str]
    learnt_from: list[str]
    """References to cases, as in `tuned_on`. These and the `seen_` lists include what its ancestors saw."""
    tuned_on: list[str]
    seen_cases: list[int]
    seen_slides: list[int]
    seen_files: list[str] = field(default_factory=list)
    """Hashes of the slides that it saw in another project."""
    origin: ModelOrigin | None = None

    @property
    def parts(self) -> list[Part]:
        return [part for part in get_method(self.method).parts if part.name in self.plans]

    @property
    def learnt(self) -> list[str]:
        """The names of its targets, and of the further classes that it finds."""
        taught = set(self.maps) - set(self.call_rule.untaught_classes)
        return [record.name for record in self.classes if record.is_target or record.name in taught]

    @property
    def needs_target(self) -> bool:
        """False if it finds all its classes alike, whichever of them count towards positive."""
        return get_method(self.method).needs_target

    @property
    def regions(self) -> list[str]:
        """The classes whose findings are stretches of tissue, and not objects."""
        return list(self.plans[self.parts[0].name].regions) if self.plans else []

    @property
    def map_only(self) -> list[str]:
        """The regions that are no targets. They are shown by their map alone, and never one finding at a time."""
        return [name for name in self.regions if name not in self.targets]

    @property
    def finds_marks(self) -> bool:
        """Whether it learns to find objects from points, so that a point on one settles its finding."""
        return not self.regions and any("point" in part.needs for part in self.parts[:1])

    @property
    def trained_method(self) -> Method:
        """Its method without the parts that were skipped for want of labels."""
        return replace(get_method(self.method), parts=tuple(self.parts))


def read_card(folder: Path) -> Card:
    return from_json(read_json(folder / CARD_FILE), Card)


def write_card(folder: Path, card: Card) -> None:
    write_json(folder / CARD_FILE, to_json(card))
