"""The counter as published: two segmentations, the ten features of each plane, and the filter of its Table 1."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from training.methods.arrays import Values
from training.methods.focal_stack.contrast import Grey, Image, noise_of, voted
from training.methods.focal_stack.outlines import Outlines, from_contours
from training.methods.focal_stack.shape import CIRCLES, CONCAVITIES, NAMES, POWERS, ten_features
from training.methods.masks import otsu

PLANES, PLANES_TO_PASS = 5, 3
TYPE_VALUES = {
    "budding": (624, 121, 46, 30, 0.75, 852, 1448, 0.74, 1, 2),
    "two-circle": (807, 138, 52, 33, 0.78, 1107, 1685, 0.72, 2, 2),
    "three-circle": (1058, 185, 66, 37, 0.86, 1447, 2814, 0.53, 3, 4),
}
CELL_PX = 2 * math.sqrt(TYPE_VALUES["two-circle"][5] / math.pi)
"""The published pixel limits are for fungi of this diameter. A `unit` is ours over it."""
AREA_RANGE, RANGE = (400, 1500), (0.7, 1.5)
HAT_PX, CUT_MARGIN_PX = 41, 4
ABOVE_NOISE = 4


@dataclass(frozen=True)
class Components:
    """`features` are (component, plane, feature), as if at the published magnification."""

    outlines: Outlines
    features: Values


def five_of(planes: int) -> list[int]:
    """Evenly spread over the stack; fewer than five are repeated."""
    return np.rint(np.linspace(0, planes - 1, PLANES)).astype(int).tolist()


def segment(stack: Grey, unit: float) -> Components:
    """Of dark objects on a bright ground."""
    chosen = five_of(len(stack))
    masks = {index: _bottom_hat_mask(stack[index], unit) for index in set(chosen)}
    count, labels, stats, _ = cv2.connectedComponentsWithStats(voted(masks.values()))
    contours, features, margin = [], [], math.ceil(CUT_MARGIN_PX * unit)
    for label in range(1, count):
        left, top, width, height, area = stats[label].tolist()
        if AREA_RANGE[0] <= area / unit**2 <= AREA_RANGE[1]:
            own = (labels[top : top + height, left : left + width] == label).view(np.uint8)
            contours.append(cv2.findContours(own, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top))[0][0])
            cut = np.s_[max(0, top - margin) : top + height + margin, max(0, left - margin) : left + width + margin]
            measured = {index: ten_features(_darker_part(stack[index][cut])) for index in masks}
            features.append([measured[index] / unit**POWERS for index in chosen])
    return Components(from_contours(contours), np.reshape(features, (-1, PLANES, len(NAMES))))


def _bottom_hat_mask(plane: Grey, unit: float) -> Image:
    side = 2 * round(HAT_PX * unit / 2) + 1
    hat = cv2.morphologyEx(plane, cv2.MORPH_BLACKHAT, np.ones((side, side), np.uint8))
    # Otsu's method parts any picture in two; in a sparse or blank field it would part the noise.
    return (hat > max(otsu(hat), np.median(hat[::8, ::8]) + ABOVE_NOISE * noise_of(hat))).view(np.uint8)


def _darker_part(cut: Image) -> Image:
    return cv2.threshold(cut, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1]


def plausible(features: Values) -> Values:
    """For each row of ten features, whether it could be a fungus."""
    low, high = RANGE[0] * np.array(TYPE_VALUES["budding"]), RANGE[1] * np.array(TYPE_VALUES["three-circle"])
    in_range = ((low <= features) & (features <= high))[..., :CIRCLES].all(axis=-1)
    return in_range & np.isin(features[..., CIRCLES], (1, 2, 3)) & np.isin(features[..., CONCAVITIES], (2, 4))


def passes_filter(features: Values) -> Values:
    return plausible(features).sum(axis=1) >= PLANES_TO_PASS
