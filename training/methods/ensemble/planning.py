"""The plan that a round derives from a preset and the data."""

import math
import re
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import lru_cache

import numpy as np

from coverslip.errors import CoverslipError
from coverslip.wording import counted, duration, listed
from training.methods.caching import is_remembered
from training.methods.data import NEGATIVE, POSITIVE, Dataset, Example, SlideImage
from training.methods.dense.magnification import ASSUMED_MPP, MAGNIFICATION, chosen_shrink
from training.methods.ensemble.recipes import (
    AUGMENTATION_PHRASES,
    COSTS,
    DEFAULT_AUGMENTATION,
    DEFAULT_COST,
    MEMBERS,
    MOST_SHRINK,
    PAPER_EPOCHS,
    Recipe,
    scale_by_size,
    short_name,
    training_labels,
)
from training.methods.interface import Plan, Request
from training.methods.shortcuts import shortcut_warnings
from training.methods.speed import gflop_per_second

TRAINING_COST_FACTOR = 3.3  # a forward and a backward pass, against a forward pass alone
MOST_MEMBERS = 12
MEMBER_NAME = re.compile(r"[a-z0-9_]{1,80}(\.[A-Za-z0-9_-]{1,80})?")
HEAD_SECONDS = 1.5
QUICK_SECONDS = 15
DARK_LEVEL = 80
IMAGES_MEASURED = 9
OVERVIEW_PX = 128
# Whole slides are learnt from as with a 5x objective, in fields of half a millimetre.
SLIDE_MPP = 2.0
SLIDE_FIELD_PX = 256
WHOLE_UP_TO = 4  # times the area of the largest image that it learnt from as a whole


def too_large(examples: Sequence[Example]) -> list[Example]:
    """The whole slides among them: those that would lose too much if they were shrunk to one picture."""
    return [example for example in examples if scale_by_size(example.image) > MOST_SHRINK]


def too_coarse(examples: Sequence[Example]) -> list[Example]:
    """The examples that the common pixel size would enlarge beyond what fits into memory."""
    mpp = _common_mpp(examples)
    if not mpp or too_large(examples):
        return []
    recipe = Recipe(members=(), labels=(), mpp=mpp)
    return [example for example in examples if not recipe.fits(example.image)]


def make_plan(data: Dataset, request: Request) -> Plan:
    fresh = _fresh_recipe(data, request)
    continued = _continued_recipe(fresh, data, request)
    recipe = _apply_time_limit(continued or fresh, data, request)
    caveats = [*shortcut_warnings([*data.train, *data.validation]), *_caveats(recipe, data, request)]
    if not recipe.screens:
        recipe = replace(recipe, augmentation="none")
    member_seconds = _estimate_seconds(recipe, data)
    seconds = sum(member_seconds.values())
    return Plan(
        summary=_summary(recipe, seconds),
        seconds=seconds,
        mpp=recipe.mpp,
        settings=asdict(recipe),
        continues=continued is not None,
        caveats=caveats,
        pieces=member_seconds,
    )


def _fresh_recipe(data: Dataset, request: Request) -> Recipe:
    labels = training_labels(data)
    images = [example.image for example in data.train]
    fine_tunes = request.preset == "paper" and not too_large([*data.train, *data.validation])
    recipe = Recipe(
        members=_requested_members(request),
        labels=labels,
        answers=tuple(data.answers),
        maps=_map_labels(data.targets, labels),
        augmentation=request.options.get("augmentation", DEFAULT_AUGMENTATION[request.preset]),
        epochs=PAPER_EPOCHS if fine_tunes else 0,
        dark_ground=_has_dark_ground(data.train),
        mpp=_common_mpp(data.train),
        most_shrink=max([1.0, *map(scale_by_size, images)]),
        least_side_px=min(min(image.width, image.height) for image in images),
        seed=request.seed,
    )
    if too_large(data.train):
        return _for_whole_slides(recipe, images, request)
    return _with_fields(recipe, data)


