import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from sklearn.ensemble import RandomForestClassifier

from coverslip.errors import CoverslipError
from training.methods.forests import Forest


@pytest.fixture(scope="module")
def fitted():
    x = np.random.default_rng(0).normal(size=(300, 4)).astype(np.float32)
    return RandomForestClassifier(20, random_state=0, min_samples_leaf=3).fit(x, 2 * (x[:, 0] > 0) + 3 * (x[:, 1] > 1))


def test_a_stored_forest_answers_exactly_as_scikit_learn(fitted, tmp_path):
    Forest.of(fitted).save(tmp_path / "forest.safetensors")
    forest, x = Forest.load(tmp_path / "forest.safetensors"), np.random.default_rng(1).normal(size=(40_000, 4))
    assert forest.classes.tolist() == [0, 2, 3, 5]
    assert np.array_equal(forest.probabilities(x), fitted.predict_proba(x))
    with pytest.raises(CoverslipError, match="other features"):
        forest.probabilities(x[:, :2])


@pytest.mark.parametrize(
    ("array", "value"), [("left", 10**6), ("right", 0), ("right", -1), ("feature", 4), ("sizes", 5)]
)
def test_a_forest_that_points_outside_itself_is_refused(fitted, tmp_path, array, value):
    Forest.of(fitted).save(path := tmp_path / "forest.safetensors")
    arrays = {name: each.copy() for name, each in load_file(path).items()}
    arrays[array][0] = value
    save_file(arrays, tmp_path / "changed.safetensors")
    with pytest.raises(CoverslipError, match="damaged"):
        Forest.load(tmp_path / "changed.safetensors")
