"""What stands in the way of a round, and the plan that it derives from a preset and the marks."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np
import shapely

from coverslip.wording import counted, listed
from training.methods.cells import recipes
from training.methods.cells.annotated import is_presumed
from training.methods.cells.marks import UNTYPED, Form, SlideMarks
from training.methods.cells.recipes import MAX_REACH_PX, Recipe
from training.methods.cells.sizes import Widths, choose_shrink, measure_widths
from training.methods.data import Dataset, Example
from training.methods.dense.magnification import chosen_shrink, is_left_open, working_mpp
from training.methods.dense.recipe import median_mpp
from training.methods.interface import Plan, Problem, Request, mixed_scales

MIN_OBJECTS = 3
SLIDES_MEASURED = 16
# A type is drawn in a form of which it has this many marks, or half of its marks.
ENOUGH_OF_A_FORM = 10
# A quick round starts afresh once the marks ask for a scale that is more than this factor off the earlier one.
SCALE_TOLERANCE = 2.0
# In working pixels. Beyond these widths, the network cannot find objects well.
NARROWEST_PX = 4
WIDEST_PX = 128
MIN_REACH_PX = 16
PRESUMED = (
    "Some slides have imported objects and no fully annotated view. They count as fully annotated where those objects "
    "lie. If objects there lack a mark, mark the finished views as fully annotated: then only those count."
)


def find_problems(data: Dataset) -> list[Problem]:
    marked = [example for example in data.train if example.has_marks_of(data.targets)]
    count = sum(_count_objects(example, data) for example in marked)
    if count < MIN_OBJECTS:
        message = (
            f"The training slides have {counted(count, 'marked object')} of {listed(data.targets)}, and it takes at "
            f"least {MIN_OBJECTS}. Mark some with points, boxes or outlines."
        )
        return [Problem(message, "draw", data.train[0].id if data.train else None)]
    if all((SlideMarks(example, data).types == UNTYPED).all() for example in _slides_to_measure(data)):
        return [Problem("People disagree about the marked objects. Settle a few of them first.", "draw", marked[0].id)]
    has_reviewed_region = any(example.tally["reviewed", None] for example in data.train)
    if has_reviewed_region or any(is_presumed(SlideMarks(example, data)) for example in marked):
        return mixed_scales(data)
    message = (
        "No view is marked as fully annotated, so the model cannot tell an empty place from an object that nobody has "
        f"marked yet. Zoom in on a small area, mark every {' and '.join(data.targets)} in that view, and then mark "
        "the view as fully annotated."
    )
    return [Problem(message, "review", marked[0].id), *mixed_scales(data)]


def make_plan(data: Dataset, request: Request) -> Plan:
    native_mpp = median_mpp(data)
    slides = [SlideMarks(example, data) for example in _slides_to_measure(data)]
    widths = measure_widths(slides, native_mpp)
    chosen = chosen_shrink(request, native_mpp)
    shrink = chosen or choose_shrink(widths)
    earlier = _recipe_to_continue(request, shrink, native_mpp)
    if earlier:
        shrink = _shrink_of(earlier, native_mpp)
        recipe = replace(recipes.CONTINUED, generation=earlier.generation + 1)
    else:
        recipe = recipes.RECIPES[request.preset]
    recipe = replace(recipe, shrink=shrink, mpp=working_mpp(shrink, native_mpp), seed=request.seed)
    keeps_choice = earlier is not None and earlier.is_scale_chosen and is_left_open(request)
    recipe = replace(recipe, is_scale_chosen=chosen is not None or keeps_choice)
    recipe = _with_types(recipe, data, slides, widths)
    if earlier:
        numbers = {request.earlier_names.get(name): number for number, name in enumerate(earlier.names)}
        recipe = replace(recipe, inherited=tuple(numbers.get(name) for name in recipe.names))
    if request.minutes:
        recipe = replace(recipe, max_seconds=request.minutes * 60, min_steps=1)
    summary = f"A cell finder on {recipe.description}"
    caveats = _caveats(recipe, data, slides, widths)
    return Plan(summary, recipe.estimated_seconds, recipe.mpp, asdict(recipe), earlier is not None, caveats=caveats)


def _count_objects(example: Example, data: Dataset) -> int:
    return sum(count for (_, name), count in example.tally.items() if name in data.targets)


def _slides_to_measure(data: Dataset) -> list[Example]:
    """A sample of the training slides, with the one that has most of each class in each kind of shape."""
    marked = [example for example in data.train if example.has_marks_of(data.targets)]
    sample = marked[:: 1 + len(marked) // SLIDES_MEASURED]
    totals = sum((example.tally for example in marked), Counter[tuple[str, str | None]]())
    for kind_and_name in totals:
        counts = [example.tally[kind_and_name] for example in marked]
        sample.append(marked[int(np.argmax(counts))])
    return list(dict.fromkeys(sample))


def _recipe_to_continue(request: Request, shrink: float, native_mpp: float | None) -> Recipe | None:
    """The earlier version's recipe, if a quick round can go on from its weights."""
    if request.preset != "quick" or request.earlier is None:
        return None
    earlier = Recipe.of(request.earlier.settings)
    if earlier.architecture != recipes.CONTINUED.architecture or bool(earlier.mpp) != bool(native_mpp):
        return None
    if earlier.is_scale_chosen and is_left_open(request):
        return earlier
    ratio = _shrink_of(earlier, native_mpp) / shrink
    tolerance = SCALE_TOLERANCE if is_left_open(request) else 1.001
    return earlier if max(ratio, 1 / ratio) <= tolerance else None