def _with_fields(recipe: Recipe, data: Dataset) -> Recipe:
    """It will judge a whole slide in fields that are as large as its training images.

    Not in screening, where the one spot that decides could lie outside the sample.
    """
    if NEGATIVE in data.answers or recipe.fine_tunes:
        return recipe
    areas = [recipe.working_area(example.image) for example in data.train]
    return replace(recipe, field_px=round(math.sqrt(np.median(areas))), whole_area_px=WHOLE_UP_TO * max(areas))


def _for_whole_slides(recipe: Recipe, images: Sequence[SlideImage], request: Request) -> Recipe:
    """Each field of a slide is a training image with the slide's label."""
    mpps = [image.mpp for image in images if image.mpp]
    native_mpp = float(np.median(mpps)) if mpps else ASSUMED_MPP
    shrink = chosen_shrink(request, native_mpp) or max(1.0, SLIDE_MPP / native_mpp)
    return replace(
        recipe,
        mpp=round(native_mpp * shrink, 6) if mpps else None,
        most_shrink=shrink,
        field_px=SLIDE_FIELD_PX,
        whole_area_px=WHOLE_UP_TO * SLIDE_FIELD_PX**2,
        of_slides=True,
    )


def _requested_members(request: Request) -> tuple[str, ...]:
    if "members" not in request.options:
        return MEMBERS[request.preset]
    words = re.findall(r"[^\s,;]+", request.options["members"])
    names = tuple(dict.fromkeys(word.removeprefix("timm/") for word in words))
    for name in names:
        if not MEMBER_NAME.fullmatch(name):
            raise CoverslipError(f"'{name[:100]}' is no name of a timm model. They look like resnet18.a1_in1k.")
    if not 0 < len(names) <= MOST_MEMBERS:
        raise CoverslipError(f"An ensemble has 1 to {MOST_MEMBERS} members.")
    return names


def _map_labels(targets: Sequence[str], labels: Sequence[str]) -> tuple[str, ...]:
    """A target's overlay shows the label of its name. The first target may show `positive` instead."""
    maps = [target if target in labels else "" for target in targets]
    if POSITIVE in labels and not maps[0]:
        maps[0] = POSITIVE
    return tuple(maps)


def _common_mpp(examples: Sequence[Example]) -> float | None:
    """The median working pixel size, if every image has a pixel size."""
    working_mpps = []
    for example in examples:
        if not example.image.mpp:
            return None
        working_mpps.append(example.image.mpp * scale_by_size(example.image))
    if not working_mpps:
        return None
    return round(float(np.percentile(working_mpps, 50, method="lower")), 6)


