from dataclasses import replace

import pytest

from training.methods.blood_film.recipes import STAGE_RECIPES


@pytest.fixture(autouse=True)
def small_stage_forests(monkeypatch):
    """Two dozen synthetic objects do not need hundreds of trees."""
    for preset in ("quick", "standard"):
        monkeypatch.setitem(STAGE_RECIPES, preset, replace(STAGE_RECIPES[preset], trees=60))
