"""The Python names that the docs of a release show stay where they are."""

import pkgutil

import pytest

HELPERS = (
    "truth sameness segmenter confusion saved_time pictures networks weights forests caching arrays masks progress"
)
STATISTICS = "analysis:analyse study:Question study:Study study:Vote loading:load_study loading:Layout power:power"
ON_ARRAYS = "coefficients roc readers dawid_skene outlines"
NAMES = [f"training.methods.{name}" for name in ("interface:Method", *HELPERS.split())]
NAMES += [f"coverslip.stats.{name}" for name in (*STATISTICS.split(), *ON_ARRAYS.split())]


@pytest.mark.parametrize("name", NAMES)
def test_it_can_be_imported(name):
    assert pkgutil.resolve_name(name).__name__.endswith(name.rpartition(":")[2])
