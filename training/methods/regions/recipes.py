"""The presets, and the plan that a round derives from one of them and the data."""

from dataclasses import asdict, dataclass, replace

from coverslip.wording import listed
from training.methods.data import Dataset
from training.methods.dense.magnification import chosen_shrink, is_left_open, working_mpp
from training.methods.dense.recipe import NetworkRecipe, median_mpp
from training.methods.interface import Plan, Request
from training.methods.regions.scale import choose_shrink
from training.methods.regions.strokes import drawn_classes

NEW_CLASS = -1


@dataclass(frozen=True, kw_only=True)
class Recipe(NetworkRecipe):
    variation: float
    """How strongly the stain of the crops is varied, from 0 to 1. A short schedule cannot learn from much."""
    classes: int = 1
    untaught: tuple[int, ...] = ()
    """The places of the classes of which nothing is drawn. Their maps stay empty."""
    inherited: tuple[int, ...] = ()
    """In a continued round, each class's place among those of the earlier version, or `NEW_CLASS`."""

    @property
    def outputs(self) -> int:
        """The first is the background."""
        return self.classes + 1

    @property
    def stride(self) -> int:
        """Regions are predicted in tiles of the crops' size, on one grid for the whole slide."""
        return self.crop_px


STANDARD = Recipe(
    encoder="convnext_atto.d2_in1k",
    decoder=(64, 24),
    patch_px=256,
    crop_px=128,
    batch=8,
    steps=2000,
    learning_rate=3e-3,
    encoder_rate=0.05,
    halo_px=64,
    gflop_per_crop=3.5,
    checks=8,
    max_seconds=480,
    min_steps=300,
    variation=1.0,
)
QUICK = replace(STANDARD, encoder_rate=0.1, batch=6, steps=360, checks=2, max_seconds=40, min_steps=100, variation=0.5)
RECIPES = {"quick": QUICK, "standard": STANDARD}
CONTINUED = replace(QUICK, steps=120, learning_rate=1.5e-3, checks=0, max_seconds=13, min_steps=40)


def make_plan(data: Dataset, request: Request) -> Plan:
    recipe = _continued_recipe(data, request) or _fresh_recipe(data, request)
    drawn = drawn_classes(data.train)
    untaught = tuple(place for place, name in enumerate(data.targets) if name not in drawn)
    recipe = replace(recipe, seed=request.seed, classes=len(data.targets), untaught=untaught)
    if request.minutes:
        recipe = replace(recipe, max_seconds=request.minutes * 60, min_steps=1)
    return Plan(
        f"A map of every class, by a network on {recipe.description}",
        recipe.estimated_seconds,
        recipe.mpp,
        asdict(recipe),
        continues=recipe.generation > 0,
        caveats=_caveats([data.targets[place] for place in untaught]),
        regions=list(data.targets),
    )


def _fresh_recipe(data: Dataset, request: Request) -> Recipe:
    native_mpp = median_mpp(data)
    shrink = chosen_shrink(request, native_mpp) or choose_shrink(data.train, data.targets, native_mpp)
    return replace(RECIPES[request.preset], shrink=shrink, mpp=working_mpp(shrink, native_mpp))


def _continued_recipe(data: Dataset, request: Request) -> Recipe | None:
    """The recipe of a quick round that goes on from the earlier version's weights, if it can."""
    if request.preset != "quick" or request.earlier is None:
        return None
    earlier = Recipe.of(request.earlier.settings)
    if earlier.architecture != CONTINUED.architecture or bool(earlier.mpp) != bool(median_mpp(data)):
        return None
    if not is_left_open(request):
        fresh = _fresh_recipe(data, request)
        if (fresh.mpp or fresh.shrink) != (earlier.mpp or earlier.shrink):
            return None
    places = {request.earlier_names.get(name): place for place, name in enumerate(request.earlier.regions)}
    return replace(
        CONTINUED,
        mpp=earlier.mpp,
        shrink=earlier.shrink,
        generation=earlier.generation + 1,
        inherited=tuple(places.get(name, NEW_CLASS) for name in data.targets),
    )


def _caveats(untaught: list[str]) -> list[str]:
    if not untaught:
        return []
    return [f"Nothing is drawn of {listed(untaught)} on a training slide, so such tissue gets another class."]
