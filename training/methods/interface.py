"""The contract between rounds and methods.

The web process calls `problems` and `plan`, so a method imports its heavy libraries inside `fit` and `load`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from coverslip.errors import CoverslipError
from coverslip.imaging.colour import RGB
from coverslip.imaging.coordinates import Window
from coverslip.stats.estimates import never_certain, over_cases
from coverslip.wording import listed
from training.methods.data import Dataset, Example, SlideImage
from training.methods.results import Evaluation, HeldOut, Metric

PRESETS = ("quick", "standard", "paper")
THRESHOLD = 0.5  # a pixel of a map belongs to a finding above this probability

AnnotationStyle = Literal["label", "mark", "outline", "paint", "count"]
"""Label whole slides, judge suggested objects, outline what is to be found, paint strokes, or mark every object."""


@dataclass(frozen=True)
class Problem:
    """Why a round cannot work, and what to do. Pages turn `remedy` (draw, review, scale, label) into a button."""

    message: str
    remedy: str = ""
    slide_id: int | None = None


def mixed_scales(data: Dataset) -> list[Problem]:
    """The problem that only some slides have a pixel size, for a part that brings all slides to one scale."""
    examples = [*data.train, *data.validation]
    unscaled = [example for example in examples if example.image.mpp is None]
    if len(unscaled) in (0, len(examples)):
        return []
    message = (
        f"The pixel size is known for some slides but not for {listed(example.name for example in unscaled)}, "
        "so they cannot be brought to one scale. Enter it for those slides."
    )
    return [Problem(message, "scale", unscaled[0].id)]


@dataclass(frozen=True)
class Option:
    """What an admin may choose for a round. `choices` has the wording of each value; without any, it takes text.

    A `prominent` one is shown openly. One `for_screening` is offered only where images can be negative.
    """

    key: str
    title: str
    note: str
    choices: Mapping[str, str] = field(default_factory=dict)
    prominent: bool = False
    for_screening: bool = False


@dataclass(frozen=True)
class Request:
    """What a part is asked to plan for.

    `earlier` is the plan of a version that the part may choose to continue from. If the part `needs_target`, that
    version has the same targets.
    `earlier_names` has today's name of each of that version's classes that still exists.
    """

    preset: str = "standard"
    seed: int = 0
    minutes: float | None = None
    earlier: "Plan | None" = None
    options: Mapping[str, str] = field(default_factory=dict)
    earlier_names: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.preset not in PRESETS:
            raise CoverslipError(f"There is no preset '{self.preset}'. Choose from: {', '.join(PRESETS)}.")


@dataclass(frozen=True)
class Plan:
    """What a part will do. `settings` is the part's own JSON; `mpp` is the scale it works at, if it has one.

    If it `continues` the request's earlier plan, `fit` finds that version's files in `Dataset.earlier`. If it
    `keeps` that plan, the part is taken over as it is and `fit` is not called. Its `pieces`, each with its seconds,
    can be trained at the same time, and a round makes a job of each.

    `regions` are the classes that it maps as stretches of tissue, which are measured by area and not counted. Its maps
    are of the targets, and then of the regions that are no targets.
    """

    summary: str
    seconds: float
    mpp: float | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    continues: bool = False
    keeps: bool = False
    caveats: Sequence[str] = ()
    pieces: Mapping[str, float] = field(default_factory=dict)
    regions: Sequence[str] = ()


class Settings:
    """A base for dataclasses that are stored as `Plan.settings`. `of` reads one, and makes tuples of its lists."""

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        arguments = dict(settings)
        for name, value in settings.items():
            if isinstance(value, list):
                arguments[name] = tuple(value)
        return cls(**arguments)


class Reporter(Protocol):
    def __call__(self, fraction: float, message: str = "", curves: Mapping[str, float] | None = None) -> None:
        """Report progress and, optionally, a point on each named curve. Raises when the work has to stop."""


@dataclass(frozen=True)
class Found:
    """An object in level-0 pixels. A faint one is below the threshold: worth a look, but not counted.

    `score` says how likely it is to be there at all and, once it has been classified, `sureness` how likely its name.
    """

    name: str
    geometry: BaseGeometry
    score: float
    faint: bool = False
    sureness: float | None = None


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
    """Slides are cut into squares of this size, a multiple of 512. None: one window for all."""
    skips_glass = True
    """False where empty glass is a result: every region is looked at, and a blank slide counts zero."""
    threads = 1
    """How many regions it may be given at once, so that one is read while another is computed."""
    colour_view = "plain"
    """A name for what `as_seen` does, under which its results are kept."""

    def scale(self, slide: SlideImage) -> float:
        """Level-0 pixels to each pixel of the windows that `predict` is given."""
        return 1.0

    def map_scale(self, slide: SlideImage) -> float:
        """The scale of the windows instead, for a predictor that reads finer pixels than it maps."""
        return self.scale(slide)

    def caveat(self, slide: SlideImage) -> str:
        """What people should know about its result on this slide, if anything."""
        return ""

    def objection(self, slide: SlideImage) -> str:
        """Why it cannot judge this slide, if it cannot."""
        return ""

    def as_seen(self, slide: SlideImage, pixels: RGB) -> RGB:
        """Pixels of the slide after any evening out of lamp and stain, so that what it ignores is not held a flaw."""
        return pixels

    def off_colour(self, slide: SlideImage) -> float:
        """How far the slide's stain is beyond what `as_seen` can make up for, from 0. A tenth is clearly so."""
        return 0.0

    def predict(self, slide: SlideImage, region: Window) -> Output:
        return Output()

    def out_of_fold_scores(self, slide_id: int) -> Mapping[str, float]:
        """For a slide that it learnt from: the class scores of a model that was not told its label."""
        return {}

    def classify(self, slide: SlideImage, objects: Sequence[Found]) -> Sequence[Found]:
        """The objects with their classes, in the same order. They may be outlines, boxes or points."""
        return objects


