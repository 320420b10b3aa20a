"""On the import path of a server, this shortens its quick rounds. benchmarks/ runs the whole schedules."""

from dataclasses import replace

from training.methods.blood_film.recipes import STAGE_RECIPES
from training.methods.unet import recipes

FIXED = {"steps": 60, "batch": 8, "checks": 0, "max_seconds": None}  # the same on a busy machine
recipes.RECIPES["quick"] = replace(recipes.RECIPES["quick"], **FIXED)
recipes.CONTINUED = replace(recipes.CONTINUED, **FIXED)
STAGE_RECIPES["quick"] = replace(STAGE_RECIPES["quick"], trees=60)
