"""What all parts that outline targets share: the labels they need, and how they are scored."""

import heapq
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from coverslip.imaging.coordinates import Window, resample
from training.methods.arrays import Mask, Plane
from training.methods.confusion import detection
from training.methods.data import NEGATIVE, Dataset, Example
from training.methods.further_classes import FurtherScores
from training.methods.interface import THRESHOLD, P, Part, Predictor, Problem, Reporter, mixed_scales
from training.methods.masks import solid
from training.methods.pictures import (
    MISTAKES_OF_A_KIND,
    MODEL_COLOUR,
    PICTURE_PX,
    TRUTH_COLOUR,
    draw_outline,
    save_picture,
)
from training.methods.results import Evaluation, Metric, Mistake, Table
from training.methods.truth import UNKNOWN, Codes, Truth, code_names, counts_as_negative, to_targets

WINDOW_PX = 768
PLAIN_WINDOWS_PER_SLIDE = 24


class Segmenter(Part[P]):
    """The base class of parts whose predictor returns a probability map."""

    name = "segmenter"
    needs = frozenset({"outline", "reviewed", "box", "label"})
    gate_metric = "dice"
    starting_threshold = 0.0025  # of the tissue

    def has_labels(self, example: Example) -> bool:
        has_areas = any(kind not in ("point", "line") for kind, _ in example.tally)
        return has_areas or example.label == NEGATIVE

    def problems(self, data: Dataset) -> list[Problem]:
        targets = " or ".join(data.targets)
        outlined = [example for example in data.train if example.outlines(data.targets)]
        if not outlined:
            message = (
                f"No {targets} is outlined on a training slide. Outline a few with the brush, wand or polygon; "
                "boxes and points do not show the model where they end."
            )
            return [Problem(message, "draw", data.train[0].id if data.train else None)]
        if any(_has_background(example, data) for example in data.train):
            return mixed_scales(data)
        message = (
            f"Only {targets} is outlined, so the model cannot learn what is not {targets}. Zoom in on a small area, "
            f"outline all {targets} in that view, and only then mark it as fully annotated. "
            "Or label a slide as negative."
        )
        return [Problem(message, "review", outlined[0].id), *mixed_scales(data)]

    def evaluate(self, predictor: P, data: Dataset, pictures: Path | None, report: Reporter) -> Evaluation:
        """Compares level-0 pixels, so that versions working at different scales are measured alike."""
        scores = _PixelScores(data)
        further_scores = FurtherScores(data)
        for done, example in enumerate(data.validation):
            truth = Truth(example, data)
            further_scores.start_slide(example)
            windows = truth.cells(example.image.grid(), WINDOW_PX, most_plain=PLAIN_WINDOWS_PER_SLIDE, seed=0)
            for index, window in enumerate(windows):
                report((done + index / len(windows)) / len(data.validation))
                planes, region = _predict_maps(predictor, example, window)
                scores.add(example, window, truth.codes(window), _target_calls(planes, region, window, data))
                further_scores.add(window, planes, region)
        mistakes = pictures_of(scores.errors, data, predictor, pictures)
        return Evaluation([*scores.metrics(), *further_scores.metrics()], [scores.table()], mistakes)


def _has_background(example: Example, data: Dataset) -> bool:
    """Whether any of its pixels are known to be no target."""
    if counts_as_negative(example, data.targets):
        return True
    return any(kind in ("outline", "box", "reviewed") and name not in data.targets for kind, name in example.tally)


def call_pixels(probabilities: NDArray[np.float32]) -> Codes:
    """For each pixel of a (target, y, x) map: 0, or the number of the target that passes the threshold."""
    return np.where(probabilities.max(axis=0) > THRESHOLD, probabilities.argmax(axis=0) + 1, 0).astype(np.int16)


def _predict_maps(predictor: Predictor, example: Example, window: Window) -> tuple[Plane, Window]:
    """The maps around a level-0 window, and their place on the model's own grid."""
    scale = predictor.scale(example.image)
    x0, y0, x1, y1 = window.bounds
    left = math.floor(x0 / scale)
    top = math.floor(y0 / scale)
    right = math.ceil(x1 / scale)
    bottom = math.ceil(y1 / scale)
    region = Window(left * scale, top * scale, right - left, bottom - top, scale)
    probabilities = predictor.predict(example.image, region).map
    assert probabilities is not None, "a segmenter returns a map"
    return probabilities, region


def _target_calls(planes: Plane, region: Window, window: Window, data: Dataset) -> Codes:
    return call_pixels(np.stack([resample(plane, region, window) for plane in data.maps_of(planes, data.targets)]))


@dataclass(order=True)
class Error:
    """A connected area that was missed or falsely called, with its centre in level-0 pixels. They sort by size."""

    pixels: int
    missed: bool = field(compare=False)
    caption: str = field(compare=False)
    example: Example = field(compare=False)
    x: float = field(compare=False)
    y: float = field(compare=False)


class _PixelScores:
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
            unmarked=f"no {name} is outlined on the validation slides",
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
            title, "Annotated pixels of the validation slides.", ["Annotated as", *called, "Taken for other"], rows
        )


def pictures_of(errors: Sequence[Error], data: Dataset, predictor: Predictor, folder: Path | None) -> list[Mistake]:
    """Pictures of the largest false calls, then of the largest misses. Without a folder there are none."""
    if folder is None:
        return []
    false_calls = [error for error in errors if not error.missed]
    misses = [error for error in errors if error.missed]
    worst = heapq.nlargest(MISTAKES_OF_A_KIND, false_calls) + heapq.nlargest(MISTAKES_OF_A_KIND, misses)
    return [_draw_error(error, data, predictor, folder) for error in worst]


def _draw_error(error: Error, data: Dataset, predictor: Predictor, folder: Path) -> Mistake:
    example = error.example
    image = example.image
    width = min(PICTURE_PX, image.width)
    height = min(PICTURE_PX, image.height)
    left = int(np.clip(error.x - width / 2, 0, image.width - width))
    top = int(np.clip(error.y - height / 2, 0, image.height - height))
    window = Window(left, top, width, height)
    pixels = image.reader.read(window).copy()
    truth = to_targets(Truth(example, data).codes(window), data)
    draw_outline(pixels, truth > 0, TRUTH_COLOUR)
    planes, region = _predict_maps(predictor, example, window)
    draw_outline(pixels, _target_calls(planes, region, window, data) > 0, MODEL_COLOUR)
    file_name = f"{example.id}-{left}-{top}.png"
    save_picture(folder / file_name, pixels)
    return Mistake(example.id, f"{error.caption} on {example.name}", file_name, error.x, error.y)
