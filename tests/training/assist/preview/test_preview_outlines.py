"""From synthetic scores to outlines."""

import numpy as np
import pytest

from coverslip.imaging.coordinates import Window
from training.assist.preview.outlines import outlines
from training.assist.subject import Subject

WINDOW = Window(1000, 2000, 40, 30, 4)
BOTH = np.array([True, True])


def disc(x, y, radius):
    rows, columns = np.mgrid[:30, :40] + 0.5
    return (radius + 0.5 - np.hypot(columns - x, rows - y)).clip(0, 1).astype(np.float32)


@pytest.mark.parametrize(("objects", "count"), [(True, 2), (False, 1)])
def test_touching_things_are_split_only_where_they_are_counted(objects, count):
    touching = np.maximum(disc(12, 15, 5), disc(21, 15, 5))
    scores = np.stack([touching, 0 * touching], axis=2)
    found = list(outlines(scores, WINDOW, Subject((7, 9), frozenset({7, 9}), objects), BOTH))
    assert [class_id for class_id, _ in found] == [7] * count
    assert sum(outline.area for _, outline in found) == pytest.approx(touching.sum() * 16, rel=0.05)
    assert min(outline.bounds[0] for _, outline in found) == pytest.approx(1000 + 4 * 7, abs=1)


def test_a_target_is_cut_out_of_the_tissue_around_it():
    scores = np.stack([disc(20, 15, 6), np.ones((30, 40), np.float32)], axis=2)
    found = dict(outlines(scores, WINDOW, Subject((7, 9), frozenset({7}), False), BOTH))
    assert (found[7] & found[9]).area < 0.03 * found[7].area
    assert found[7].area + found[9].area == pytest.approx(WINDOW.box.area, rel=0.01)
