"""What a method is given to learn from."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from shapely.geometry.base import BaseGeometry

from coverslip.imaging.backends.channel_backend import has_channels
from coverslip.imaging.coordinates import Window
from coverslip.imaging.reader import SlideReader, open_slide
from coverslip.imaging.tissue import Tissue, detect_tissue
from training.methods.arrays import Plane
from training.methods.model_input import ModelInput

POSITIVE = "positive"
NEGATIVE = "negative"


def overall_score(scores: Mapping[str, float]) -> float:
    """How likely a slide is anything but negative. Where no class says so, the score of the likeliest."""
    if NEGATIVE in scores:
        return 1 - scores[NEGATIVE]
    return scores.get(POSITIVE, max(scores.values()))


@dataclass(frozen=True)
class Mark:
    """A shape. `name` is its class: None for reviewed regions and for findings rejected without a class.

    Where people are evenly split about its class, `tied` has their answers. `from_model`: it is a finding, unedited.
    Its `author` is whoever changed it last, if only its class; `drawn_by` stays. An `imported` one came in a file.
    """

    kind: str
    name: str | None
    geometry: BaseGeometry
    author: int | None = None
    id: str = ""
    plane: int | None = None
    tied: tuple[str | None, ...] = ()
    from_model: bool = False
    drawn_by: int | None = None
    imported: bool = False


@dataclass(frozen=True)
class SlideImage:
    """A slide's image file, with its size in level-0 pixels.

    `cell_px` is a cell's diameter, if somebody has entered it. `cache` is a folder that is deleted with the slide.
    An image with channels has the `model_input` of the model that looks at it, through which its `reader` shows it.
    """

    path: Path
    width: int
    height: int
    mpp: float | None = None
    stain: str = ""
    cell_px: float | None = None
    cache: Path | None = None
    model_input: ModelInput | None = None

    @property
    def reader(self) -> SlideReader:
        return self.model_input.open(self.path) if self.model_input else open_slide(self.path)

    def seen_through(self, model_input: ModelInput) -> "SlideImage":
        return replace(self, model_input=model_input) if has_channels(self.path) else self

    def grid(self, scale: float = 1.0) -> Window:
        """A window over the whole slide, with `scale` level-0 pixels to a pixel."""
        return Window.covering(self.width, self.height, scale)

    def tissue(self) -> Tissue:
        return detect_tissue(self.reader)


@dataclass(frozen=True, eq=False)
class Example:
    """A slide with what people said about it. `tally` counts its marks by kind and class without loading them.

    `name` and `case` are references, which become names when a sentence or table that holds them is shown. They serve
    as identifiers, but differ between installations, so nothing may be sorted by them.

    `state` is equal for two examples only if their picture, label and marks are. `load_changes` gives the places
    where people have changed something since the version that a round continues from.
    """

    id: int
    name: str
    case: str
    image: SlideImage
    label: str = ""
    lab: str = ""
    scanner: str = ""
    tally: Counter[tuple[str, str | None]] = field(default_factory=Counter)
    load_marks: Callable[[], Sequence[Mark]] = tuple
    load_changes: Callable[[], Sequence[BaseGeometry]] = tuple
    state: Hashable = field(default_factory=object)

    @cached_property
    def marks(self) -> Sequence[Mark]:
        return self.load_marks()

    def seen_through(self, model_input: ModelInput) -> "Example":
        image = self.image.seen_through(model_input)
        return self if image == self.image else replace(self, image=image, state=(self.state, model_input))

    def outlines(self, names: Sequence[str]) -> int:
        return sum(self.tally["outline", name] for name in names)

    def has_marks_of(self, names: Sequence[str]) -> bool:
        return any(name in names for _, name in self.tally)


@dataclass(frozen=True)
class Dataset:
    """The labelled slides of a project, by split. Test cases are never in here.

    `targets` count towards a positive call, and a project without calls has none. The `further` classes are to be
    found as well, by a part that `learns_further_classes`.

    `mapped` names the maps of the predictor that is being evaluated, if its part learns further classes. An older or
    an imported version may lack some of today's classes, have others, or have them in another order.

    `calibration` holds the validation slides where no case is set aside for it.
    `provisional` is the target that stands for any other until its class is given; `groups` merge classes in reports.
    `answers` are the labels that a slide can have, and `incidence` is the share of positives in the daily work.

    `subgroups` has sets of validation slides, by id, for each of which `Part.evaluate` may give its metrics again.
    An evaluation `for_report` is of a finished version, where further figures and pictures are worth their time.
    """

    classes: Sequence[str]
    targets: Sequence[str]
    train: Sequence[Example]
    validation: Sequence[Example] = ()
    calibration: Sequence[Example] = ()
    earlier: Path | None = None
    provisional: str = ""
    groups: Mapping[str, str] = field(default_factory=dict)
    answers: Sequence[str] = (POSITIVE, NEGATIVE)
    sensitivity: float = 0.95
    incidence: float = 0.1
    further: Sequence[str] = ()
    mapped: Sequence[str] = ()
    subgroups: Mapping[str, frozenset[int]] = field(default_factory=dict)
    for_report: bool = False

    @property
    def learnt(self) -> list[str]:
        """The targets and the further classes, in the order of `classes`."""
        return [name for name in self.classes if name in self.targets or name in self.further]

    def maps_of(self, planes: Plane, names: Sequence[str]) -> Plane:
        """The maps of these classes among all that the evaluated predictor gave. One that it lacks is empty."""
        by_name = dict(zip(self.mapped or self.targets, planes, strict=False))
        empty = np.zeros_like(planes[0])
        return np.stack([by_name.get(name, empty) for name in names])

    def without_call(self) -> "Dataset":
        """The view of a part that finds all its classes alike: they are all targets, and no slide has a label.

        A negative label says only that a slide has no true target, and nothing about the other classes.
        """

        def unlabelled(examples: Sequence[Example]) -> list[Example]:
            return [replace(example, label="") if example.label else example for example in examples]

        train = unlabelled(self.train)
        validation = unlabelled(self.validation)
        return replace(self, targets=self.learnt, further=(), train=train, validation=validation, calibration=())

    def seen_through(self, model_input: ModelInput) -> "Dataset":
        def seen(examples: Sequence[Example]) -> list[Example]:
            return [example.seen_through(model_input) for example in examples]

        return replace(
            self, train=seen(self.train), validation=seen(self.validation), calibration=seen(self.calibration)
        )

    @property
    def diagnosed_held_out(self) -> list[Example]:
        """The validation and calibration slides that have a label, or are known to be positive by a marked target."""
        held_out = {example.id: example for example in (*self.validation, *self.calibration)}
        return [example for example in held_out.values() if example.label or example.has_marks_of(self.targets)]