def _has_dark_ground(examples: Sequence[Example]) -> bool:
    oldest_first = sorted(examples, key=lambda example: example.id)
    sample = oldest_first[:: 1 + len(examples) // IMAGES_MEASURED]
    levels = [_ground_level(example.image) for example in sample]
    return bool(np.median(levels) < DARK_LEVEL)


@lru_cache(256)
def _ground_level(image: SlideImage) -> float:
    overview = image.grid(max(1, max(image.width, image.height) / OVERVIEW_PX))
    return float(np.median(image.reader.read(overview).max(axis=2)))


def _continued_recipe(fresh: Recipe, data: Dataset, request: Request) -> Recipe | None:
    """A quick round keeps the last version's members and scale, if the features of nearly all images are cached."""
    if request.preset != "quick" or request.earlier is None or "members" in request.options:
        return None
    earlier = Recipe.of(request.earlier.settings)
    if earlier.fine_tunes or earlier.screens != fresh.screens or bool(earlier.mpp) != bool(fresh.mpp):
        return None
    if earlier.of_slides != fresh.of_slides or (fresh.of_slides and MAGNIFICATION.key in request.options):
        return None
    continued = replace(fresh, members=earlier.members, dark_ground=earlier.dark_ground, mpp=earlier.mpp)
    if fresh.of_slides:
        continued = replace(continued, most_shrink=earlier.most_shrink)
    else:
        continued = _with_fields(continued, data)
    continued_seconds = sum(_estimate_seconds(continued, data).values())
    fresh_seconds = sum(_estimate_seconds(fresh, data).values())
    return continued if continued_seconds <= max(QUICK_SECONDS, fresh_seconds) else None


def _apply_time_limit(recipe: Recipe, data: Dataset, request: Request) -> Recipe:
    """Fine-tuning runs its schedule faster. Frozen networks have none, so the slowest ones are left out."""
    if not request.minutes:
        return recipe
    limit = request.minutes * 60
    if recipe.fine_tunes:
        return replace(recipe, max_seconds=limit / len(recipe.members))
    if "members" in request.options:
        return recipe
    seconds = _estimate_seconds(recipe, data)
    while len(seconds) > 1 and sum(seconds.values()) > limit:
        slowest = max(seconds, key=seconds.__getitem__)
        del seconds[slowest]
    return replace(recipe, members=tuple(seconds))


def _estimate_seconds(recipe: Recipe, data: Dataset) -> dict[str, float]:
    """How long each member takes to train on this machine's processor."""
    seconds = {}
    for member in recipe.members:
        gflop = _forward_pixels(recipe, member, data) / 1e6 * COSTS.get(member, DEFAULT_COST)
        estimate = HEAD_SECONDS + gflop / gflop_per_second()
        seconds[member] = min(estimate, recipe.max_seconds or estimate)
    return seconds


def _forward_pixels(recipe: Recipe, member: str, data: Dataset) -> float:
    """The work of training a member, in pixels of a forward pass. Cached features cost nothing."""
    if recipe.fine_tunes:
        width, height = recipe.size_px
        return TRAINING_COST_FACTOR * recipe.epochs * len(data.train) * width * height
    areas = []
    for example in (*data.train, *data.validation):
        image = example.image
        in_fields = recipe.in_fields(image)
        if not is_remembered(image, recipe.cache_name(member, image, recipe.fields_kind if in_fields else "cells")):
            most = recipe.field_count * recipe.field_px**2 if in_fields else math.inf
            areas.append(min(recipe.working_area(image), most))
    return sum(areas)


def _summary(recipe: Recipe, seconds: float) -> str:
    names = ", ".join(map(short_name, recipe.members))
    training = "frozen, with heads trained on their features"
    if recipe.fine_tunes:
        training = f"fine-tuned for {recipe.epochs} epochs"
    if recipe.augments:
        training += f", plus examples by {AUGMENTATION_PHRASES[recipe.augmentation]}"
    return (
        f"{counted(len(recipe.members), 'network')} ({names}), {training}: about "
        f"{duration(seconds)} on this machine's processor, less on a graphics card. {_describe_scale(recipe)}"
    ).strip()


def _describe_scale(recipe: Recipe) -> str:
    if recipe.of_slides:
        scale = f"at {recipe.mpp:.2g} µm a pixel" if recipe.mpp else f"shrunk {recipe.most_shrink:.2g} times"
        return f"It judges a slide by up to {recipe.field_count} fields that are spread over its tissue, {scale}."
    if recipe.most_shrink > 1 and not recipe.fine_tunes:
        return f"It shrinks the images by up to {recipe.most_shrink:.2g} times."
    return ""


def _caveats(recipe: Recipe, data: Dataset, request: Request) -> list[str]:
    caveats = []
    unseen = [answer for answer in data.answers if answer not in recipe.labels]
    if unseen:
        caveats.append(f"No training image is labelled {listed(unseen)}, so the model will never say so.")
    if request.preset == "paper" and not recipe.fine_tunes:
        caveats.append("The networks stay frozen, because fine-tuning is for single images and not for whole slides.")
    if not recipe.of_slides and MAGNIFICATION.key in request.options:
        caveats.append("The magnification was not used: it is for whole slides, and these images are judged whole.")
    if not recipe.screens and request.options.get("augmentation", "none") != "none":
        caveats.append("Nothing was blended or pasted: that takes images labelled negative, to serve as backgrounds.")
    return caveats
