"""What is known about the classes that a segmenter maps beside its targets, and how well it maps them.

Labels and fully annotated views speak of the targets. Of a further class, only its outlines are sure.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import shapely
from numpy.typing import NDArray

from coverslip.imaging.coordinates import Window, resample
from coverslip.imaging.raster import rasterize
from training.methods.arrays import Mask, Plane
from training.methods.confusion import detection
from training.methods.data import Dataset, Example
from training.methods.interface import THRESHOLD
from training.methods.results import Metric
from training.methods.truth import FIRST_CLASS, UNKNOWN, Truth


def outlined_further_classes(data: Dataset) -> list[str]:
    """Those that are outlined on a training slide."""
    return [name for name in data.further if any(example.outlines([name]) for example in data.train)]


def outline_truth(example: Example, data: Dataset) -> Truth:
    """The outlines alone. A pixel is unknown outside them, and where people disagree about any two classes."""
    outlines = [mark for mark in example.marks if mark.kind == "outline" and mark.name]
    only_outlines = replace(example, label="", load_marks=lambda: outlines)
    return Truth(only_outlines, Dataset(data.classes, targets=data.classes, train=()))


class FurtherScores:
    """The Dice of each further class that is mapped, added up window by window.

    A class is scored inside all outlines, and in those fully annotated views that hold an outline of it.
    """

    def __init__(self, data: Dataset) -> None:
        self.data = data
        self.names = [name for name in data.further if name in data.mapped]
        # For each case and class: pixels found, called and annotated.
        self._by_case: dict[str, NDArray[np.int64]] = defaultdict(lambda: np.zeros((len(self.names), 3), np.int64))
        self._truth: Truth | None = None
        self._views: dict[str, shapely.STRtree] = {}

    def start_slide(self, example: Example) -> None:
        if self.names:
            self._truth = outline_truth(example, self.data)
            self._views = {name: _views_with(name, example) for name in self.names}

    def add(self, window: Window, planes: Plane, region: Window) -> None:
        """`planes` are all the predictor's maps of `region`, which covers the window of the slide in hand."""
        if self._truth is None:
            return
        codes = self._truth.codes(window)
        outlined = codes != UNKNOWN
        for index, name in enumerate(self.names):
            scored = outlined | _covered(self._views[name], window)
            if not scored.any():
                continue
            plane = planes[self.data.mapped.index(name)]
            called = scored & (resample(plane, region, window) > THRESHOLD)
            annotated = codes == FIRST_CLASS + self.data.classes.index(name)
            counts = [np.count_nonzero(mask) for mask in (called & annotated, called, annotated)]
            self._by_case[self._truth.example.case][index] += counts

    def include(self, other: "FurtherScores") -> None:
        for case, table in other._by_case.items():
            self._by_case[case] += table

    def metrics(self) -> list[Metric]:
        metrics = []
        for index, name in enumerate(self.names):
            counts = {case: table[index].tolist() for case, table in self._by_case.items()}
            dice = detection(counts, unmarked=f"no {name} is outlined on the held-out slides").dice
            sentence = f"The model's {name} and yours overlap by {dice.estimate or 0:.0%}"
            metrics.append(Metric(f"dice_{name}", f"Dice, {name}", dice, sentence))
        return metrics


def _views_with(name: str, example: Example) -> shapely.STRtree:
    """The fully annotated views in which an outline of this class lies."""
    outlines = [mark.geometry for mark in example.marks if mark.kind == "outline" and mark.name == name]
    index = shapely.STRtree(outlines)
    views = [mark.geometry for mark in example.marks if mark.kind == "reviewed"]
    return shapely.STRtree([view for view in views if index.query(view, "intersects").size])


def _covered(views: shapely.STRtree, window: Window) -> Mask:
    covered = np.zeros((window.height, window.width), np.bool_)
    for view in views.geometries[views.query(window.box)]:
        area, inside = rasterize(view, window)
        covered[area] |= inside
    return covered
