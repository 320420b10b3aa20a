"""The files of a trained counter, and the records in its card."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from coverslip.storage.files import write_json
from training.methods.arrays import Features, Values
from training.methods.data import Dataset
from training.methods.focal_stack.features import DIAMETER, ELONGATION, OVER_NOISE, STRENGTH
from training.methods.focal_stack.published import FILTER_HIGH_FACTOR, FILTER_LOW_FACTOR

CARD_FILE = "counter.json"
CARD_FORMAT = 1
DETECTOR_FILE = "finder.safetensors"
STACK_DETECTOR_FILE = "stack-finder.safetensors"
TYPE_FOREST_FILE = "namer.safetensors"
NETWORKS_FILE = "networks.safetensors"


@dataclass(frozen=True)
class ClassNames:
    """The classes that a counter can give to the objects that it counts, and to those that it leaves out."""

    targets: list[str]
    others: list[str]

    @classmethod
    def from_labels(cls, data: Dataset, labelled: set[str | None]) -> "ClassNames":
        """`labelled` has the classes of the training marks, with None for a mark that has no type yet."""
        targets = [name for name in data.targets if name in labelled]
        # With one type seen and the rest untyped, it cannot know that they are all of that type.
        types_unknown = len(targets) == 1 and None in labelled and data.provisional
        if not targets or types_unknown:
            targets = [data.provisional or data.targets[0]]
        others = [name for name in data.classes if name not in data.targets]
        labelled_others = [name for name in others if name in labelled]
        return cls(targets, labelled_others or others[:1])

    @property
    def all(self) -> list[str]:
        return self.targets + self.others


@dataclass(frozen=True)
class RangeFilter:
    """The limits of a target's diameter in working pixels, of its elongation, and of its contrast.

    Contrast may pass in grey levels or as a multiple of the noise, because cameras differ in either.
    """

    smallest: float
    largest: float
    longest: float
    faintest: float
    faintest_over_noise: float

    @classmethod
    def around(cls, targets: Features) -> "RangeFilter":
        """The range of the marked targets, widened as the published filter is."""
        low = FILTER_LOW_FACTOR * np.percentile(targets, 0.5, axis=0).astype(float)
        high = FILTER_HIGH_FACTOR * np.percentile(targets, 99.5, axis=0).astype(float)
        return cls(
            smallest=low[DIAMETER],
            largest=high[DIAMETER],
            longest=high[ELONGATION],
            faintest=FILTER_LOW_FACTOR * low[STRENGTH],
            faintest_over_noise=FILTER_LOW_FACTOR * low[OVER_NOISE],
        )

    def passes(self, features: Features) -> Values:
        visible = (features[:, STRENGTH] >= self.faintest) | (features[:, OVER_NOISE] >= self.faintest_over_noise)
        right_size = (self.smallest <= features[:, DIAMETER]) & (features[:, DIAMETER] <= self.largest)
        return visible & right_size & (features[:, ELONGATION] <= self.longest)


def write_card(folder: Path, names: ClassNames, **fields: Any) -> None:
    write_json(folder / CARD_FILE, {"format": CARD_FORMAT, "names": asdict(names), **fields})
