"""What a stored evaluation holds besides its snapshot and its `Evaluation`."""

from dataclasses import dataclass, field
from enum import StrEnum

from coverslip.references import case_reference, slide_reference
from training.methods.results import Metric


class Reason(StrEnum):
    """Why a slide, its label or some of its shapes are left out. `REASONS` has the words."""

    LEARNT = "learnt"
    TUNED = "tuned"
    SEEN_FILE = "seen-file"
    NO_TRUTH = "no-truth"
    ASSISTED_LABEL = "assisted-label"
    DISPUTED_LABEL = "disputed-label"
    CONTRADICTED_LABEL = "contradicted-label"
    SUGGESTED_SHAPES = "suggested-shapes"
    INCOMPLETE_VIEWS = "incomplete-views"
    UNSUITABLE = "unsuitable"
    UNDECIDED_CASE = "undecided-case"


REASONS = {
    Reason.LEARNT: "The version, or one that it continues from, learnt from the case.",
    Reason.TUNED: "The version, or one that it continues from, was tuned on the case.",
    Reason.SEEN_FILE: "The version saw a file of the case in another project, or before an erasure.",
    Reason.NO_TRUTH: "The slide has nothing to score against.",
    Reason.ASSISTED_LABEL: "The label was given with a prediction in view.",
    Reason.DISPUTED_LABEL: "People are evenly split about the label.",
    Reason.CONTRADICTED_LABEL: "The label is negative, but a target is marked on the slide.",
    Reason.SUGGESTED_SHAPES: "The shapes came from a model, or got their class with a prediction in view.",
    Reason.INCOMPLETE_VIEWS: "The fully annotated views hold such shapes, and are incomplete without them.",
    Reason.UNSUITABLE: "The version cannot work on the slide, so its shapes are not scored.",
    Reason.UNDECIDED_CASE: "The labels of its slides do not decide the case, so it has no figure by case.",
}
WHOLE_SLIDE_REASONS = frozenset({Reason.LEARNT, Reason.TUNED, Reason.SEEN_FILE, Reason.NO_TRUTH})
"""Such a slide is not in the snapshot. For any other reason, only the part that is named is left out."""


@dataclass(frozen=True)
class LeftOut:
    """A slide of the split, or a part of its truth, that does not count. `shapes` is how many shapes that concerns."""

    slide_id: int
    case_id: int
    reason: Reason
    shapes: int = 0

    @property
    def slide(self) -> str:
        return slide_reference(self.slide_id)

    @property
    def case(self) -> str:
        return case_reference(self.case_id)


@dataclass(frozen=True)
class SlideCall:
    """A slide's label, and the call that the product makes. `case_truth` is empty if its case's is not decided."""

    slide_id: int
    case_id: int
    truth: str
    case_truth: str
    call: str
    score: float | None = None
    class_scores: dict[str, float] = field(default_factory=dict)
    reason: str = ""

    @property
    def slide(self) -> str:
        return slide_reference(self.slide_id)

    @property
    def case(self) -> str:
        return case_reference(self.case_id)


@dataclass(frozen=True)
class Subgroup:
    """The slides that have one value, or one band of values. Its metrics have the keys of the whole evaluation's."""

    name: str
    slide_ids: list[int]
    cases: int
    metrics: list[Metric] = field(default_factory=list)


@dataclass(frozen=True)
class Breakdown:
    """The figures by laboratory, scanner, stain or a column. Without subgroups, `note` says why there are none.

    `key` is `lab`, `scanner` or `stain`, or `column:` and the key of the column's title.
    """

    key: str
    title: str
    subgroups: list[Subgroup]
    note: str = ""