P = TypeVar("P", bound=Predictor)


class Part(ABC, Generic[P]):
    """A stage of a method that is trained on its own, such as a segmenter or a classifier."""

    name: ClassVar[str]
    needs: ClassVar[frozenset[str]]
    """The labels it learns from: shape kinds, and `label` for slide labels."""
    gate_metric: ClassVar[str]
    """The key, among the metrics of `evaluate`, that decides promotion. Higher is better."""
    starting_threshold: ClassVar[float] = 0.5
    """The score from which a slide is positive, until labelled slides give a better one."""
    finds: ClassVar[bool] = True
    """Whether its predictor has `predict`."""
    classifies: ClassVar[bool] = False
    """Whether its predictor has `classify`."""
    learns_further_classes: ClassVar[bool] = False
    """Whether it also finds the classes in `Dataset.further`."""
    needs_target: ClassVar[bool] = True
    """False if it finds and scores all learnt classes alike, and so also works in a project that makes no calls."""
    counts_whole_field: ClassVar[bool] = False
    """True where densities refer to the whole image and not to its tissue, as in a blood film or a wet mount."""
    annotation_style: ClassVar[AnnotationStyle | None] = None
    """What people do to teach it, unless `Method.annotation_style` can tell."""
    folds: ClassVar[int | None] = 5
    """The default number of folds in a cross-validation. None: each case is left out in turn."""
    about_slides: Mapping[str, Any] = {}
    """Its JSON files that hold names or ids of training slides, and what stands in for each in another project."""

    @property
    def scores_slides(self) -> bool:
        """Whether it judges slides as a whole, by class scores. By default, if labels are all that it needs."""
        return self.needs == {"label"}

    @property
    def highest_threshold(self) -> float:
        """The limit for a calibrated threshold. A slide that is more likely positive than not is never negative."""
        return self.starting_threshold if self.scores_slides else 1.0

    def view(self, data: Dataset) -> Dataset:
        """The labels in this part's own terms. Its maps are of the view's targets."""
        return data

    def is_tuned_on_validation(self, plan: Plan) -> bool:
        """Whether those cases choose its state, as in early stopping. Then they cannot vouch for its sensitivity."""
        return False

    def replaced_by(self, other: "Part") -> "Part":
        """Another method's part of the same name, made to fit this one's place."""
        return other

    def has_labels(self, example: Example) -> bool:
        """Whether the slide has any of the labels that it `needs`."""
        if "label" in self.needs and example.label:
            return True
        return any(kind in self.needs for kind, _ in example.tally)

    def untaught(self, data: Dataset) -> list[str]:
        """The targets or labels of which it is shown no example, and which it would therefore miss."""
        if self.scores_slides:
            given = {example.label for example in data.train}
            return [answer for answer in data.answers if answer not in given]
        if data.provisional:  # all targets are then kinds of one thing, which it finds whatever the kind
            return []
        marked = set()
        for example in data.train:
            marked |= {name for _, name in example.tally}
        return [name for name in data.targets if name not in marked]

    def gate_value(self, counts: NDArray[np.float64]) -> float | None:
        """The gate metric of some cases, a row of counts each. By default these are a numerator and a denominator."""
        numerator, denominator = counts.sum(axis=0)
        return float(numerator / denominator) if denominator else None

    @abstractmethod
    def problems(self, data: Dataset) -> list[Problem]:
        """Why it cannot be trained on this data. Empty if it can."""

    @abstractmethod
    def plan(self, data: Dataset, request: Request) -> Plan:
        """Decide how to train on this data."""

    def prepare(self, plan: Plan) -> None:
        """Fetch what training will need, so that what is missing stops a round before any of it has been spent."""

    def fit_piece(self, data: Dataset, plan: Plan, piece: str, folder: Path, report: Reporter) -> None:
        """As `fit`, for one of the plan's pieces. Others may be at work in the same folder."""
        raise NotImplementedError

    @abstractmethod
    def fit(self, data: Dataset, plan: Plan, folder: Path, report: Reporter) -> None:
        """Train and store the result in `folder`. After an interruption it is called again with the same folder.

        It also trains any pieces that are not there yet.
        """

    @abstractmethod
    def load(self, plan: Plan, folder: Path) -> P:
        """Load the predictor that `fit` stored in `folder`."""

    @abstractmethod
    def evaluate(self, predictor: P, data: Dataset, pictures: Path | None, report: Reporter) -> Evaluation:
        """Score a predictor on `data.validation`, which holds the test cases when a version is scored on those.

        If it gives no metrics for `data.subgroups`, they get the gate metric, from its counts.
        """

    def describe(self, predictor: P, pictures: Path) -> Evaluation:
        """What there is to show of the training itself, with or without validation cases."""
        return Evaluation([])

    def held_out(self, predictor: P, fold: Dataset, report: Reporter) -> HeldOut:
        """Try a throw-away model, which learnt from `fold.train`, on `fold.validation`."""
        metrics = self.evaluate(predictor, fold, None, report).metrics
        metric = next(metric for metric in metrics if metric.key == self.gate_metric)
        return HeldOut([metric.title, metric.counts])

    def pooled(self, repeats: Sequence[Sequence[Any]], data: Dataset) -> Evaluation:
        """The report of a cross-validation, from the records of each repeat's folds. It has the gate metric."""
        counts: dict[str, Any] = {}
        for records in repeats:
            for _, fold_counts in records:
                for case, row in fold_counts.items():
                    counts[case] = np.add(counts.get(case, 0), row)
        title, _ = repeats[0][0]
        value = over_cases(counts, self.gate_value, undefined="no case has what it measures")
        return Evaluation([Metric(self.gate_metric, title, never_certain(value, len(counts)))])


