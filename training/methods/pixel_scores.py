"""Counting the pixels that a segmenter gets right and wrong."""

from collections import defaultdict
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import NDArray

from coverslip.imaging.coordinates import Window
from training.methods.arrays import Mask
from training.methods.confusion import detection
from training.methods.data import Dataset, Example
from training.methods.masks import solid
from training.methods.results import Metric, Table
from training.methods.truth import UNKNOWN, Codes, code_names, to_targets


@dataclass(order=True)
class Error:
    """A connected area that was missed or falsely called, with its centre in level-0 pixels. They sort by size."""

    pixels: int
    missed: bool = field(compare=False)
    caption: str = field(compare=False)
    example: Example = field(compare=False)
    x: float = field(compare=False)
    y: float = field(compare=False)


class PixelScores:
    """Counts of right and wrong pixels, added up window by window."""

    def __init__(self, data: Dataset) -> None:
        self.data = data
        self.names = code_names(data)
        self.confusion = np.zeros((len(self.names), len(data.targets) + 1), np.int64)  # (code, call)
        # For each case and target: pixels found, called and annotated.
        self.by_case: dict[str, NDArray[np.int64]] = defaultdict(lambda: np.zeros((len(data.targets), 3), np.int64))
        self.errors: list[Error] = []

    def add(self, example: Example, window: Window, codes: Codes, calls: Codes) -> None:
        known = codes != UNKNOWN
        truth = to_targets(codes, self.data)
        flat_indices = codes[known].astype(np.int64) * self.confusion.shape[1] + calls[known]
        self.confusion += np.bincount(flat_indices, minlength=self.confusion.size).reshape(self.confusion.shape)
        for index, target in enumerate(self.data.targets):
            called = (calls == index + 1) & known
            annotated = truth == index + 1
            self.by_case[example.case][index] += [(called & annotated).sum(), called.sum(), annotated.sum()]
            self._note_largest_error(example, window, codes, annotated & ~called, target, missed=True)
            self._note_largest_error(example, window, codes, called & ~annotated, target, missed=False)

    def include(self, other: "PixelScores") -> None:
        self.confusion += other.confusion
        for case, table in other.by_case.items():
            self.by_case[case] += table

    def _note_largest_error(
        self, example: Example, window: Window, codes: Codes, wrong: Mask, target: str, *, missed: bool
    ) -> None:
        count, components, stats, centres = cv2.connectedComponentsWithStats(solid(wrong).view(np.uint8))
        if count == 1:  # only the background
            return
        largest = 1 + int(stats[1:, cv2.CC_STAT_AREA].argmax())
        commonest_code = int(np.bincount(codes[components == largest]).argmax())
        caption = f"Missed {target}" if missed else f"Took {self.names[commonest_code]} for {target}"
        x, y = centres[largest] + (window.x, window.y)
        area = int(stats[largest, cv2.CC_STAT_AREA])
        self.errors.append(Error(area, missed, caption, example, float(x), float(y)))

    def metrics(self) -> list[Metric]:
        """Dice, recall and precision of all targets together and, if there are several, the Dice of each."""
        metrics = self._pooled_metrics(slice(None), " or ".join(self.data.targets))
        if len(self.data.targets) > 1:
            for index, target in enumerate(self.data.targets):
                dice, _, _ = self._pooled_metrics(slice(index, index + 1), target)
                metrics.append(Metric(f"dice_{target}", f"Dice, {target}", dice.value, dice.sentence))
        return metrics

    def _pooled_metrics(self, targets: slice, name: str) -> list[Metric]:
        dice, recall, precision, dice_counts = detection(
            {case: table[targets].sum(axis=0).tolist() for case, table in self.by_case.items()},
            unmarked=f"no {name} is outlined on the held-out slides",
            uncalled=f"the model found no {name}",
        )
        dice_sentence = f"The model's {name} and yours overlap by {dice.estimate or 0:.0%}"
        recall_sentence = f"It found {recall.estimate or 0:.0%} of the outlined {name}"
        precision_sentence = f"{precision.estimate or 0:.0%} of what it took for {name} really was"
        return [
            Metric("dice", "Dice", dice, dice_sentence, dice_counts),
            Metric("recall", "Recall", recall, recall_sentence),
            Metric("precision", "Precision", precision, precision_sentence),
        ]

    def table(self) -> Table:
        """The confusion matrix, with the class first that was most often called a target."""
        called_a_target = self.confusion[:, 1:].sum(axis=1)
        rows = []
        for code in np.argsort(-called_a_target, kind="stable"):
            other, *by_target = self.confusion[code]
            total = self.confusion[code].sum()
            if total:
                cells = [f"{count:,} ({count / total:.1%})" for count in (*by_target, other)]
                rows.append([self.names[code], *cells])
        called = [f"Taken for {target}" for target in self.data.targets]
        title = f"What was taken for {' or '.join(self.data.targets)}"
        return Table(
            title, "Annotated pixels of the held-out slides.", ["Annotated as", *called, "Taken for other"], rows
        )
