import numpy as np
import pytest

from coverslip.stats.estimates import pooled_ratio


def test_few_cases_give_their_own_values_instead_of_an_interval():
    figure = pooled_ratio({"a": (1, 2), "b": (5, 6), "c": (0, 0)}, undefined="")
    assert (figure.estimate, figure.n, figure.low) == (0.75, 3, None)
    assert figure.cases == {"a": 0.5, "b": 5 / 6, "c": None}


def test_the_interval_is_over_cases_not_pixels():
    shares = np.random.default_rng(0).uniform(0.4, 1, 40)
    figure = pooled_ratio({str(case): (share * 1e6, 1e6) for case, share in enumerate(shares)}, undefined="")
    assert figure.high - figure.low == pytest.approx(2 * 1.96 * shares.std() / 40**0.5, rel=0.1)


@pytest.mark.parametrize(("found", "interval"), [(5, (0.7225, 1)), (0, (0, 0.2775))])
def test_cases_that_are_all_alike_give_wilsons_interval_over_those_that_count(found, interval):
    figure = pooled_ratio({str(case): (found, 5) if case < 10 else (0, 0) for case in range(50)}, undefined="")
    assert (figure.low, figure.high) == pytest.approx(interval, abs=1e-4)


def test_undefined_says_why():
    figure = pooled_ratio({"a": (0, 0)}, undefined="nothing was outlined")
    assert (figure.estimate, figure.reason) == (None, "nothing was outlined")
