"""What all parts that outline targets share: the labels they need, and how they are scored."""

import heapq
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from coverslip.imaging.coordinates import Window, resample
from training.methods.arrays import Plane
from training.methods.data import NEGATIVE, Dataset, Example
from training.methods.further_classes import FurtherScores
from training.methods.inference.tracing import MIN_FINDING_PX
from training.methods.interface import THRESHOLD, P, Part, Predictor, Problem, Reporter, mixed_scales
from training.methods.object_scores import ConnectedAreas, ObjectCounts, object_metrics
from training.methods.pictures import (
    MISTAKES_OF_A_KIND,
    MODEL_COLOUR,
    PICTURE_PX,
    TRUTH_COLOUR,
    draw_outline,
    save_picture,
)
from training.methods.pixel_scores import Error, PixelScores
from training.methods.progress import stage, stepping
from training.methods.results import Evaluation, Metric, Mistake
from training.methods.subgroups import subgroup_metrics
from training.methods.truth import UNKNOWN, Codes, Truth, counts_as_negative, to_targets

WINDOW_PX = 768
PLAIN_WINDOWS_PER_SLIDE = 24
SAMPLED = (
    f"Of a slide's background without any shape, at most {PLAIN_WINDOWS_PER_SLIDE} squares of {WINDOW_PX} px are "
    "scored. Precision and Dice are of that sample, and may be lower on whole slides."
)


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
        slides = []
        for done, example in enumerate(data.validation):
            share = 1 / len(data.validation)
            slides.append(_score_slide(predictor, example, data, stage(report, done * share, share)))
        errors = list(chain.from_iterable(slide.pixels.errors for slide in slides))
        by_slide = [(slide.example.id, slide) for slide in slides]
        return Evaluation(
            metrics=_metrics(slides, data),
            tables=[_pooled_pixels(slides, data).table()],
            mistakes=pictures_of(errors, data, predictor, pictures),
            caveats=[SAMPLED] if data.for_report and any(slide.is_sampled for slide in slides) else [],
            subgroups=subgroup_metrics(data, by_slide, partial(_metrics, data=data)),
        )


@dataclass(frozen=True)
class _SlideScores:
    example: Example
    pixels: PixelScores
    further: FurtherScores
    objects: ObjectCounts
    is_sampled: bool


def _score_slide(predictor: Predictor, example: Example, data: Dataset, report: Reporter) -> _SlideScores:
    truth = Truth(example, data)
    pixels = PixelScores(data)
    further = FurtherScores(data)
    further.start_slide(example)
    outlined = ConnectedAreas()
    found = ConnectedAreas()
    grid = example.image.grid()
    windows = truth.cells(grid, WINDOW_PX, most_plain=PLAIN_WINDOWS_PER_SLIDE, seed=0)
    for window in stepping(windows, report):
        planes, region = _predict_maps(predictor, example, window)
        codes = truth.codes(window)
        calls = _target_calls(planes, region, window, data)
        pixels.add(example, window, codes, calls)
        further.add(window, planes, region)
        if data.for_report:
            targets = to_targets(codes, data)
            right = (calls == targets) & (targets > 0)
            outlined.add(window, targets > 0, right)
            found.add(window, (calls > 0) & (codes != UNKNOWN), right)
    smallest_px = MIN_FINDING_PX * predictor.scale(example.image) ** 2
    objects = ObjectCounts(*outlined.hits(), *found.hits(smallest_px))
    is_sampled = data.for_report and len(windows) < len(truth.cells(grid, WINDOW_PX, most_plain=sys.maxsize, seed=0))
    return _SlideScores(example, pixels, further, objects, is_sampled)


def _pooled_pixels(slides: Sequence[_SlideScores], data: Dataset) -> PixelScores:
    pooled = PixelScores(data)
    for slide in slides:
        pooled.include(slide.pixels)
    return pooled


def _metrics(slides: Sequence[_SlideScores], data: Dataset) -> list[Metric]:
    further = FurtherScores(data)
    for slide in slides:
        further.include(slide.further)
    metrics = [*_pooled_pixels(slides, data).metrics(), *further.metrics()]
    if data.for_report:
        objects = [(slide.example.case, slide.objects) for slide in slides]
        metrics += object_metrics(objects, " or ".join(data.targets))
    return metrics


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
