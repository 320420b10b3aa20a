"""The heat from which a peak counts as an object."""

import numpy as np

from training.methods.arrays import Mask, Values

THRESHOLD_FILE = "threshold.json"
CANDIDATES = np.linspace(0.08, 0.6, 53)
# Of all thresholds whose F1 is within the tolerance of the best, the one closest to the usual is taken. A network is
# surer of its few training objects than it will be of others, so their best threshold alone would be too high.
USUAL = 0.3
TOLERANCE = 0.003


def choose_threshold(heat: Values, is_right: Mask, marked: int) -> float:
    """From the peaks on annotated ground, of which some were paired with one of the `marked` objects."""
    is_counted = heat >= CANDIDATES[:, None]
    f1 = 2 * (is_counted & is_right).sum(axis=1) / np.maximum(is_counted.sum(axis=1) + marked, 1)
    good = CANDIDATES[f1 >= f1.max() - TOLERANCE]
    return round(float(good[np.abs(good - USUAL).argmin()]), 3)


def to_scores(heat: Values, threshold: float) -> Values:
    """A confidence that is one half at the threshold. Its odds are the square of those of the heat, shifted."""
    above = (heat.astype(float) * (1 - threshold)) ** 2
    below = ((1 - heat.astype(float)) * threshold) ** 2
    return above / (above + below)
