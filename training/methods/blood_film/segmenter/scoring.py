"""Compares a segmenter with the outlines of held-out fields, and gives the raw counts for its evaluation."""

import math
from collections.abc import Iterator
from typing import NotRequired, TypedDict

import numpy as np

from coverslip.imaging.coordinates import Window, resample
from training.methods.arrays import Mask, Plane
from training.methods.blood_film.segmenter import froc
from training.methods.blood_film.segmenter.features import WORKING_CELL_PX
from training.methods.blood_film.segmenter.postprocessing import two_step_otsu
from training.methods.blood_film.segmenter.predictor import ParasitePredictor
from training.methods.data import Dataset, Example
from training.methods.interface import THRESHOLD, Reporter
from training.methods.pixel_scores import Error
from training.methods.progress import stepping
from training.methods.truth import FIRST_CLASS, UNKNOWN, Truth, to_targets

FIELD_PX = 4096
PLAIN_FIELDS_PER_SLIDE = 4
DICE_THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 1.0)

Overlap = list[int]
"""The numbers of pixels that are rightly predicted, predicted, and outlined."""
Hits = list[int]
"""The numbers of true objects found and of false objects."""


class FieldRecord(TypedDict):
    """The counts of one field, as a cross-validation stores them."""

    case: str
    images: float  # the annotated share of the field
    pixels: list[int]  # of parasites and of background
    overlap: Overlap
    votes: Overlap  # by the majority of trees, without cleaning
    otsu: Overlap
    by_threshold: list[Overlap]  # at each of `DICE_THRESHOLDS`
    objects: int
    chance: float  # that a guess hits
    hits: Hits
    otsu_hits: Hits
    swept_hits: list[Hits]  # at each threshold of the FROC curve
    blurs: NotRequired[list[tuple[str, float]]]  # the curve's name and the blur, for each of `by_blur`
    by_blur: NotRequired[list[Overlap]]


