"""The size of the cells: measured on a slide, or estimated from the marks of a project."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from coverslip.errors import CoverslipError
from coverslip.imaging.coordinates import Window
from training.methods.arrays import Arrays, Values
from training.methods.caching import remembered
from training.methods.data import SlideImage
from training.methods.focal_stack.candidates import find_blobs
from training.methods.focal_stack.contrast import measure_contrast
from training.methods.focal_stack.features import DIAMETER, PROMINENCE, candidate_features, stands_out, typical_diameter
from training.methods.focal_stack.labels import SlideLabels
from training.methods.focal_stack.outlines import equivalent_diameters, sample_image, to_polygons
from training.methods.focal_stack.pairing import match_candidates, suppress_overlaps
from training.methods.focal_stack.published import PAPER_CELL_PX
from training.methods.focal_stack.regions import sample_evenly

SURVEY_PX = 1536
SURVEYED_REGIONS = 6
SURVEYED_SLIDES = 24
MIN_CELL_PX = 4
ENOUGH_UNMARKED_OBJECTS = 10
ENOUGH_MARKED_OBJECTS = 40
MIN_TARGETS_FOR_MEDIAN = 5
# Pictures are halved as long as the smallest and the typical cell keep this many pixels.
MIN_SMALLEST_WORKING_PX = 9
MIN_TYPICAL_WORKING_PX = 20
MAX_SIZE_RATIO = 8  # of any cell to the typical one
MIXED_SIZE_RATIO = 2  # between the medians of two fields
ZOOM_TOLERANCE = 0.03


@dataclass(frozen=True)
class Sizes:
    """The smallest, typical and largest diameter of the cells, in working pixels.

    A working pixel is `scale` level-0 pixels on a slide that has this `mpp`, or on which somebody has entered this
    `cell_px`. `bright` says whether the cells are mostly brighter than the ground, and `mixed` whether their size
    differs much from field to field.
    """

    smallest: float
    typical: float
    largest: float
    scale: float
    cell_px: float
    mpp: float | None = None
    bright: bool = False
    mixed: bool = False

    @classmethod
    def from_level0(cls, smallest: float, typical: float, largest: float) -> "Sizes":
        """Chooses the working scale for diameters in level-0 pixels."""
        max_scale = min(smallest / MIN_SMALLEST_WORKING_PX, typical / MIN_TYPICAL_WORKING_PX)
        scale = 2.0 ** max(0, math.floor(math.log2(max_scale)))
        # The range moves in half octaves, so that a few more labels seldom make the cached candidates useless.
        low = math.floor(2 * math.log2(smallest / scale))
        high = math.ceil(2 * math.log2(largest / scale))
        return cls(2 ** (low / 2), typical / scale, 2 ** (high / 2), scale, cell_px=typical)

    def scale_on(self, slide: SlideImage) -> float:
        """The level-0 pixels of this slide to a working pixel."""
        return self.scale * _zoom(slide, self.cell_px, self.mpp)

    @property
    def paper_unit(self) -> float:
        """The working pixels to each pixel of the published method."""
        return self.cell_px / self.scale / PAPER_CELL_PX


def _zoom(slide: SlideImage, cell_px: float | None, mpp: float | None) -> float:
    """How much larger the cells are on this slide than on one with this cell diameter, or else this pixel size."""
    if slide.cell_px and cell_px:
        zoom = slide.cell_px / cell_px
    elif slide.mpp and mpp:
        zoom = mpp / slide.mpp
    else:
        return 1.0
    return 1.0 if abs(zoom - 1) < ZOOM_TOLERANCE else zoom


def _survey(slide: SlideImage, window: Window) -> Arrays:
    """The `outlines` and `features` of the window's blobs of any size, and how `bright` each is against the ground."""

    def compute() -> Arrays:
        largest = max(48, min(window.width, window.height) / 5)
        contrast = measure_contrast(slide.reader.read_planes(window), MIN_CELL_PX, largest / 2)
        outlines = find_blobs(contrast, MIN_CELL_PX, largest)
        halfway_in = (outlines + outlines.mean(axis=1, keepdims=True)) / 2
        points = np.hstack([halfway_in, outlines])
        brightness = (sample_image(contrast.bright, points) - sample_image(contrast.dark, points)).mean(axis=1)
        return {"outlines": outlines, "features": candidate_features(outlines, contrast), "bright": brightness}

    return remembered(slide, f"counter-survey-1-{window.x:g}-{window.y:g}-{window.scale:g}", compute)


def _survey_grid(slide: SlideImage) -> Window:
    """The field of a large camera, whose cells are large, is halved. Smaller fields and scans keep their full size."""
    is_large_camera = 2 * SURVEY_PX < max(slide.width, slide.height) <= 4 * SURVEY_PX
    return slide.grid(2 if is_large_camera else 1)


