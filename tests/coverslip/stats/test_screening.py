import numpy as np
import pytest
from scipy import stats

from coverslip.stats.screening import leave_group_out_thresholds, supported_threshold


@pytest.mark.parametrize(("sensitivity", "needed"), [(0.98, 149), (0.99, 299), (0.995, 598)])
def test_there_is_no_threshold_until_enough_positives_vouch_for_it(sensitivity, needed):
    scores = np.linspace(0.2, 1, needed)
    assert (supported_threshold(scores[1:], sensitivity), supported_threshold(scores, sensitivity)) == (None, 0.2)


def test_more_positives_allow_as_many_misses_as_the_binomial_does():
    missed = supported_threshold(np.arange(500.0), 0.98)
    assert stats.binom.cdf(missed, 500, 0.02) <= 0.05 < stats.binom.cdf(missed + 1, 500, 0.02)


def test_a_threshold_fixed_beforehand_knows_nothing_of_its_own_case():
    scores, positive = np.array([0.2, 0.3, 0.6, 0.9, 0.1]), np.array([True, True, True, True, False])
    assert leave_group_out_thresholds(scores, positive, np.array([0, 0, 1, 2, 3]), 0.99).tolist() == [
        0.6,
        0.6,
        0.2,
        0.2,
        0.2,
    ]
