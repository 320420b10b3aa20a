"""Making and cleaning masks."""

import cv2
import numpy as np
from numpy.typing import NDArray

from training.methods.arrays import Mask, Values


def disc(radius: int) -> NDArray[np.uint8]:
    side = 2 * radius + 1
    return np.asarray(cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side)), np.uint8)


def filled(mask: Mask) -> Mask:
    """The mask with its holes filled. Holes are what the background cannot reach from the edge, not even diagonally."""
    outside = np.pad(mask, 1).astype(np.uint8)
    cv2.floodFill(outside, None, (0, 0), [2], flags=8)
    return outside[1:-1, 1:-1] != 2


def solid(mask: Mask) -> Mask:
    """The mask without its thin parts, such as the rims where two outlines merely differ about an edge."""
    return np.asarray(cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)) > 0)


def otsu(levels: Values) -> float:
    """Otsu's threshold: the highest grey level of the darker side."""
    return cv2.threshold(levels, 0, 255, cv2.THRESH_OTSU)[0]