def _shrink_of(recipe: Recipe, native_mpp: float | None) -> float:
    return recipe.mpp / native_mpp if recipe.mpp and native_mpp else recipe.shrink


def _with_types(recipe: Recipe, data: Dataset, slides: Sequence[SlideMarks], widths: Widths) -> Recipe:
    """The recipe with the classes that are marked, and their forms and sizes."""
    numbers = list(widths.by_type)
    types = np.concatenate([slide.types for slide in slides])
    forms = np.concatenate([slide.forms for slide in slides])
    return replace(
        recipe,
        names=tuple(data.targets[number] for number in numbers),
        forms=tuple(_form_to_draw(Counter(forms[types == number].tolist())) for number in numbers),
        widths=tuple(round(widths.by_type[number] / recipe.shrink, 2) for number in numbers),
        typical_px=round(widths.typical / recipe.shrink, 2),
        reach_px=_reach(recipe, slides, numbers),
    )


def _form_to_draw(counts: Counter[str]) -> str:
    enough = min(ENOUGH_OF_A_FORM, counts.total() / 2)
    if counts[Form.OUTLINE] >= enough:
        return Form.OUTLINE.value
    if counts[Form.OUTLINE] + counts[Form.BOX] >= enough:
        return Form.BOX.value
    return Form.POINT.value


def _reach(recipe: Recipe, slides: Sequence[SlideMarks], types: list[int]) -> int:
    """Somewhat more than the radius of the largest objects of these types."""
    radii = []
    for slide in slides:
        geometries = slide.geometries[np.isin(slide.types, types)]
        radii.append(shapely.minimum_bounding_radius(geometries) / recipe.scale(slide.example.image))
    largest = np.percentile(np.concatenate(radii), 99.5)
    return int(np.clip(math.ceil(1.25 * largest), MIN_REACH_PX, MAX_REACH_PX))


def _caveats(recipe: Recipe, data: Dataset, slides: Sequence[SlideMarks], widths: Widths) -> list[str]:
    caveats = []
    regions = [data.targets[number] for number in widths.regions]
    if regions:
        caveats.append(f"The shapes of {listed(regions)} are far wider than the other objects, so they are not learnt.")
    if unmarked := [name for name in data.targets if name not in (*recipe.names, *regions)]:
        caveats.append(f"No {' or '.join(unmarked)} is marked on a training slide, so the model will find none.")
    for name, width in zip(recipe.names, recipe.widths, strict=True):
        if width < NARROWEST_PX:
            caveats.append(f"At this magnification, {name} is too small to be found well.")
        elif width > WIDEST_PX:
            caveats.append(f"At this magnification, {name} is too large to be found well as one object.")
    if any(map(is_presumed, slides)):
        caveats.append(PRESUMED)
    return caveats
