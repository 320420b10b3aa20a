"""The three presets, and the plan that a round derives from one of them and the data."""

import math
from dataclasses import asdict, dataclass, replace

import numpy as np

from coverslip.wording import listed
from training.methods.data import Dataset
from training.methods.dense.recipe import NetworkRecipe, median_mpp
from training.methods.further_classes import outlined_further_classes
from training.methods.interface import Plan, Request

PAPER_MPP = 0.2743
PAPER_EPOCHS = 30
PAPER_MIN_STEPS = 1000
# Targets are shrunk until they are about this wide: enough to outline them, and more context for the same work.
WORKING_WIDTH_PX = 4
SHRINK_FACTORS = (1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0)
COARSEST_MPP = 0.85
SLIDES_MEASURED = 30
FEWEST_TYPICAL_OUTLINES = 30
FURTHER_HEAD_WORK = 1.2  # times that of a step without it
DECODER_WORK = 0.65  # times that of a step in which the encoder learns too
MOST_NAMED = 12
# A quick round leaves a well-trained encoder as it is, until this many rounds or this share of new marks have come.
MOST_DECODER_ROUNDS = 9
MOST_NEW_MARKS = 0.1
SETTLING_SECONDS = 120  # a standard round with less time than this leaves no well-trained encoder


@dataclass(frozen=True, kw_only=True)
class Recipe(NetworkRecipe):
    dice_weight: float
    sampling: str
    targets: int = 1
    further: int = 0
    """The number of further classes, whose names are the plan's `regions`."""
    earlier_outputs: tuple[int, ...] = ()
    """For each of them: its number, from 1, in the version that is continued, or 0 if it is new."""
    encoder_marks: int = 0
    """How many marks there were when the encoder last learnt. 0 unless it stems from a standard round."""
    decoder_rounds: int = 0
    """For how many rounds, this one included, only the decoder has learnt."""

    @property
    def as_published(self) -> bool:
        """Whether crops are sampled and augmented as in the paper."""
        return self.sampling == "paper"

    @property
    def outputs(self) -> int:
        """The first is everything that is no target."""
        return self.targets + 1


STANDARD = Recipe(
    encoder="resnet18.a1_in1k",
    blocks=1,
    decoder=(64, 32, 16, 8),
    patch_px=256,
    crop_px=80,
    batch=12,
    steps=2000,
    learning_rate=3e-3,
    encoder_rate=0.3,
    dice_weight=0.5,
    sampling="balanced",
    halo_px=48,
    gflop_per_crop=1.15,
    checks=16,
    max_seconds=480,
    min_steps=800,
)
RECIPES = {
    "quick": replace(STANDARD, crop_px=64, gflop_per_crop=0.75, steps=300, checks=4, max_seconds=40, min_steps=200),
    "standard": STANDARD,
    "paper": Recipe(
        encoder="resnet50.a1_in1k",
        decoder=(256, 128, 64, 32, 16),
        patch_px=340,
        crop_px=224,
        batch=8,
        steps=0,
        learning_rate=5e-4,
        encoder_rate=1,
        dice_weight=0.1,
        sampling="paper",
        halo_px=48,
        gflop_per_crop=49,
        checks=PAPER_EPOCHS,
    ),
}
# No checks: the last state is kept, so that the validation cases have no say in it and cost no time.
CONTINUED = replace(RECIPES["quick"], steps=120, learning_rate=1.5e-3, checks=0, max_seconds=13, min_steps=80)


def make_plan(data: Dataset, request: Request) -> Plan:
    native_mpp = median_mpp(data)
    earlier = _recipe_to_continue(request, native_mpp)
    if earlier:
        recipe = replace(CONTINUED, mpp=earlier.mpp, shrink=earlier.shrink, generation=earlier.generation + 1)
    elif request.preset == "paper":
        recipe = _paper_recipe(data, native_mpp)
    else:
        shrink = _choose_shrink(data, native_mpp)
        mpp = round(native_mpp * shrink, 6) if native_mpp else None
        recipe = replace(RECIPES[request.preset], shrink=shrink, mpp=mpp)
    recipe = replace(recipe, seed=request.seed, targets=len(data.targets))
    if request.minutes:
        recipe = replace(recipe, max_seconds=request.minutes * 60, min_steps=1)
    further = [] if recipe.as_published else outlined_further_classes(data)
    if further:
        recipe = replace(recipe, further=len(further), gflop_per_crop=recipe.gflop_per_crop * FURTHER_HEAD_WORK)
    marks = sum(example.tally.total() + bool(example.label) for example in data.train)
    if earlier:
        recipe = replace(recipe, earlier_outputs=_earlier_outputs(further, request))
        recipe = _sparing_the_encoder(recipe, earlier, marks)
    elif request.preset == "standard" and (recipe.max_seconds or math.inf) >= SETTLING_SECONDS:
        recipe = replace(recipe, encoder_marks=marks)
    summary = f"A U-Net on {recipe.description}"
    if further:
        summary += f" It also maps {listed(further, MOST_NAMED)}."
    plan = Plan(summary, recipe.estimated_seconds, recipe.mpp, asdict(recipe), continues=earlier is not None)
    return replace(plan, regions=further, caveats=[] if recipe.as_published else _caveats(data, further))


