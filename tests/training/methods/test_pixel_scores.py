from types import SimpleNamespace

import pytest

from training.methods import pixel_scores


def test_the_published_pixel_counts_give_the_published_scores():
    true, false, missed = 2_456_456, 431_808, 669_049
    scores = pixel_scores.PixelScores(SimpleNamespace(targets=["tinea"], classes=["tinea"]))
    scores.by_case["all"][0] = [true, true + false, true + missed]
    dice, recall, precision = (metric.value.estimate for metric in scores.metrics())
    assert (precision, recall, dice) == pytest.approx((0.850, 0.786, 0.817), abs=0.0005)