class Field:
    """A camera field, or a square of a scan. Objects and threshold sweeps are counted on a coarser grid."""

    def __init__(self, example: Example, truth: Truth, data: Dataset, window: Window, cell_px: float) -> None:
        self.example = example
        self.target = data.targets[0]
        self.window = window
        self.cell_px = cell_px
        scale = max(1.0, cell_px / WORKING_CELL_PX)
        width = max(1, int(window.width / scale))
        height = max(1, int(window.height / scale))
        self.coarse = Window(window.x, window.y, width, height, scale)
        self.parasites, self.known = _truth_masks(truth, data, window)
        self.coarse_parasites, self.coarse_known = _truth_masks(truth, data, self.coarse)

    def overlap(self, predictor: ParasitePredictor) -> Overlap:
        probabilities, grid = self._predict(predictor)
        return self._count_overlap(self._final_mask(predictor, probabilities, grid))

    def score(self, predictor: ParasitePredictor) -> tuple[FieldRecord, list[Error]]:
        """The field's counts, and its missed and false objects."""
        probabilities, grid = self._predict(predictor)
        predicted = self._final_mask(predictor, probabilities, grid)
        green = np.ascontiguousarray(self.example.image.reader.read(self.window)[..., 1])
        otsu = two_step_otsu(green, self.cell_px)
        objects = froc.TrueObjects(self.coarse_parasites, self.coarse_known)
        matching = objects.match(self._to_coarse(predicted))
        coarse_probabilities = resample(probabilities, grid, self.coarse)

        def mask_at(threshold: float) -> Mask:
            return predictor.mask(coarse_probabilities, self.cell_px / self.coarse.scale, threshold)

        def overlap_at(threshold: float) -> Overlap:
            return _count_overlap(mask_at(threshold), self.coarse_parasites, self.coarse_known)

        def hits_at(threshold: float) -> Hits:
            return _count_hits(objects.match(mask_at(threshold)))

        parasite_pixels = int(self.parasites.sum())
        record = FieldRecord(
            case=self.example.case,
            images=float(self.known.mean()),
            pixels=[parasite_pixels, int(self.known.sum()) - parasite_pixels],
            overlap=self._count_overlap(predicted),
            votes=self._count_overlap(resample(probabilities, grid, self.window) > THRESHOLD),
            otsu=self._count_overlap(otsu),
            by_threshold=[overlap_at(threshold) for threshold in DICE_THRESHOLDS],
            objects=len(objects.areas),
            chance=froc.chance_of_a_hit(objects.areas.max(initial=0), self.coarse.width * self.coarse.height),
            hits=_count_hits(matching),
            otsu_hits=_count_hits(objects.match(self._to_coarse(otsu))),
            swept_hits=[hits_at(threshold) for threshold in predictor.froc_thresholds],
        )
        return record, self._errors(matching)

    def _predict(self, predictor: ParasitePredictor) -> tuple[Plane, Window]:
        """The probabilities of the whole field at the predictor's scale, and their grid."""
        scale = predictor.scale(self.example.image)
        width = math.ceil(self.window.width / scale)
        height = math.ceil(self.window.height / scale)
        grid = Window(self.window.x, self.window.y, width, height, scale)
        probabilities = np.empty((height, width), np.float32)
        size = predictor.region_px or max(width, height)
        for column, row in grid.cells(size):  # the features of all pixels at once would take gigabytes
            part = predictor.probabilities(self.example.image, grid.cell(column, row, size))
            probabilities[row * size : (row + 1) * size, column * size : (column + 1) * size] = part
        return probabilities, grid

    def _final_mask(self, predictor: ParasitePredictor, probabilities: Plane, grid: Window) -> Mask:
        plane = predictor.to_map(probabilities, self.cell_px / grid.scale)
        return resample(plane, grid, self.window) > THRESHOLD

    def _to_coarse(self, mask: Mask) -> Mask:
        return resample(mask.astype(np.float32), self.window, self.coarse) > 0.5

    def _count_overlap(self, predicted: Mask) -> Overlap:
        return _count_overlap(predicted, self.parasites, self.known)

    def _errors(self, matching: froc.Matching) -> list[Error]:
        errors = []
        for missed, rows in ((True, matching.missed), (False, matching.false)):
            caption = f"Missed {self.target}" if missed else f"Took this for {self.target}"
            for area, x, y in rows.tolist():
                x_level0 = self.window.x + x * self.coarse.scale
                y_level0 = self.window.y + y * self.coarse.scale
                errors.append(Error(int(area), missed, caption, self.example, x_level0, y_level0))
        return errors


def _truth_masks(truth: Truth, data: Dataset, window: Window) -> tuple[Mask, Mask]:
    """The parasites' pixels, and all pixels that are scored. White cells and debris are left to the classifier."""
    codes = truth.codes(window)
    parasites = to_targets(codes, data) > 0
    background = (codes != UNKNOWN) & (codes < FIRST_CLASS)
    return parasites, parasites | background


def _count_overlap(predicted: Mask, parasites: Mask, known: Mask) -> Overlap:
    right = np.count_nonzero(predicted & parasites)
    scored = np.count_nonzero(predicted & known)
    return [int(right), int(scored), int(np.count_nonzero(parasites))]


def _count_hits(matching: froc.Matching) -> Hits:
    return [matching.found, len(matching.false)]


def held_out_fields(data: Dataset, predictor: ParasitePredictor, report: Reporter) -> Iterator[Field]:
    """The annotated fields of the validation slides."""
    for example in stepping(data.validation, report):
        truth = Truth(example, data)
        cell_px = predictor.cell_px(example.image)
        size = round(FIELD_PX * min(1, cell_px / WORKING_CELL_PX))  # predictors enlarge smaller cells
        for window in truth.cells(example.image.grid(), size, most_plain=PLAIN_FIELDS_PER_SLIDE, seed=0):
            yield Field(example, truth, data, window, cell_px)