def _sparing_the_encoder(recipe: Recipe, earlier: Recipe, marks: int) -> Recipe:
    """After a few corrections to a well-trained network, its decoder alone learns them, with under half the work."""
    if not earlier.encoder_marks:
        return recipe
    has_much_to_learn = abs(marks - earlier.encoder_marks) > MOST_NEW_MARKS * earlier.encoder_marks
    has_new_class = 0 in recipe.earlier_outputs
    if has_much_to_learn or has_new_class or earlier.decoder_rounds >= MOST_DECODER_ROUNDS:
        return replace(recipe, encoder_marks=marks)
    return replace(
        recipe,
        encoder_marks=earlier.encoder_marks,
        decoder_rounds=earlier.decoder_rounds + 1,
        encoder_rate=0,
        learning_rate=STANDARD.learning_rate,
        steps=recipe.steps * 2 // 3,
        gflop_per_crop=recipe.gflop_per_crop * DECODER_WORK,
    )


def _caveats(data: Dataset, learnt: list[str]) -> list[str]:
    drawn = set[str | None]()
    for example in (*data.train, *data.validation):
        drawn.update(name for _, name in example.tally)
    left_out = [name for name in data.further if name in drawn and name not in learnt]
    if not left_out:
        return []
    return [f"It does not map {listed(left_out, MOST_NAMED)}: that takes an outline on a training slide."]


def _earlier_outputs(further: list[str], request: Request) -> tuple[int, ...]:
    earlier_further = request.earlier.regions if request.earlier else ()
    outputs = {request.earlier_names.get(name): output for output, name in enumerate(earlier_further, 1)}
    return tuple(outputs.get(name, 0) for name in further)


def _recipe_to_continue(request: Request, native_mpp: float | None) -> Recipe | None:
    """The earlier version's recipe, if a quick round can go on from its weights."""
    if request.preset != "quick" or request.earlier is None:
        return None
    earlier = Recipe.of(request.earlier.settings)
    if earlier.architecture != CONTINUED.architecture or bool(earlier.mpp) != bool(native_mpp):
        return None
    return earlier


def _paper_recipe(data: Dataset, native_mpp: float | None) -> Recipe:
    recipe = replace(RECIPES["paper"], mpp=PAPER_MPP if native_mpp else None)
    steps = PAPER_EPOCHS * _estimate_patch_count(data, recipe) // recipe.batch
    return replace(recipe, steps=max(PAPER_MIN_STEPS, steps))


def _estimate_patch_count(data: Dataset, recipe: Recipe) -> int:
    """Roughly how many patches the labels fill, without reading any shape."""
    total = 0
    for example in data.train:
        patch_side_level0 = recipe.patch_px * recipe.scale(example.image)
        on_whole_slide = example.image.width * example.image.height / patch_side_level0**2
        around_shapes = 100 + 3 * example.tally.total()
        total += int(min(on_whole_slide, around_shapes)) + 1
    return total


def _choose_shrink(data: Dataset, native_mpp: float | None) -> float:
    """The factor that makes the targets about `WORKING_WIDTH_PX` wide."""
    # Loose outlines around whole clusters must not shrink the single hyphae out of sight.
    most = max(2.0, COARSEST_MPP / native_mpp) if native_mpp else 3.0
    wanted = min(_target_width(data, native_mpp) / WORKING_WIDTH_PX, most)
    allowed = [factor for factor in SHRINK_FACTORS if factor <= most]
    return min(allowed, key=lambda factor: abs(factor - wanted))


def _target_width(data: Dataset, native_mpp: float | None) -> float:
    """Twice the area over the perimeter of the targets' outlines, in pixels of `native_mpp`."""
    outlined = [example for example in data.train if example.outlines(data.targets)]
    areas = []
    perimeters = []
    for example in outlined[:: 1 + len(outlined) // SLIDES_MEASURED]:
        for mark in example.marks:
            if mark.kind == "outline" and mark.name in data.targets:
                areas.append(mark.geometry.area * (example.image.mpp or 1) / (native_mpp or 1))
                perimeters.append(mark.geometry.length)
    # Quick rounds inherit the scale, so the first few outlines, which may be slivers, must not make it too fine.
    if len(areas) < FEWEST_TYPICAL_OUTLINES:
        return 2 * float(np.divide(areas, perimeters).max())
    return 2 * float(np.sum(areas) / np.sum(perimeters))
