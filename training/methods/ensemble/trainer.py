"""Training and loading members of either kind. Each has a folder of its name."""

from pathlib import Path

from training.methods.data import Dataset
from training.methods.ensemble import finetuning, frozen
from training.methods.ensemble.network import weights_of
from training.methods.ensemble.recipes import COSTS, SCOUT, Recipe
from training.methods.ensemble.trunks import Network
from training.methods.interface import Reporter
from training.methods.networks import WEIGHTS_FILE

Member = frozen.FrozenMember | finetuning.TunedMember


def check_members(recipe: Recipe) -> None:
    """Fetches their weights, and tries those that are not known to work."""
    for member in (*recipe.members, *([SCOUT] if recipe.epochs else [])):
        weights_of(member)
    for member in recipe.members:
        if member not in COSTS:
            Network(member, deep=True)


def fit_member(data: Dataset, recipe: Recipe, member: str, folder: Path, report: Reporter) -> None:
    if not (folder / member / (WEIGHTS_FILE if recipe.epochs else frozen.HEAD_FILE)).exists():
        (folder / member).mkdir(exist_ok=True)
        (finetuning.fit if recipe.epochs else frozen.fit)(data, recipe, member, folder / member, report)


def load_member(recipe: Recipe, member: str, folder: Path) -> Member:
    return (finetuning.TunedMember if recipe.epochs else frozen.FrozenMember).load(member, recipe, folder / member)
