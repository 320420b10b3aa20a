"""How likely a design is to show that a model is non-inferior."""

from coverslip.stats.study import Endpoint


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
    raise NotImplementedError
