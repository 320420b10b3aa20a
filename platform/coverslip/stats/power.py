"""How likely a design is to show that a model is non-inferior."""

import math

import numpy as np
import scipy

from coverslip.stats.intervals import Array, critical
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
    sizes = {"sensitivity": [positives], "specificity": [cases - positives], "accuracy": [cases]}
    experts, model = np.clip([accuracy, accuracy + advantage], 0.001, 0.999).tolist()
    return math.prod(
        _power(size, readers, margin, experts, model) for size in sizes.get(endpoint, [positives, cases - positives])
    )


def _power(cases: int, readers: int, margin: float, experts: float, model: float) -> float:
    """The share of a grid of equally likely outcomes on which the verdict's own interval clears the margin."""
    if cases < 2 or readers < 2:
        return 0.0
    of_one, of_model = experts * (1 - experts) / cases, model * (1 - model) / cases
    between = (READER_SPREAD**2 * cases + 1 - SHARED_ERRORS) * of_one / readers
    common, shared = SHARED_ERRORS * of_one, SHARED_ERRORS * math.sqrt(of_one * of_model)
    model_seen = np.ceil(scipy.special.bdtrik(_quantiles(200), cases, model) - 1e-9).clip(0, cases)[:, None] / cases
    noise = scipy.special.ndtri(_quantiles(50)) * math.sqrt(between + common - shared**2 / of_model)
    experts_seen = (experts + shared / of_model * (model_seen - model) + noise).clip(0, 1)

    passes = []
    for between_seen in between * scipy.special.chdtri(readers - 1, _quantiles(10)) / (readers - 1):
        of_experts = between_seen + common
        t = critical((readers - 1) * ((of_model + of_experts - 2 * shared) / between_seen) ** 2)
        size = min(experts * (1 - experts) / of_experts, cases * readers)
        correlation = corrected_correlation(shared, of_model, of_experts, cases)
        passes.append(newcombe(model_seen, cases, experts_seen, size, correlation, t)[0] > -margin)
    return float(np.mean(passes))


def _quantiles(count: int) -> Array:
    return (np.arange(count) + 0.5) / count
