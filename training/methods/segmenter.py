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
from training.methods.confusion import detection
from training.methods.data import Dataset, Example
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
    name = "segmenter"
    needs = frozenset({"outline", "reviewed", "box", "label"})
    gate_metric = "dice"
    starting_threshold = 0.0025  # of the tissue

    def has_labels(self, example: Example) -> bool:
        return example.label == "negative" or any(kind not in ("point", "line") for kind, _ in example.tally)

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
            f"outline all {targets} in that view, and only then mark it as reviewed. Or label a slide as negative."
        )
        return [Problem(message, "review", outlined[0].id), *mixed_scales(data)]

    def evaluate(self, predictor: P, data: Dataset, pictures: Path | None, report: Reporter) -> Evaluation:
        """Compares level-0 pixels, so that versions working at different scales are measured alike."""
        scores = _Scores(data)
        for done, example in enumerate(data.validation):
            truth = Truth(example, data)
            windows = truth.cells(example.image.grid(), WINDOW_PX, most_plain=PLAIN_WINDOWS_PER_SLIDE, seed=0)
            for index, window in enumerate(windows):
                report((done + index / len(windows)) / len(data.validation))
                scores.add(example, window, truth.codes(window), _calls(predictor, example, window))
        return Evaluation(scores.metrics(), [scores.table()], pictures_of(scores.errors, data, predictor, pictures))


def _has_background(example: Example, data: Dataset) -> bool:
    return counts_as_negative(example, data.targets) or any(
        kind in ("outline", "box", "reviewed") and name not in data.targets for kind, name in example.tally
    )


def call_pixels(probabilities: NDArray[np.float32]) -> Codes:
    """For each pixel of a (target, y, x) map: 0, or the number of the target that passes the threshold."""
    return np.where(probabilities.max(axis=0) > THRESHOLD, probabilities.argmax(axis=0) + 1, 0).astype(np.int16)


def _calls(predictor: Predictor, example: Example, window: Window) -> Codes:
    scale = predictor.scale(example.image)
    x0, y0, x1, y1 = (edge / scale for edge in window.bounds)
    left, top = math.floor(x0), math.floor(y0)
    region = Window(left * scale, top * scale, math.ceil(x1) - left, math.ceil(y1) - top, scale)
    probabilities = predictor.predict(example.image, region).map
    assert probabilities is not None, "a segmenter returns a map"
    return call_pixels(np.stack([resample(plane, region, window) for plane in probabilities]))


@dataclass(order=True)
class Error:
    pixels: int
    missed: bool = field(compare=False)
    caption: str = field(compare=False)
    example: Example = field(compare=False)
    x: float = field(compare=False)
    y: float = field(compare=False)


class _Scores:
    def __init__(self, data: Dataset) -> None:
        self.data, self.names = data, code_names(data)
        self.by_class = np.zeros((len(self.names), len(data.targets) + 1), np.int64)
        # For each case and target: pixels found, called and annotated.
        self.by_case: dict[str, NDArray[np.int64]] = defaultdict(lambda: np.zeros((len(data.targets), 3), np.int64))
        self.errors: list[Error] = []

    def add(self, example: Example, window: Window, codes: Codes, calls: Codes) -> None:
        known, truth = codes != UNKNOWN, to_targets(codes, self.data)
        pairs = codes[known].astype(np.int64) * self.by_class.shape[1] + calls[known]
        self.by_class += np.bincount(pairs, minlength=self.by_class.size).reshape(self.by_class.shape)
        for index, target in enumerate(self.data.targets):
            called, annotated = (calls == index + 1) & known, truth == index + 1
            self.by_case[example.case][index] += [(called & annotated).sum(), called.sum(), annotated.sum()]
            for missed, wrong in ((True, annotated & ~called), (False, called & ~annotated)):
                count, blobs, stats, centres = cv2.connectedComponentsWithStats(solid(wrong).view(np.uint8))
                if count > 1:
                    largest = 1 + int(stats[1:, cv2.CC_STAT_AREA].argmax())
                    name = self.names[int(np.bincount(codes[blobs == largest]).argmax())]
                    caption = f"Missed {target}" if missed else f"Took {name} for {target}"
                    x, y = centres[largest] + (window.x, window.y)
                    area = int(stats[largest, cv2.CC_STAT_AREA])
                    self.errors.append(Error(area, missed, caption, example, float(x), float(y)))

    def metrics(self) -> list[Metric]:
        metrics = self._metrics(slice(None), " or ".join(self.data.targets))
        if len(self.data.targets) > 1:
            for index, target in enumerate(self.data.targets):
                dice = self._metrics(slice(index, index + 1), target)[0]
                metrics.append(Metric(f"dice_{target}", f"Dice, {target}", dice.value, dice.sentence))
        return metrics

    def _metrics(self, targets: slice, name: str) -> list[Metric]:
        dice, recall, precision, overlap = detection(
            {case: table[targets].sum(axis=0).tolist() for case, table in self.by_case.items()},
            unmarked=f"no {name} is outlined on the validation slides",
            uncalled=f"the model called nothing {name}",
        )
        really = f"{precision.estimate or 0:.0%} of what it called {name} really was"
        return [
            Metric("dice", "Dice", dice, f"The model's {name} and yours overlap by {dice.estimate or 0:.0%}", overlap),
            Metric("recall", "Recall", recall, f"It found {recall.estimate or 0:.0%} of the outlined {name}"),
            Metric("precision", "Precision", precision, really),
        ]

    def table(self) -> Table:
        rows = [
            [name, *(f"{count:,} ({count / counts.sum():.1%})" for count in (*counts[1:], counts[0]))]
            for name, counts in sorted(zip(self.names, self.by_class, strict=True), key=lambda row: -row[1][1:].sum())
            if counts.any()
        ]
        header = ["Annotated as", *(f"Called {target}" for target in self.data.targets), "Called other"]
        title = f"What was taken for {' or '.join(self.data.targets)}"
        return Table(title, "Annotated pixels of the validation slides.", header, rows)


def pictures_of(errors: Sequence[Error], data: Dataset, predictor: Predictor, folder: Path | None) -> list[Mistake]:
    """The largest false calls, then the largest misses."""
    kinds = ([error for error in errors if error.missed == missed] for missed in (False, True))
    worst = (error for kind in kinds for error in heapq.nlargest(MISTAKES_OF_A_KIND, kind))
    return [_picture_of(error, data, predictor, folder) for error in worst] if folder else []


def _picture_of(error: Error, data: Dataset, predictor: Predictor, folder: Path) -> Mistake:
    image = error.example.image
    width, height = min(PICTURE_PX, image.width), min(PICTURE_PX, image.height)
    left = int(np.clip(error.x - width / 2, 0, image.width - width))
    window = Window(left, int(np.clip(error.y - height / 2, 0, image.height - height)), width, height)
    pixels = image.reader.read(window).copy()
    truth = to_targets(Truth(error.example, data).codes(window), data)
    draw_outline(pixels, truth > 0, TRUTH_COLOUR)
    draw_outline(pixels, _calls(predictor, error.example, window) > 0, MODEL_COLOUR)
    save_picture(folder / (name := f"{error.example.id}-{window.x}-{window.y}.png"), pixels)
    return Mistake(error.example.id, f"{error.caption} on {error.example.name}", name, error.x, error.y)
