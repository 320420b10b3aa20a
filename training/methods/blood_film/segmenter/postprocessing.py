"""Turns a thresholded picture into objects, and has the paper's Otsu baseline."""

import cv2
import numpy as np
from numpy.typing import NDArray

from training.methods.arrays import Mask
from training.methods.blood_film.film import PAPER_CELL_PX
from training.methods.masks import disc, filled, otsu

# Both are at the paper's scale.
MIN_OBJECT_AREA_PX = 100
OTSU_DILATION_PX = 5


def clean_mask(mask: Mask, cell_px: float, cores: Mask | None = None) -> Mask:
    """Fills holes and drops small objects. With `cores`, it also drops the objects that have none.

    `cell_px` is the red-cell diameter in the mask's own pixels.
    """
    _, objects, stats, _ = cv2.connectedComponentsWithStats(filled(mask).view(np.uint8))
    keep = stats[:, cv2.CC_STAT_AREA] >= MIN_OBJECT_AREA_PX * (cell_px / PAPER_CELL_PX) ** 2
    keep[0] = False
    if cores is not None:
        keep &= np.bincount(objects[cores], minlength=len(keep)) > 0
    return keep.take(np.asarray(objects, np.int32))


def two_step_otsu(green: NDArray[np.uint8], cell_px: float) -> Mask:
    """The paper's baseline mask: the lower of Otsu's two thresholds, found with the background inverted."""
    from skimage.filters import threshold_multiotsu

    cells = green <= otsu(green)
    background_inverted = np.where(cells, green, 255 - green)
    histogram = np.bincount(background_inverted.ravel(), minlength=256)
    if np.count_nonzero(histogram) < 3:
        return np.zeros_like(cells)
    threshold = threshold_multiotsu(hist=(histogram, np.arange(256)), classes=3)[0]
    parasites = filled(green <= threshold)
    radius = round(OTSU_DILATION_PX * cell_px / PAPER_CELL_PX)
    return np.asarray(cv2.dilate(parasites.view(np.uint8), disc(radius)) > 0)
