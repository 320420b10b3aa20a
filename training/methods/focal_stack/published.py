"""The counter as published: two segmentations, the ten features of each plane, and the filter of its Table 1."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from training.methods.arrays import Values
from training.methods.focal_stack.contrast import Grey, Image, estimate_noise, vote_planes
from training.methods.focal_stack.outlines import Outlines, from_contours
from training.methods.focal_stack.shape import CIRCLES, CONCAVITIES, FILLED_AREA, LENGTH_POWERS, NAMES, ten_features
from training.methods.masks import otsu

PLANES = 5
PLANES_TO_PASS = 3
TYPE_VALUES = {
    "budding": (624, 121, 46, 30, 0.75, 852, 1448, 0.74, 1, 2),
    "two-circle": (807, 138, 52, 33, 0.78, 1107, 1685, 0.72, 2, 2),
    "three-circle": (1058, 185, 66, 37, 0.86, 1447, 2814, 0.53, 3, 4),
}
"""The paper's Table 1: the ten features of a typical fungus of each type."""
PAPER_CELL_PX = 2 * math.sqrt(TYPE_VALUES["two-circle"][FILLED_AREA] / math.pi)
"""The diameter of the fungi that the published pixel limits are for."""
MIN_AREA_PX = 400
MAX_AREA_PX = 1500
FILTER_LOW_FACTOR = 0.7
FILTER_HIGH_FACTOR = 1.5
BOTTOM_HAT_PX = 41
CROP_MARGIN_PX = 4
MIN_THRESHOLD_OVER_NOISE = 4


@dataclass(frozen=True)
class Components:
    """Segmented objects. `features` are (component, plane, feature), as if at the published magnification."""

    outlines: Outlines
    features: Values


def _choose_planes(plane_count: int) -> list[int]:
    """The indices of five planes that are evenly spread over the stack. Of fewer than five, some are repeated."""
    return np.rint(np.linspace(0, plane_count - 1, PLANES)).astype(int).tolist()


def segment(stack: Grey, unit: float) -> Components:
    """The dark objects on a bright ground. `unit` is the diameter of our fungi over `PAPER_CELL_PX`."""
    chosen = _choose_planes(len(stack))
    distinct = set(chosen)
    mask = vote_planes(_bottom_hat_mask(stack[index], unit) for index in distinct)
    count, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
    margin = math.ceil(CROP_MARGIN_PX * unit)
    contours = []
    features = []
    for label in range(1, count):
        left, top, width, height, area = stats[label].tolist()
        if not MIN_AREA_PX <= area / unit**2 <= MAX_AREA_PX:
            continue
        component = (labels[top : top + height, left : left + width] == label).view(np.uint8)
        found, _ = cv2.findContours(component, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top))
        contours.append(found[0])
        crop = np.s_[max(0, top - margin) : top + height + margin, max(0, left - margin) : left + width + margin]
        by_plane = {index: ten_features(_darker_part(stack[index][crop])) for index in distinct}
        features.append([by_plane[index] / unit**LENGTH_POWERS for index in chosen])
    return Components(from_contours(contours), np.reshape(features, (-1, PLANES, len(NAMES))))


def _bottom_hat_mask(plane: Grey, unit: float) -> Image:
    side = 2 * round(BOTTOM_HAT_PX * unit / 2) + 1
    hat = cv2.morphologyEx(plane, cv2.MORPH_BLACKHAT, np.ones((side, side), np.uint8))
    # Otsu's method parts any picture in two; in a sparse or blank field it would part the noise.
    noise_ceiling = np.median(hat[::8, ::8]) + MIN_THRESHOLD_OVER_NOISE * estimate_noise(hat)
    return (hat > max(otsu(hat), noise_ceiling)).view(np.uint8)


def _darker_part(crop: Image) -> Image:
    _, mask = cv2.threshold(crop, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)
    return mask


def is_plausible(features: Values) -> Values:
    """For each row of ten features, whether it could be a fungus."""
    low = FILTER_LOW_FACTOR * np.array(TYPE_VALUES["budding"])
    high = FILTER_HIGH_FACTOR * np.array(TYPE_VALUES["three-circle"])
    in_range = ((low <= features) & (features <= high))[..., :CIRCLES].all(axis=-1)
    return in_range & np.isin(features[..., CIRCLES], (1, 2, 3)) & np.isin(features[..., CONCAVITIES], (2, 4))


def passes_filter(features: Values) -> Values:
    """For each component, whether it is plausible in enough of its planes."""
    return is_plausible(features).sum(axis=1) >= PLANES_TO_PASS
