"""Comparing a version's map with what people drew on the validation slides."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from coverslip.imaging.coordinates import Window, resample
from training.methods.data import Dataset, Example, SlideImage
from training.methods.dense.recipe import median_mpp
from training.methods.interface import Reporter
from training.methods.masks import solid
from training.methods.regions.naming import REGION_PX, ClassMapper
from training.methods.regions.scale import choose_shrink
from training.methods.regions.strokes import with_areas
from training.methods.truth import UNKNOWN, Codes, Truth, to_targets

WINDOW_PX = 1024
PLAIN_WINDOWS_PER_SLIDE = 12
FINER_THAN_WORKING = 2

Confusion = NDArray[np.int64]
"""Pixels by (drawn as, mapped as). The background comes first, and then the classes."""


@dataclass(frozen=True)
class Error:
    """A connected area that was `drawn` as one class number and `mapped` as another. (x, y) is in level-0 pixels."""

    pixels: int
    drawn: int
    mapped: int
    truth: Truth
    x: float
    y: float
    scale: float


@dataclass
class Scores:
    by_slide: dict[Example, Confusion]
    errors: list[Error] = field(default_factory=list)

    @property
    def by_case(self) -> dict[str, Confusion]:
        return sum_by_case(self.by_slide.items())


def sum_by_case(slides: Iterable[tuple[Example, Confusion]]) -> dict[str, Confusion]:
    by_case: dict[str, Confusion] = {}
    for example, confusion in slides:
        by_case[example.case] = np.add(by_case.get(example.case, 0), confusion)
    return by_case


def score_map(mapper: ClassMapper, data: Dataset, report: Reporter) -> Scores:
    """The pixels' size follows from the validation slides alone, so that all versions are measured alike."""
    size = len(data.targets) + 1
    scores = Scores(defaultdict(lambda: np.zeros((size, size), np.int64)))
    if not data.validation:
        return scores
    native_mpp = median_mpp(replace(data, train=data.validation))
    shrink = max(1.0, choose_shrink(data.validation, data.targets, native_mpp) / FINER_THAN_WORKING)
    for done, example in enumerate(data.validation):
        scale = shrink * native_mpp / example.image.mpp if native_mpp and example.image.mpp else shrink
        truth = Truth(with_areas(example, scale), data)
        windows = truth.cells(example.image.grid(scale), WINDOW_PX, most_plain=PLAIN_WINDOWS_PER_SLIDE, seed=0)
        for index, window in enumerate(windows):
            report((done + index / len(windows)) / len(data.validation))
            _score_window(scores, mapper, truth, window, data)
    return scores


def _score_window(scores: Scores, mapper: ClassMapper, truth: Truth, window: Window, data: Dataset) -> None:
    example = truth.example
    drawn = to_targets(truth.codes(window), data)
    left, top, width, height = cv2.boundingRect((drawn != UNKNOWN).astype(np.uint8))
    if not width:
        return
    window = window.part(left, top, width, height)
    drawn = drawn[top : top + height, left : left + width]
    mapped = mapped_classes(mapper, example.image, window, data)
    confusion = scores.by_slide[example]
    known = drawn != UNKNOWN
    pairs = drawn.astype(np.int32) * len(confusion) + mapped
    confusion += np.bincount(pairs[known], minlength=confusion.size).reshape(confusion.shape)

    count, components, stats, _ = cv2.connectedComponentsWithStats(solid(known & (drawn != mapped)).view(np.uint8))
    if count > 1:
        largest = components == 1 + stats[1:, cv2.CC_STAT_AREA].argmax()
        pair = int(np.bincount(pairs[largest]).argmax())
        wrong = largest & (pairs == pair)
        depth = cv2.distanceTransform(np.pad(wrong, 1).astype(np.uint8), cv2.DIST_L1, 3)[1:-1, 1:-1]
        row, column = divmod(int(depth.argmax()), width)
        centre = window.part(column, row, 1, 1).box.centroid
        drawn_as, mapped_as = divmod(pair, len(confusion))
        scores.errors.append(Error(int(wrong.sum()), drawn_as, mapped_as, truth, centre.x, centre.y, window.scale))


def mapped_classes(mapper: ClassMapper, slide: SlideImage, window: Window, data: Dataset) -> Codes:
    """The number of each pixel's class among today's. An older version may lack some, and its others are background."""
    numbers = [data.targets.index(name) + 1 if name in data.targets else 0 for name in mapper.classes]
    scale = mapper.scale(slide)
    side = max(1, math.floor(REGION_PX * scale / window.scale))
    winners = np.zeros((window.height, window.width), np.intp)
    for column, row in window.cells(side):
        part = window.cell(column, row, side)
        region = _covering(part, scale)
        planes = [resample(plane, region, part) for plane in mapper.planes(slide, region)]
        winners[row * side : (row + 1) * side, column * side : (column + 1) * side] = np.argmax(planes, axis=0)
    return np.array([0, *numbers], np.int16)[winners]


def _covering(window: Window, scale: float) -> Window:
    """The part of the slide's grid at this scale that covers the window."""
    x0, y0, x1, y1 = window.bounds
    left = math.floor(x0 / scale)
    top = math.floor(y0 / scale)
    return Window(left * scale, top * scale, math.ceil(x1 / scale) - left, math.ceil(y1 / scale) - top, scale)
