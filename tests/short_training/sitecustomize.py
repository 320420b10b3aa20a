"""On the import path of a server, this shortens its quick rounds. benchmarks/ runs the whole schedules."""

from dataclasses import replace

from training.methods.blood_film.recipes import STAGE_RECIPES
from training.methods.cells import recipes as cell_recipes
from training.methods.regions import recipes as region_recipes
from training.methods.unet import recipes

FIXED = {"steps": 60, "batch": 8, "checks": 0, "max_seconds": None}  # the same on a busy machine
recipes.RECIPES["quick"] = replace(recipes.RECIPES["quick"], **FIXED)
recipes.CONTINUED = replace(recipes.CONTINUED, **FIXED)
region_recipes.RECIPES["quick"] = replace(region_recipes.QUICK, crop_px=64, **FIXED)
region_recipes.CONTINUED = replace(region_recipes.CONTINUED, crop_px=64, **FIXED)
cell_recipes.RECIPES["quick"] = replace(cell_recipes.QUICK, **FIXED)
cell_recipes.CONTINUED = replace(cell_recipes.CONTINUED, **FIXED)
STAGE_RECIPES["quick"] = replace(STAGE_RECIPES["quick"], trees=60)
