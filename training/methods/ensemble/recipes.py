"""The three presets, and the plan that a round derives from one of them and the data."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from coverslip.errors import CoverslipError
from coverslip.wording import counted, duration, listed
from training.methods.caching import is_remembered
from training.methods.data import NEGATIVE, POSITIVE, Dataset, Example, SlideImage
from training.methods.interface import Plan, Request, Settings
from training.methods.shortcuts import shortcut_warnings
from training.methods.speed import gflop_per_second

DINO, EFFICIENTNET = "vit_small_patch14_dinov2.lvd142m", "efficientnet_b0.ra_in1k"
MOBILENET = SCOUT = "mobilenetv3_large_100.ra_in1k"
# What a megapixel costs on the way forward, in the GFLOP of matrix products that take as long.
PAPER_MEMBERS = {
    "resnet50.a1_in1k": 240,
    "efficientnet_b2.ra_in1k": 90,
    "vit_base_patch32_224.augreg_in21k_ft_in1k": 250,
    "tf_efficientnetv2_s.in21k_ft_in1k": 220,
    "resnetv2_50x1_bit.goog_in21k_ft_in1k": 280,
}
COSTS, USUAL_COST = {DINO: 330, EFFICIENTNET: 55, MOBILENET: 35, "resnet18.a1_in1k": 80} | PAPER_MEMBERS, 250
MEMBERS = {"quick": (MOBILENET, EFFICIENTNET), "standard": (MOBILENET, EFFICIENTNET, DINO), "paper": (*PAPER_MEMBERS,)}
AUGMENTATIONS = {"poisson": "Poisson blending", "paste": "Plain pasting", "none": "None"}
MADE_BY = {"poisson": "Poisson blending", "paste": "plain pasting"}
USUAL_AUGMENTATION = {"quick": "none", "standard": "poisson", "paper": "poisson"}
PAPER_SIZE, PAPER_EPOCHS = (952, 716), 150
BACKWARD_TOO = 3.3
HEAD_SECONDS = 1.5
QUICK_SECONDS = 15
MOST_MEMBERS = 12
MEMBER_NAME = re.compile(r"[a-z0-9_]{1,80}(\.[A-Za-z0-9_-]{1,80})?")
# Longer sides are shrunk and shorter ones enlarged. Past the last, too much would be lost.
LONGEST_PX, SHORTEST_PX, MOST_SHRINK = 1024, 224, 8
MOST_PIXELS = 4096**2
DARK_LEVEL, IMAGES_MEASURED = 80, 9
EXAMPLES_FILE, UNSWAYED_FILE = "examples.json", "unswayed.json"


@dataclass(frozen=True)
class Recipe(Settings):
    members: tuple[str, ...]
    labels: tuple[str, ...]
    """Those that it learns, with `negative` last."""
    answers: tuple[str, ...] = ()
    maps: tuple[str, ...] = ()
    """For each target, the label whose evidence its overlay shows, or nothing."""
    augmentation: str = "none"
    epochs: int = 0
    """Of fine-tuning. With none, the networks stay frozen and only heads are trained."""
    size_px: tuple[int, int] = PAPER_SIZE
    """Of the images in fine-tuning."""
    max_seconds: float | None = None
    """For each member's fine-tuning."""
    dark_ground: bool = False
    mpp: float | None = None
    most_shrink: float = MOST_SHRINK
    least_side_px: int = 0
    """Of the images that it learnt from."""
    seed: int = 0

    @property
    def screens(self) -> bool:
        """Whether the question is if anything is there at all, which one spot can decide."""
        return NEGATIVE in self.labels

    def scale(self, image: SlideImage) -> float:
        """No image is shrunk more than any that it learnt from, so that nothing becomes too small to be found."""
        if self.mpp and image.mpp:
            return round(self.mpp / image.mpp, 4)
        return round(min(_own_scale(image), self.most_shrink), 4)

    def fits(self, image: SlideImage) -> bool:
        return image.width * image.height / self.scale(image) ** 2 <= MOST_PIXELS

    def cache_name(self, member: str, image: SlideImage, kind: str) -> str:
        depth = "shallow" if self.screens else "deep"
        return f"{member}-{depth}-{self.dark_ground:d}-{self.scale(image):g}-{kind}-fp32"


def _own_scale(image: SlideImage) -> float:
    longest = max(image.width, image.height)
    return max(longest / LONGEST_PX, min(1.0, longest / SHORTEST_PX))


def too_large(examples: Sequence[Example]) -> list[Example]:
    return [each for each in examples if _own_scale(each.image) > MOST_SHRINK]


def too_coarse(examples: Sequence[Example]) -> list[Example]:
    """Those that the common pixel size would blow up beyond what fits into memory."""
    recipe = Recipe((), (), **_scales(examples)) if examples else Recipe((), ())
    return [each for each in examples if recipe.mpp and not recipe.fits(each.image)]


def labels_in(data: Dataset) -> tuple[str, ...]:
    given = {each.label for each in data.train}
    return tuple(sorted((answer for answer in data.answers if answer in given), key=lambda name: name == NEGATIVE))