def measure_cell(slide: SlideImage) -> float | None:
    """The diameter of the typical object that stands out, in level-0 pixels; None on a blank slide."""
    stored = remembered(slide, "counter-cell-1", lambda: {"diameter": np.array([_typical_object_diameter(slide)])})
    return float(stored["diameter"][0]) or None


def _typical_object_diameter(slide: SlideImage) -> float:
    grid = _survey_grid(slide)
    objects = list[Values]()
    for cell in sample_evenly(list(grid.cells(SURVEY_PX)), SURVEYED_REGIONS):
        window = grid.cell(*cell, SURVEY_PX)
        survey = _survey(slide, window)
        clear = stands_out(survey["features"])
        features = survey["features"][clear]
        polygons = to_polygons(survey["outlines"][clear], window)
        objects.extend(features[suppress_overlaps(polygons, features[:, PROMINENCE])])
        if len(objects) >= ENOUGH_UNMARKED_OBJECTS:
            break
    return typical_diameter(np.array(objects)) * grid.scale if objects else 0.0


def _survey_targets(labels: SlideLabels) -> dict[int, tuple[float, float]]:
    """The diameter in level-0 pixels and the brightness of the blob at some of the targets, by the target's index."""
    slide = labels.example.image
    shapes = labels.target_shapes
    grid = _survey_grid(slide)
    windows = labels.regions(grid, SURVEY_PX)
    busiest_first = sorted(windows, key=lambda window: -shapely.intersects(window.box, shapes).sum())
    blobs: dict[int, tuple[float, float]] = {}
    for window in busiest_first[:SURVEYED_REGIONS]:
        if len(blobs) >= min(ENOUGH_MARKED_OBJECTS, 0.4 * len(shapes)):
            break
        survey = _survey(slide, window)
        features = survey["features"]
        matched, _ = match_candidates(shapes, to_polygons(survey["outlines"], window), features[:, PROMINENCE])
        for target, blob in matched.items():
            blobs[target] = (features[blob, DIAMETER] * grid.scale, survey["bright"][blob])
    return blobs


def _measure_targets(labels: SlideLabels) -> list[tuple[float, float]]:
    """Each target's diameter in level-0 pixels, and its brightness or 0. A point without a blob is left out."""
    is_box = np.array([mark.kind == "box" for mark in labels.targets])
    drawn_areas = shapely.area(labels.target_shapes) * np.where(is_box, np.pi / 4, 1)
    drawn_diameters = equivalent_diameters(drawn_areas)
    blobs = _survey_targets(labels)
    targets = []
    for index, shape in enumerate(labels.target_shapes):
        blob_diameter, brightness = blobs.get(index, (0.0, 0.0))
        if shape.area:
            targets.append((drawn_diameters[index], brightness))
        elif blob_diameter:
            targets.append((blob_diameter, brightness))
    return targets


def _entered_cell_px(slides: Sequence[SlideLabels], mpp: float | None) -> float | None:
    """The median of the diameters that people have entered, at this pixel size."""
    entered = []
    for labels in slides:
        image = labels.example.image
        if image.cell_px:
            entered.append(image.cell_px / _zoom(image, None, mpp))
    return float(np.median(entered)) if entered else None


def estimate_sizes(slides: Sequence[SlideLabels], mpp: float | None) -> Sizes:
    """The sizes of the marked targets. Raises if none can be measured."""
    cell_px = _entered_cell_px(slides, mpp)
    with_targets = [labels for labels in slides if labels.targets]
    by_slide = []
    for labels in sample_evenly(with_targets, SURVEYED_SLIDES):
        targets = _measure_targets(labels)
        if targets:
            by_slide.append(np.array(targets) / (_zoom(labels.example.image, cell_px, mpp), 1))
    if not by_slide:
        raise CoverslipError(
            "Nothing stands out from the background where the points are. Check that they belong to these slides, "
            "or outline a few objects instead."
        )
    diameters, brightness = np.concatenate(by_slide).T
    typical = float(np.median(diameters))
    # A slide's own median counts too, so that a rare, larger or smaller kind is not taken for an outlier.
    slide_medians = []
    for rows in by_slide:
        if len(rows) >= MIN_TARGETS_FOR_MEDIAN:
            slide_medians.append(np.median(rows[:, 0]))
    extremes = [*np.percentile(diameters, [2, 98]), *slide_medians]
    widened = [0.75 * min(extremes), 1.4 * max(extremes)]
    smallest, largest = np.clip(widened, typical / MAX_SIZE_RATIO, typical * MAX_SIZE_RATIO * 1.4)
    return replace(
        Sizes.from_level0(max(3, smallest), typical, max(8, largest)),
        cell_px=cell_px or typical,
        mpp=mpp,
        bright=bool(np.sign(brightness).sum() > 0),
        mixed=bool(slide_medians and max(slide_medians) > MIXED_SIZE_RATIO * min(slide_medians)),
    )
