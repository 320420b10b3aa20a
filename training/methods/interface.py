"""The contract between rounds and methods.

The web process calls `problems` and `plan`, so a method imports its heavy libraries inside `fit` and `load`.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from coverslip.imaging.coordinates import Window
from coverslip.stats.estimates import Estimate
from training.methods.data import Dataset, Example, SlideImage

PRESETS = ("quick", "standard", "paper")
THRESHOLD = 0.5  # a pixel of a map belongs to a finding above this probability


@dataclass(frozen=True)
class Problem:
    """Why a round cannot work, and what to do. Pages turn `remedy` (draw, review, scale, label) into a button."""

    message: str
    remedy: str = ""
    slide_id: int | None = None


@dataclass(frozen=True)
class Request:
    """`earlier` is the plan of a version with the same targets, which the part may choose to continue from."""

    preset: str = "standard"
    seed: int = 0
    minutes: float | None = None
    earlier: "Plan | None" = None


@dataclass(frozen=True)
class Plan:
    """What a part will do. `settings` is the part's own JSON; `mpp` is the scale it works at, if it has one.

    If it `continues` the request's earlier plan, `fit` finds that version's files in `Dataset.earlier`.
    """

    summary: str
    seconds: float
    mpp: float | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    continues: bool = False


class Reporter(Protocol):
    def __call__(self, fraction: float, message: str = "", curves: Mapping[str, float] | None = None) -> None:
        """Report progress and, optionally, a point on each named curve. Raises when the work has to stop."""


@dataclass(frozen=True)
class Found:
    """An object in level-0 pixels. A faint one is below the threshold: worth a look, but not counted."""

    name: str
    geometry: BaseGeometry
    score: float
    faint: bool = False


@dataclass(frozen=True)
class Output:
    """Any of: a probability map (target, y, x) on the window's grid, findings, class scores, and uncertainty."""

    map: NDArray[np.float32] | None = None
    findings: Sequence[Found] = ()
    scores: Mapping[str, float] = field(default_factory=dict)
    uncertainty: float | None = None


class Predictor:
    """A trained part. A part that finds things overrides `predict`; one that names them overrides `classify`."""

    region_px: int | None = None
    """Slides are cut into squares of this size, a multiple of 512, and glass is skipped. None: one window for all."""
    threads = 1
    """How many regions it may be given at once, so that one is read while another is computed."""

    def scale(self, slide: SlideImage) -> float:
        """Level-0 pixels to each pixel of the windows that `predict` is given."""
        return 1.0

    def predict(self, slide: SlideImage, region: Window) -> Output:
        return Output()

    def classify(self, slide: SlideImage, objects: Sequence[Found]) -> Sequence[Found]:
        return objects


@dataclass(frozen=True)
class Metric:
    """`sentence` says the figure in plain words. A gate metric has each case's `counts`, for `Part.gate_value`."""

    key: str
    title: str
    value: Estimate
    sentence: str = ""
    counts: Mapping[str, Sequence[float]] = field(default_factory=dict)


@dataclass(frozen=True)
class Table:
    title: str
    note: str
    header: list[str]
    rows: list[list[str]]


@dataclass(frozen=True)
class Mistake:
    """A place where the model was wrong. `picture` is a file in the folder given to `evaluate`."""

    slide_id: int
    caption: str
    picture: str
    x: float
    y: float


@dataclass(frozen=True)
class Evaluation:
    metrics: list[Metric]
    tables: list[Table] = field(default_factory=list)
    mistakes: list[Mistake] = field(default_factory=list)


class Part(ABC):
    name: ClassVar[str]
    needs: ClassVar[frozenset[str]]
    """The labels it learns from: shape kinds, and `label` for slide labels."""
    gate_metric: ClassVar[str]
    """The key, among the metrics of `evaluate`, that decides promotion. Higher is better."""
    starting_threshold: ClassVar[float] = 0.5
    """The score from which a slide is positive, until labelled slides give a better one."""

    def has_labels(self, example: Example) -> bool:
        return ("label" in self.needs and bool(example.label)) or any(kind in self.needs for kind, _ in example.tally)

    def gate_value(self, counts: NDArray[np.float64]) -> float | None:
        """The gate metric of some cases, a row of counts each. By default these are a numerator and a denominator."""
        numerator, denominator = counts.sum(axis=0)
        return float(numerator / denominator) if denominator else None

    @abstractmethod
    def problems(self, data: Dataset) -> list[Problem]: ...

    @abstractmethod
    def plan(self, data: Dataset, request: Request) -> Plan: ...

    @abstractmethod
    def fit(self, data: Dataset, plan: Plan, folder: Path, report: Reporter) -> None:
        """Train and store the result in `folder`. After an interruption it is called again with the same folder."""

    @abstractmethod
    def load(self, plan: Plan, folder: Path) -> Predictor: ...

    @abstractmethod
    def evaluate(self, predictor: Predictor, data: Dataset, pictures: Path | None, report: Reporter) -> Evaluation:
        """Score a predictor on `data.validation`."""


@dataclass(frozen=True)
class Method:
    """Parts run in order: the first looks at the slide, and later ones classify what it found."""

    title: str
    parts: tuple[Part, ...]
    libraries: tuple[str, ...] = ()