def make_plan(data: Dataset, request: Request) -> Plan:
    labels = labels_in(data)
    maps = [name if name in labels else "" for name in data.targets]
    recipe = Recipe(
        members=_members(request.options["members"]) if "members" in request.options else MEMBERS[request.preset],
        labels=labels,
        answers=tuple(data.answers),
        maps=(POSITIVE, *maps[1:]) if POSITIVE in labels and not maps[0] else tuple(maps),
        augmentation=request.options.get("augmentation", USUAL_AUGMENTATION[request.preset]),
        epochs=PAPER_EPOCHS if request.preset == "paper" else 0,
        dark_ground=_has_dark_ground(data.train),
        seed=request.seed,
        **_scales(data.train),
    )
    continued = _continued(recipe, data, request)
    recipe = _within(continued or recipe, data, request)
    caveats = [*shortcut_warnings([*data.train, *data.validation]), *_caveats(recipe, data, request)]
    recipe = recipe if recipe.screens else replace(recipe, augmentation="none")
    pieces = _seconds(recipe, data)
    how = f"fine-tuned for {recipe.epochs} epochs" if recipe.epochs else "frozen, with heads trained on their features"
    blending = "" if recipe.augmentation == "none" else f", plus examples by {MADE_BY[recipe.augmentation]}"
    summary = (
        f"{counted(len(pieces), 'network')} ({', '.join(map(short_name, pieces))}), {how}{blending}: about "
        f"{duration(sum(pieces.values()))} on this machine's processor, less on a graphics card."
    )
    return Plan(
        summary, sum(pieces.values()), recipe.mpp, asdict(recipe), bool(continued), caveats=caveats, pieces=pieces
    )


def short_name(member: str) -> str:
    return member.split(".")[0]


def _members(text: str) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(name.removeprefix("timm/") for name in re.split(r"[\s,;]+", text) if name))
    if odd := [name for name in names if not MEMBER_NAME.fullmatch(name)]:
        raise CoverslipError(f"'{odd[0][:100]}' is no name of a timm model. They look like resnet18.a1_in1k.")
    if not 0 < len(names) <= MOST_MEMBERS:
        raise CoverslipError(f"An ensemble has 1 to {MOST_MEMBERS} members.")
    return names


def _scales(examples: Sequence[Example]) -> dict[str, Any]:
    """A common pixel size, where every image has one."""
    sizes = [each.image.mpp * _own_scale(each.image) for each in examples if each.image.mpp]
    mpp = round(float(np.percentile(sizes, 50, method="lower")), 6) if len(sizes) == len(examples) else None
    most_shrink = max([1.0, *(_own_scale(each.image) for each in examples)])
    least = min(min(each.image.width, each.image.height) for each in examples)
    return {"mpp": mpp, "most_shrink": most_shrink, "least_side_px": least}


def _has_dark_ground(examples: Sequence[Example]) -> bool:
    sample = sorted(examples, key=lambda each: each.id)[:: 1 + len(examples) // IMAGES_MEASURED]
    return bool(np.median([_ground_level(each.image) for each in sample]) < DARK_LEVEL)


@lru_cache(256)
def _ground_level(image: SlideImage) -> float:
    overview = image.grid(max(1, max(image.width, image.height) / 128))
    return float(np.median(image.reader.read(overview).max(axis=2)))


def _continued(recipe: Recipe, data: Dataset, request: Request) -> Recipe | None:
    """A quick round keeps the last version's members and scale, if the features of nearly all images are at hand."""
    if request.preset != "quick" or request.earlier is None or "members" in request.options:
        return None
    earlier = Recipe.of(request.earlier.settings)
    if earlier.epochs or earlier.screens != recipe.screens or bool(earlier.mpp) != bool(recipe.mpp):
        return None
    kept = replace(recipe, members=earlier.members, dark_ground=earlier.dark_ground, mpp=earlier.mpp)
    seconds = sum(_seconds(kept, data).values())
    return kept if seconds <= max(QUICK_SECONDS, sum(_seconds(recipe, data).values())) else None


def _within(recipe: Recipe, data: Dataset, request: Request) -> Recipe:
    """Fine-tuning runs its schedule faster. Frozen networks have none, so the slowest ones are left out."""
    if not request.minutes:
        return recipe
    if recipe.epochs:
        return replace(recipe, max_seconds=request.minutes * 60 / len(recipe.members))
    seconds = _seconds(recipe, data)
    while len(seconds) > 1 and sum(seconds.values()) > request.minutes * 60 and "members" not in request.options:
        del seconds[max(seconds, key=seconds.__getitem__)]
    return replace(recipe, members=tuple(seconds))


def _seconds(recipe: Recipe, data: Dataset) -> dict[str, float]:
    seconds = {}
    for member in recipe.members:
        if recipe.epochs:
            pixels = BACKWARD_TOO * recipe.epochs * len(data.train) * recipe.size_px[0] * recipe.size_px[1]
        else:
            images = (each.image for each in (*data.train, *data.validation))
            unseen = (image for image in images if not is_remembered(image, recipe.cache_name(member, image, "cells")))
            pixels = sum(image.width * image.height / recipe.scale(image) ** 2 for image in unseen)
        own = HEAD_SECONDS + pixels / 1e6 * COSTS.get(member, USUAL_COST) / gflop_per_second()
        seconds[member] = min(own, recipe.max_seconds or own)
    return seconds


def _caveats(recipe: Recipe, data: Dataset, request: Request) -> list[str]:
    caveats = []
    if unseen := [answer for answer in data.answers if answer not in recipe.labels]:
        caveats.append(f"No training image is labelled {listed(unseen)}, so the model will never say so.")
    if not recipe.screens and request.options.get("augmentation", "none") != "none":
        caveats.append("Nothing was blended or pasted: that takes images labelled negative, to serve as backgrounds.")
    return caveats
