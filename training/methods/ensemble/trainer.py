"""Training the members, frozen or fine-tuned. Each has a folder of its name."""

from pathlib import Path

from training.methods.data import Dataset
from training.methods.ensemble import finetuning, frozen
from training.methods.ensemble.network import Backbone, weights_file
from training.methods.ensemble.recipes import COSTS, LOCATOR, Recipe
from training.methods.interface import Reporter
from training.methods.networks import WEIGHTS_FILE


def check_members(recipe: Recipe) -> None:
    """Fetch the members' weights, and try out the architectures that are not known to work."""
    for member in recipe.members:
        weights_file(member)
    if recipe.fine_tunes:
        weights_file(LOCATOR)
    for member in recipe.members:
        if member not in COSTS:
            Backbone(member, deep=True)


def fit_member(data: Dataset, recipe: Recipe, member: str, folder: Path, report: Reporter) -> None:
    """Train one member, unless that has been done."""
    member_folder = folder / member
    last_file = WEIGHTS_FILE if recipe.fine_tunes else frozen.HEAD_FILE
    if (member_folder / last_file).exists():
        return
    member_folder.mkdir(exist_ok=True)
    fit = finetuning.fit if recipe.fine_tunes else frozen.fit
    fit(data, recipe, member, member_folder, report)
