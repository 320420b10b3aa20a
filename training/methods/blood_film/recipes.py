"""The presets of the two forests, and the plans that a round makes from them."""

import hashlib
from collections import Counter
from dataclasses import asdict, dataclass, replace

from coverslip.wording import counted, duration, listed
from training.methods.blood_film.film import mostly_in_colour, typical_cell_px
from training.methods.blood_film.segmenter.restaining import restain_dataset
from training.methods.data import NEGATIVE, Dataset, Mark
from training.methods.interface import Part, Plan, Request


@dataclass(frozen=True)
class PixelRecipe:
    """The settings of the segmenter's pixel forest. A `published` one follows the paper."""

    trees: int
    rows: int
    windows: int
    """The most fields, or squares of a scan, that it trains on."""
    views: int = 1
    """The number of stain augmentations of each window."""
    blur: float = 8
    """A Gaussian's sigma in the paper's pixels. The paper blurs the picture, and we blur the probabilities."""
    published: bool = False
    with_means: bool = True
    """Whether the field's mean colour is among the paper's features."""
    cell_px: float = 0
    seed: int = 0


@dataclass(frozen=True)
class StageRecipe:
    """The settings of the classifier's stage forest. A `published` one follows the paper."""

    trees: int
    published: bool = False
    cell_px: float = 0
    seed: int = 0
    classes: tuple[str, ...] = ()
    in_colour: bool = True


PIXEL_RECIPES = {
    "quick": PixelRecipe(trees=24, rows=20_000, windows=12),
    "standard": PixelRecipe(trees=64, rows=80_000, windows=48, views=3),
    "paper": PixelRecipe(trees=100, rows=5_000_000, windows=1000, published=True),
}
STAGE_RECIPES = {
    "quick": StageRecipe(trees=200),
    "standard": StageRecipe(trees=500),
    "paper": StageRecipe(trees=500, published=True),
}

# The times are for two cores.
SECONDS_TO_PREPARE_FIELD = {"quick": 0.4, "standard": 0.9, "paper": 1.0}
SECONDS_TO_FIT_FIELD = {"quick": 0.15, "standard": 1.2, "paper": 4.0}
SECONDS_PER_NEW_OBJECT = 0.05
SECONDS_PER_CACHED_OBJECT = 0.002
FEW_EXAMPLES = 5
# The key in `Plan.settings` for the plan of another method's segmenter.
WRAPPED_PLAN_KEY = "guest"


def plan_segmenter(data: Dataset, request: Request, wrapped: Part | None) -> Plan:
    """The plan for the pixel forest, or for the `wrapped` segmenter of another method."""
    fingerprint = _outlines_fingerprint(data)
    previous = request.earlier.settings if request.earlier else {}
    if request.preset == "quick" and request.earlier and previous["taught"] == fingerprint:
        summary = "The segmenter stays as it is, because none of its outlines has changed."
        return replace(request.earlier, summary=summary, seconds=0, keeps=True, continues=False)
    images = [example.image for example in data.train]
    cell_px = typical_cell_px(images, previous.get("cell_px"))
    in_colour = mostly_in_colour(images)
    if wrapped:
        plan = _plan_wrapped_segmenter(wrapped, data, request, cell_px)
    else:
        plan = _plan_pixel_forest(len(images), request, cell_px)
    settings = {"taught": fingerprint, "cell_px": cell_px, "in_colour": in_colour, **plan.settings}
    return replace(plan, settings=settings, caveats=_dataset_caveats(data, in_colour))


def wrapped_plan(plan: Plan) -> Plan:
    """The plan of the other method's segmenter, which is stored inside that of ours."""
    return Plan(**plan.settings[WRAPPED_PLAN_KEY])


def _plan_wrapped_segmenter(wrapped: Part, data: Dataset, request: Request, cell_px: float) -> Plan:
    earlier = wrapped_plan(request.earlier) if request.earlier else None
    plan = wrapped.plan(restain_dataset(data, cell_px), replace(request, earlier=earlier))
    summary = (
        f"Another method's segmenter, on red cells {cell_px:.0f} pixels wide and brought to one stain: "
        f"about {duration(plan.seconds)}."
    )
    return Plan(summary, plan.seconds, settings={WRAPPED_PLAN_KEY: asdict(plan)}, continues=plan.continues)


