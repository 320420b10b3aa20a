"""From each pixel's probability to objects: threshold, fill, and drop the small. And the paper's Otsu baseline."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from coverslip.imaging.coordinates import Window
from coverslip.imaging.reader import RGB
from training.methods.arrays import Mask, Plane
from training.methods.blood_film.film import PAPER_CELL_PX, cell_px_of, colour_objection, film_of
from training.methods.data import Dataset, SlideImage
from training.methods.interface import THRESHOLD, Output, Predictor, Reporter
from training.methods.masks import disc, filled, otsu

SMALLEST_PX, OTSU_DILATION_PX = 100, 5  # at the paper's scale


def cleaned(mask: Mask, cell_px: float, cores: Mask | None = None) -> Mask:
    """`cell_px` is in the mask's own pixels. If there are `cores`, only the objects that have one stay."""
    _, objects, stats, _ = cv2.connectedComponentsWithStats(filled(mask).view(np.uint8))
    keep = stats[:, cv2.CC_STAT_AREA] >= SMALLEST_PX * (cell_px / PAPER_CELL_PX) ** 2
    keep[0] = False
    if cores is not None:
        keep &= np.bincount(objects[cores], minlength=len(keep)) > 0
    return keep.take(np.asarray(objects, np.int32))


class Finder(Predictor, ABC):
    threshold = THRESHOLD
    core_margin = 0.0
    """An object must exceed the threshold by this much somewhere."""
    sweep = np.linspace(0.2, 0.98, 40)
    """The thresholds of its FROC curve."""
    in_colour = True
    """Whether the fields that it learnt from were."""
    colour_view = "restained"

    def __init__(self, usual_cell_px: float) -> None:
        self.usual_cell_px = usual_cell_px

    def cell_px(self, slide: SlideImage) -> float:
        return cell_px_of(slide, self.usual_cell_px)

    def objection(self, slide: SlideImage) -> str:
        return colour_objection(slide, self.in_colour)

    def as_seen(self, slide: SlideImage, pixels: RGB) -> RGB:
        return film_of(slide).restained(pixels)

    def off_colour(self, slide: SlideImage) -> float:
        return film_of(slide).off_colour

    @abstractmethod
    def probabilities(self, slide: SlideImage, window: Window) -> Plane: ...

    def variants(self, fold: Dataset, report: Reporter) -> Iterator[tuple[str, float, "Finder"]]:
        """The same with other blurs, for the report: the name of a curve, the blur, and its finder."""
        return iter(())

    def importances(self) -> dict[str, float]:
        return {}

    def mask(self, probabilities: Plane, cell_px: float, threshold: float | None = None) -> Mask:
        least = (self.threshold if threshold is None else threshold) - 1e-6
        cores = probabilities >= least + self.core_margin if self.core_margin else None
        return cleaned(probabilities >= least, cell_px, cores)

    def as_map(self, probabilities: Plane, cell_px: float) -> Plane:
        """Stretched so that its threshold becomes the common one, and made to agree with the cleaned mask."""
        slope = (1 - THRESHOLD) / (1 - self.threshold)
        above, below = (
            THRESHOLD + (probabilities - self.threshold) * slope,
            probabilities * (THRESHOLD / self.threshold),
        )
        if self.threshold > THRESHOLD:  # or every red cell would glow with half a probability
            below = THRESHOLD * (probabilities / self.threshold) ** 16
        margin = 1 / 255  # maps are stored in 8 bits
        inside = self.mask(probabilities, cell_px)
        return np.where(inside, above.clip(THRESHOLD + margin, 1), below.clip(0, THRESHOLD - margin)).astype(np.float32)

    def predict(self, slide: SlideImage, region: Window) -> Output:
        """An object on the region's edge is judged whole, with a cell's width of the slide around it."""
        cell_px = self.cell_px(slide) / region.scale
        x0, y0, x1, y1 = region.bounds
        room = x0, y0, slide.width - x1, slide.height - y1
        left, top, right, bottom = (max(0, math.floor(min(cell_px, each / region.scale))) for each in room)
        window = region.part(-left, -top, left + region.width + right, top + region.height + bottom)
        plane = self.as_map(self.probabilities(slide, window), cell_px)
        return Output(map=plane[None, top : top + region.height, left : left + region.width])


def two_step_otsu(green: NDArray[np.uint8], cell_px: float) -> Mask:
    """Otsu's lower threshold of three levels, found with the background inverted, is applied to the green channel."""
    from skimage.filters import threshold_multiotsu

    cells = green <= otsu(green)
    counts = np.bincount(np.where(cells, green, 255 - green).ravel(), minlength=256)
    if np.count_nonzero(counts) < 3:
        return np.zeros_like(cells)
    lowest = threshold_multiotsu(hist=(counts, np.arange(256)), classes=3)[0]
    reach = round(OTSU_DILATION_PX * cell_px / PAPER_CELL_PX)
    return np.asarray(cv2.dilate(filled(green <= lowest).view(np.uint8), disc(reach)) > 0)
