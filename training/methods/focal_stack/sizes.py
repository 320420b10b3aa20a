"""How large the cells are: measured on a slide, or learnt from the marks of a project."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from coverslip.errors import CoverslipError
from coverslip.imaging.coordinates import Window
from training.methods.arrays import Arrays, Values
from training.methods.caching import remembered
from training.methods.data import SlideImage
from training.methods.focal_stack.candidates import blobs
from training.methods.focal_stack.contrast import contrast_of
from training.methods.focal_stack.features import DIAMETER, PROMINENCE, describe, stands_out, typical_diameter
from training.methods.focal_stack.labels import Known, evenly
from training.methods.focal_stack.outlines import diameters, on_slide, sampled
from training.methods.focal_stack.pairing import best_outlines, without_overlap

SURVEY_PX, SURVEYED_REGIONS, SURVEYED_SLIDES = 1536, 6, 24
LEAST_CELL_PX, ENOUGH_OBJECTS, ENOUGH_ON_A_SLIDE = 4, 10, 40
# Pictures are halved as long as the smallest and the typical cell keep this many pixels.
SMALLEST_AT_LEAST, TYPICAL_AT_LEAST = 9, 20
WIDEST_RANGE, MIXED, SAME_SCALE = 8, 2, 0.03


@dataclass(frozen=True)
class Sizes:
    """Diameters in working pixels. Each of those is `scale` level-0 pixels on a slide that has this `mpp`, or on which
    somebody has entered `cell_px`. `bright` says whether the cells are mostly brighter than the ground, and
    `mixed` whether their size differs much from field to field.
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
    def around(cls, small: float, cell: float, large: float, mpp: float | None = None, bright: bool = False) -> "Sizes":
        scale = 2.0 ** max(0, math.floor(math.log2(min(small / SMALLEST_AT_LEAST, cell / TYPICAL_AT_LEAST))))
        # In coarse steps, so that a few more labels seldom make the remembered candidates useless.
        low, high = (step(2 * math.log2(size / scale)) for step, size in ((math.floor, small), (math.ceil, large)))
        return cls(2 ** (low / 2), cell / scale, 2 ** (high / 2), scale, cell, mpp, bright)

    def scale_on(self, slide: SlideImage) -> float:
        return self.scale * _zoom(slide, self.cell_px, self.mpp)


def _zoom(slide: SlideImage, cell_px: float | None, mpp: float | None) -> float:
    zoom = slide.cell_px / cell_px if slide.cell_px and cell_px else mpp / slide.mpp if mpp and slide.mpp else 1.0
    return 1.0 if abs(zoom - 1) < SAME_SCALE else zoom


def _survey(slide: SlideImage, window: Window) -> Arrays:
    """Blobs of any size."""

    def compute() -> Arrays:
        largest = max(48, min(window.width, window.height) / 5)
        contrast = contrast_of(slide.reader.read_planes(window), LEAST_CELL_PX, largest / 2)
        outlines = blobs(contrast, LEAST_CELL_PX, largest)
        within = (outlines + outlines.mean(axis=1, keepdims=True)) / 2
        bright, dark = (sampled(each, np.hstack([within, outlines])) for each in (contrast.bright, contrast.dark))
        return {"outlines": outlines, "features": describe(outlines, contrast), "bright": (bright - dark).mean(axis=1)}

    return remembered(slide, f"counter-survey-1-{window.x:g}-{window.y:g}-{window.scale:g}", compute)


def _survey_grid(slide: SlideImage) -> Window:
    """A large camera has large cells, and its field is looked at whole. A scan is sampled at full size."""
    ratio = max(slide.width, slide.height) / (2 * SURVEY_PX)
    return slide.grid(2 if 1 < ratio <= 2 else 1)


def measure_cell(slide: SlideImage) -> float | None:
    """The diameter of the typical object that stands out, in level-0 pixels; None on a blank slide."""

    def compute() -> Arrays:
        grid, found = _survey_grid(slide), list[Values]()
        for cell in evenly(list(grid.cells(SURVEY_PX)), SURVEYED_REGIONS):
            survey = _survey(slide, window := grid.cell(*cell, SURVEY_PX))
            clear = stands_out(survey["features"])
            features, outlines = survey["features"][clear], on_slide(survey["outlines"][clear], window)
            found += list(features[without_overlap(outlines, features[:, PROMINENCE])])
            if len(found) >= ENOUGH_OBJECTS:
                break
        return {"diameter": np.array([typical_diameter(np.array(found)) * grid.scale if found else 0.0])}

    return float(remembered(slide, "counter-cell-1", compute)["diameter"][0]) or None


def _marked_objects(known: Known) -> Iterator[tuple[float, float]]:
    """The diameter of each target in level-0 pixels, and how much brighter than the ground: 0 if it was not seen."""
    slide, shapes = known.example.image, known.target_shapes
    boxed = np.array([mark.kind == "box" for mark in known.targets])
    drawn = diameters(shapely.area(shapes) * np.where(boxed, np.pi / 4, 1))
    grid, seen = _survey_grid(slide), dict[int, tuple[float, float]]()
    busiest = sorted(known.regions(grid, SURVEY_PX), key=lambda each: -shapely.intersects(each.box, shapes).sum())
    for window in busiest[:SURVEYED_REGIONS]:
        if len(seen) >= min(ENOUGH_ON_A_SLIDE, 0.4 * len(shapes)):
            break
        survey = _survey(slide, window)
        features = survey["features"]
        for mark, at in best_outlines(shapes, on_slide(survey["outlines"], window), features[:, PROMINENCE])[0].items():
            seen[mark] = features[at, DIAMETER] * grid.scale, survey["bright"][at]
    for index, shape in enumerate(shapes):
        size, bright = seen.get(index, (0.0, 0.0))
        if shape.area or size:
            yield drawn[index] if shape.area else size, bright


def learn_sizes(slides: Sequence[Known], mpp: float | None) -> Sizes:
    entered = [each.example.image for each in slides if each.example.image.cell_px]
    cell_px = float(np.median([(each.cell_px or 0) / _zoom(each, None, mpp) for each in entered])) if entered else None
    measured = [
        np.array(objects) / (_zoom(known.example.image, cell_px, mpp), 1)
        for known in evenly([each for each in slides if each.targets], SURVEYED_SLIDES)
        if (objects := list(_marked_objects(known)))
    ]
    if not measured:
        raise CoverslipError(
            "Nothing stands out from the background where the points are. Check that they belong to these slides, "
            "or outline a few objects instead."
        )
    size, bright = np.concatenate(measured).T
    typical = float(np.median(size))
    # A slide's own median counts too, so that a rare, larger or smaller kind is not taken for an outlier.
    medians = [np.median(each[:, 0]) for each in measured if len(each) >= 5]
    ends = [*np.percentile(size, [2, 98]), *medians]
    small, large = np.clip([0.75 * min(ends), 1.4 * max(ends)], typical / WIDEST_RANGE, typical * WIDEST_RANGE * 1.4)
    sizes = Sizes.around(max(3, small), typical, max(8, large), mpp, bool(np.sign(bright).sum() > 0))
    return replace(sizes, cell_px=cell_px or typical, mixed=bool(medians and max(medians) > MIXED * min(medians)))