def _plan_pixel_forest(image_count: int, request: Request, cell_px: float) -> Plan:
    recipe = replace(PIXEL_RECIPES[request.preset], cell_px=cell_px, seed=request.seed)
    fields = min(image_count, recipe.windows)
    if recipe.published:
        features = "the paper's six colour features"
        fitted_fields = fields
    else:
        features = "features relative to the field's own stain"
        fitted_fields = min(fields, 12)  # the number of rows is capped
    seconds = fields * SECONDS_TO_PREPARE_FIELD[request.preset] + fitted_fields * SECONDS_TO_FIT_FIELD[request.preset]
    summary = (
        f"A pixel forest of {counted(recipe.trees, 'tree')} with {features}, on red cells {cell_px:.0f} pixels wide: "
        f"about {duration(seconds)}."
    )
    return Plan(summary, seconds, settings={"recipe": asdict(recipe)})


def _outlines_fingerprint(data: Dataset) -> str:
    """A hash of all the labels that would change the segmenter."""
    digest = hashlib.sha256()
    for example in sorted(data.train, key=lambda example: example.id):
        marks = filter(_changes_segmenter, example.marks)
        shapes = sorted((mark.kind, mark.name in data.targets, mark.geometry.wkb) for mark in marks)
        is_negative = example.label == NEGATIVE
        if shapes or is_negative:
            digest.update(repr((example.id, is_negative, example.image.cell_px, shapes)).encode())
    return digest.hexdigest()


def _changes_segmenter(mark: Mark) -> bool:
    # Giving a finding a class only confirms that it was one.
    is_confirmed_finding = mark.from_model and mark.name
    return mark.kind in ("outline", "reviewed") and not is_confirmed_finding


def plan_classifier(data: Dataset, request: Request, class_counts: Counter[str]) -> Plan:
    """The plan for the stage forest. `class_counts` has the number of training objects of each class."""
    images = [example.image for example in data.train]
    previous_cell_px = request.earlier.settings["cell_px"] if request.earlier else None
    recipe = replace(
        STAGE_RECIPES[request.preset],
        cell_px=typical_cell_px(images, previous_cell_px),
        seed=request.seed,
        classes=tuple(name for name in data.classes if name in class_counts),
        in_colour=mostly_in_colour(images),
    )
    # An earlier version has seen the objects already, and their features are cached.
    seconds_per_object = SECONDS_PER_CACHED_OBJECT if request.earlier else SECONDS_PER_NEW_OBJECT
    seconds = recipe.trees / 200 + class_counts.total() * seconds_per_object
    features = "the paper's features" if recipe.published else "the paper's features and a pretrained network's"
    summary = (
        f"A stage forest of {counted(recipe.trees, 'tree')} on {features}, from "
        f"{counted(class_counts.total(), 'object')} of {len(class_counts)} classes: about {duration(seconds)}."
    )
    caveats = _dataset_caveats(data, recipe.in_colour) + _class_caveats(data, class_counts)
    return Plan(summary, seconds, settings=asdict(recipe), caveats=caveats)


def _dataset_caveats(data: Dataset, in_colour: bool) -> list[str]:
    caveats = []
    if len({example.case for example in data.train}) == 1:
        caveats.append(
            "Its labels come from one patient only, so nobody can say how it does on another patient's film."
        )
    if not in_colour:
        caveats.append(
            "The fields are grey. Colour is most of what tells a parasite from a red cell, so expect much less."
        )
    return caveats


def _class_caveats(data: Dataset, class_counts: Counter[str]) -> list[str]:
    rare = []
    absent = []
    for name in data.classes:
        if 0 < class_counts[name] < FEW_EXAMPLES:
            rare.append(f"{name} ({class_counts[name]})")
        elif name not in class_counts and name != data.provisional:
            absent.append(name)
    caveats = []
    if rare:
        caveats.append(f"There are very few examples of {listed(rare, 12)}, so it will seldom be right about them.")
    if absent:
        caveats.append(f"It has no example of {listed(absent, 12)}, and will call those something else.")
    return caveats