@dataclass(frozen=True)
class CellSize:
    """For a method that scales its sizes by a kind of cell. `measure` gives level-0 pixels, and needs no torch."""

    name: str
    measure: Callable[[SlideImage], float | None]


@dataclass(frozen=True)
class Method:
    """Parts run in order: the first looks at the slide, and later ones classify what it found.

    One that `starts_untrained` gets a first version, from no labels at all, as soon as a project has slides. The rounds
    of one that `trains_network` go to a worker with a GPU, where there is one.
    """

    title: str
    parts: tuple[Part, ...]
    libraries: tuple[str, ...] = ()
    cell_size: CellSize | None = None
    starts_untrained: bool = False
    trains_network: bool = False
    options: tuple[Option, ...] = ()
    presets: tuple[str, ...] = PRESETS
    """Only a published method has `paper`."""

    def check_preset(self, preset: str) -> None:
        if preset in PRESETS and preset not in self.presets:
            raise CoverslipError(f"{self.title} has no preset '{preset}'. Choose from: {', '.join(self.presets)}.")

    def checked(self, options: Mapping[str, str] | None) -> dict[str, str]:
        """The options that have a value. Raises if one is unknown, or its value is not among its choices."""
        known = {option.key: option for option in self.options}
        given = {key: value.strip() for key, value in (options or {}).items() if value.strip()}
        for key, value in given.items():
            if key not in known:
                raise CoverslipError(f"{self.title} has no option '{key}'. It has: {', '.join(known) or 'none'}.")
            choices = known[key].choices
            if choices and value not in choices:
                raise CoverslipError(f"The {key} '{value}' is not one of: {', '.join(choices)}.")
        return given

    def wants_gpu(self, preset: str) -> bool:
        """Whether its round should wait for a GPU. A quick round is over in seconds anywhere."""
        return self.trains_network and preset != "quick"

    @property
    def calling_part(self) -> Part:
        """The part that looks at the slide, and whose score makes its call."""
        return self.parts[0]

    @property
    def scores_slides(self) -> bool:
        """Whether it judges slides as a whole, and so learns from their labels."""
        return self.calling_part.scores_slides

    @property
    def finds_objects(self) -> bool:
        """False if it can only classify objects that are given to it."""
        return self.calling_part.finds

    @property
    def starting_threshold(self) -> float:
        return self.calling_part.starting_threshold

    @property
    def highest_threshold(self) -> float:
        return self.calling_part.highest_threshold

    @property
    def default_folds(self) -> int | None:
        return self.calling_part.folds

    @property
    def annotation_style(self) -> AnnotationStyle:
        """What people do to teach it."""
        if self.scores_slides:
            return "label"
        return self.calling_part.annotation_style or ("mark" if self.calling_part.classifies else "outline")

    @property
    def needs_target(self) -> bool:
        return any(part.needs_target for part in self.parts)

    @property
    def learns_further_classes(self) -> bool:
        return self.calling_part.learns_further_classes

    @property
    def names_objects(self) -> bool:
        return any(part.classifies for part in self.parts)
