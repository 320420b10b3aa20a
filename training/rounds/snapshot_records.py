"""The records of a snapshot. `training.rounds.snapshots` takes one, and turns it into a data set."""

from dataclasses import dataclass, field

from coverslip.references import case_reference
from training.methods.inference.card import ClassRecord
from training.methods.model_input import ModelInput


@dataclass(frozen=True)
class SnapshotSlide:
    """A slide as it was when the snapshot was taken."""

    id: int
    case_id: int
    lab: str
    scanner: str
    split: str
    label: str
    mpp: float | None
    stain: str
    cell_px: float | None
    revisions: list[int]
    """The ids of the current revisions of its shapes."""
    tally: list[tuple[str, int | None, int]]
    """Kind, class id and number of its shapes."""

    @property
    def case(self) -> str:
        return case_reference(self.case_id)


@dataclass(frozen=True)
class SlideQuestion:
    """The labels that the project gives to slides, and its aims for screening."""

    answers: list[str]
    sensitivity: float
    incidence: float


@dataclass(frozen=True)
class Snapshot:
    """What a round or a cross-validation learns from, as it was when that began."""

    classes: list[ClassRecord]
    slides: list[SnapshotSlide]
    asked: SlideQuestion
    model_input: ModelInput = field(default_factory=ModelInput)

    @property
    def target_ids(self) -> list[int]:
        return [shape_class.id for shape_class in self.classes if shape_class.is_target]

    def slides_in(self, split: str) -> list[SnapshotSlide]:
        return [entry for entry in self.slides if entry.split == split]
