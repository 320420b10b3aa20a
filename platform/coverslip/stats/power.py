"""How likely a design is to show that a model is non-inferior."""

import math

import numpy as np
import scipy

from coverslip.stats.intervals import Array, critical_t
from coverslip.stats.readers import corrected_correlation, newcombe
from coverslip.stats.study import Endpoint

SHARED_ERRORS = 0.3
"""The assumed correlation between two raters' errors, the model's included: some cases are hard for everyone."""
READER_SPREAD = 0.1
"""The assumed standard deviation of the experts' true accuracy p, over sqrt(p (1 - p)): three points at 90%."""


def power(
    *,
    cases: int,
    readers: int,
    positives: int | None = None,
    endpoint: Endpoint = "both",
    margin: float = 0.05,
    accuracy: float = 0.9,
    advantage: float = 0.0,
) -> float:
    """The chance, 0 to 1, of the verdict "non-inferior". It takes a few milliseconds.

    `readers` counts the experts, and `positives` the positive cases (by default half). The experts are right on a
    share `accuracy` of cases, and the model on `advantage` more. A design too small for a verdict has power 0.
    """
    positives = cases // 2 if positives is None else positives
    class_sizes = {
        "sensitivity": [positives],
        "specificity": [cases - positives],
        "accuracy": [cases],
    }
    sizes = class_sizes.get(endpoint, [positives, cases - positives])
    expert_accuracy, model_accuracy = np.clip([accuracy, accuracy + advantage], 0.001, 0.999).tolist()
    return math.prod(_measure_power(size, readers, margin, expert_accuracy, model_accuracy) for size in sizes)


def _measure_power(cases: int, readers: int, margin: float, expert_accuracy: float, model_accuracy: float) -> float:
    """The share of a grid of equally likely outcomes on which the verdict's own interval clears the margin."""
    if cases < 2 or readers < 2:
        return 0.0
    reader_variance = expert_accuracy * (1 - expert_accuracy) / cases
    model_variance = model_accuracy * (1 - model_accuracy) / cases
    between_readers = (READER_SPREAD**2 * cases + 1 - SHARED_ERRORS) * reader_variance / readers
    reader_covariance = SHARED_ERRORS * reader_variance
    model_covariance = SHARED_ERRORS * math.sqrt(reader_variance * model_variance)

    model_hits = np.ceil(scipy.special.bdtrik(_quantiles(200), cases, model_accuracy) - 1e-9).clip(0, cases)
    model_seen = model_hits[:, None] / cases
    # The experts' observed accuracy follows the model's in part, through the errors that they share.
    residual_sd = math.sqrt(between_readers + reader_covariance - model_covariance**2 / model_variance)
    noise = scipy.special.ndtri(_quantiles(50)) * residual_sd
    shared_shift = model_covariance / model_variance * (model_seen - model_accuracy)
    experts_seen = (expert_accuracy + shared_shift + noise).clip(0, 1)

    passes = []
    for between_seen in between_readers * scipy.special.chdtri(readers - 1, _quantiles(10)) / (readers - 1):
        experts_variance = between_seen + reader_covariance
        difference_variance = model_variance + experts_variance - 2 * model_covariance
        t = critical_t((readers - 1) * (difference_variance / between_seen) ** 2)
        experts_size = min(expert_accuracy * (1 - expert_accuracy) / experts_variance, cases * readers)
        correlation = corrected_correlation(model_covariance, model_variance, experts_variance, cases)
        low, _ = newcombe(model_seen, cases, experts_seen, experts_size, correlation, t)
        passes.append(low > -margin)
    return float(np.mean(passes))


def _quantiles(count: int) -> Array:
    """The middles of so many equal slices of probability."""
    return (np.arange(count) + 0.5) / count
