"""The counter's presets, and the plan that a round makes from them."""

import statistics
from collections.abc import Mapping

from coverslip.wording import counted
from training.methods.data import Dataset, Example
from training.methods.focal_stack.published import TYPE_VALUES
from training.methods.interface import Option, Plan, Request
from training.methods.truth import counts_as_negative

# The kinds of model, as `Plan.settings` stores them.
SUGGESTIONS = "suggestions"
FORESTS = "forests"
TWO_STAGES = "two-stages"
BY_PLANE = "plane-by-plane"

DESCRIPTIONS = {
    FORESTS: "It learns their sizes, how to split touching cells, and what to leave out.",
    TWO_STAGES: "The published filter, ANN-1 and ANN-2, with the pixel limits scaled to their size.",
    BY_PLANE: "The published baseline: one network judges each plane alone.",
}
EFFORT = {"quick": {"trees": 40, "rows": 4000}, "standard": {"trees": 160, "rows": 20_000}}
"""The size of the forests and of their training set, by preset."""
BASE_SECONDS = {"quick": 2, "standard": 15, "paper": 5}
SECONDS_PER_MEGAPIXEL = 0.3
MAX_MEGAPIXELS_PER_SLIDE = 100
BASELINE = Option(
    "baseline",
    "Baseline",
    "The simpler method that the paper compares itself with, in place of the preset's.",
    {BY_PLANE: "One network judges each plane, and any plane can say fungus"},
)
ONLY_TARGETS_CAVEAT = (
    "Only targets are marked, so it cannot learn what an impurity looks like, and will count any of their size "
    "and contrast. Reject some findings, or mark a field as fully annotated once all its targets are marked "
    "(import-annotations --complete)."
)
ONLY_YEASTS_CAVEAT = (
    "The published filter passes only budding yeasts and chains of two or three cells, so it may count none of these "
    "targets. The standard preset learns any compact form."
)


def count_marked_targets(data: Dataset) -> int:
    """The number of marks of a target on the training slides."""
    total = 0
    for example in data.train:
        total += sum(count for (_, name), count in example.tally.items() if name in data.targets)
    return total


def choose_kind(request: Request) -> str:
    """The kind of model to train: the baseline if it is asked for, else the preset's."""
    baseline = request.options.get(BASELINE.key)
    if baseline:
        return baseline
    return TWO_STAGES if request.preset == "paper" else FORESTS


def plan_suggestions() -> Plan:
    summary = "No labels yet: it suggests compact objects that stand out, for you to accept or reject."
    return Plan(summary, 1, settings={"kind": SUGGESTIONS})


def plan_training(data: Dataset, request: Request, kind: str, effort: Mapping[str, int]) -> Plan:
    objects = counted(count_marked_targets(data), "marked object")
    summary = f"{objects} on {counted(len(data.train), 'field')}. {DESCRIPTIONS[kind]}"
    megapixels = sum(map(_megapixels_read, data.train))
    seconds = BASE_SECONDS[request.preset] + SECONDS_PER_MEGAPIXEL * megapixels
    settings = {"kind": kind, "seed": request.seed, **effort}
    return Plan(summary, seconds, _working_mpp(data), settings, caveats=_caveats(data, kind))


def _megapixels_read(example: Example) -> float:
    return min(MAX_MEGAPIXELS_PER_SLIDE, example.image.width * example.image.height / 1e6)


def _working_mpp(data: Dataset) -> float | None:
    """The median pixel size of the training slides, or None unless every slide has one."""
    if not all(example.image.mpp for example in (*data.train, *data.validation)):
        return None
    return statistics.median_low(example.image.mpp or 0 for example in data.train)


def _caveats(data: Dataset, kind: str) -> list[str]:
    caveats = []
    if not any(_has_background(example, data) for example in data.train):
        caveats.append(ONLY_TARGETS_CAVEAT)
    if kind != FORESTS and set(data.targets).isdisjoint(TYPE_VALUES):
        caveats.append(ONLY_YEASTS_CAVEAT)
    return caveats


def _has_background(example: Example, data: Dataset) -> bool:
    return counts_as_negative(example, data.targets) or any(name not in data.targets for _, name in example.tally)
