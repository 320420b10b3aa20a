"""The three presets, and the plan that a round derives from one of them and the data."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import lru_cache

import numpy as np

from coverslip.errors import CoverslipError
from coverslip.wording import counted, duration, listed
from training.methods.caching import is_remembered
from training.methods.data import NEGATIVE, POSITIVE, Dataset, Example, SlideImage
from training.methods.interface import Plan, Request, Settings
from training.methods.shortcuts import shortcut_warnings
from training.methods.speed import gflop_per_second

DINO = "vit_small_patch14_dinov2.lvd142m"
EFFICIENTNET = "efficientnet_b0.ra_in1k"
MOBILENET = "mobilenetv3_large_100.ra_in1k"
LOCATOR = MOBILENET  # its Grad-CAM finds the fungi for the synthetic images of fine-tuned members
# What a megapixel costs in a forward pass, in the GFLOP of matrix products that take as long.
PAPER_MEMBERS = {
    "resnet50.a1_in1k": 240,
    "efficientnet_b2.ra_in1k": 90,
    "vit_base_patch32_224.augreg_in21k_ft_in1k": 250,
    "tf_efficientnetv2_s.in21k_ft_in1k": 220,
    "resnetv2_50x1_bit.goog_in21k_ft_in1k": 280,
}
COSTS = {DINO: 330, EFFICIENTNET: 55, MOBILENET: 35, "resnet18.a1_in1k": 80} | PAPER_MEMBERS
DEFAULT_COST = 250
TRAINING_COST_FACTOR = 3.3  # a forward and a backward pass, against a forward pass alone

MEMBERS = {
    "quick": (MOBILENET, EFFICIENTNET),
    "standard": (MOBILENET, EFFICIENTNET, DINO),
    "paper": tuple(PAPER_MEMBERS),
}
MOST_MEMBERS = 12
MEMBER_NAME = re.compile(r"[a-z0-9_]{1,80}(\.[A-Za-z0-9_-]{1,80})?")
AUGMENTATIONS = {"poisson": "Poisson blending", "paste": "Plain pasting", "none": "None"}
AUGMENTATION_PHRASES = {"poisson": "Poisson blending", "paste": "plain pasting"}
DEFAULT_AUGMENTATION = {"quick": "none", "standard": "poisson", "paper": "poisson"}
PAPER_SIZE = (952, 716)
PAPER_EPOCHS = 150
HEAD_SECONDS = 1.5
QUICK_SECONDS = 15

# An image's longer side is shrunk or enlarged into this range.
SHORTEST_PX = 224
LONGEST_PX = 1024
MOST_SHRINK = 8  # beyond it, too much would be lost
MOST_PIXELS = 4096**2
DARK_LEVEL = 80
IMAGES_MEASURED = 9
OVERVIEW_PX = 128

EXAMPLES_FILE = "examples.json"
OUT_OF_FOLD_FILE = "unswayed.json"


@dataclass(frozen=True)
class Recipe(Settings):
    members: tuple[str, ...]
    labels: tuple[str, ...]
    """The labels that it learns, with `negative` last."""
    answers: tuple[str, ...] = ()
    maps: tuple[str, ...] = ()
    """For each target, the label whose evidence its overlay shows, or an empty string."""
    augmentation: str = "none"
    epochs: int = 0
    """The epochs of fine-tuning. With none, the networks stay frozen and only heads are trained."""
    size_px: tuple[int, int] = PAPER_SIZE
    """The size of the images in fine-tuning."""
    max_seconds: float | None = None
    """The time limit of each member's fine-tuning."""
    dark_ground: bool = False
    mpp: float | None = None
    most_shrink: float = MOST_SHRINK
    least_side_px: int = 0
    """The shortest side of any training image."""
    seed: int = 0

    @property
    def screens(self) -> bool:
        """Whether the question is if anything is there at all, which one spot can decide."""
        return NEGATIVE in self.labels

    @property
    def fine_tunes(self) -> bool:
        return self.epochs > 0

    @property
    def augments(self) -> bool:
        """Whether it adds synthetic images."""
        return self.augmentation != "none"

    def scale(self, image: SlideImage) -> float:
        """Level-0 pixels to a working pixel. No image is shrunk more than any training image, or cells would vanish."""
        if self.mpp and image.mpp:
            return round(self.mpp / image.mpp, 4)
        return round(min(_scale_by_size(image), self.most_shrink), 4)

    def working_area(self, image: SlideImage) -> float:
        return image.width * image.height / self.scale(image) ** 2

    def fits(self, image: SlideImage) -> bool:
        """Whether the image fits into memory at the working scale."""
        return self.working_area(image) <= MOST_PIXELS

    def cache_name(self, member: str, image: SlideImage, kind: str) -> str:
        depth = "shallow" if self.screens else "deep"
        return f"{member}-{depth}-{self.dark_ground:d}-{self.scale(image):g}-{kind}-fp32"


def _scale_by_size(image: SlideImage) -> float:
    """The scale that brings the longer side between `SHORTEST_PX` and `LONGEST_PX`."""
    longest = max(image.width, image.height)
    return max(longest / LONGEST_PX, min(1.0, longest / SHORTEST_PX))


def too_large(examples: Sequence[Example]) -> list[Example]:
    return [example for example in examples if _scale_by_size(example.image) > MOST_SHRINK]


def too_coarse(examples: Sequence[Example]) -> list[Example]:
    """The examples that the common pixel size would enlarge beyond what fits into memory."""
    mpp = _common_mpp(examples)
    if not mpp:
        return []
    recipe = Recipe(members=(), labels=(), mpp=mpp)
    return [example for example in examples if not recipe.fits(example.image)]


def training_labels(data: Dataset) -> tuple[str, ...]:
    """The answers that some training image has, with `negative` last."""
    given = {example.label for example in data.train}
    labels = [answer for answer in data.answers if answer in given]
    return tuple(sorted(labels, key=lambda label: label == NEGATIVE))


def short_name(member: str) -> str:
    """The architecture, without the tag of its weights."""
    return member.split(".")[0]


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
    return Recipe(
        members=_requested_members(request),
        labels=labels,
        answers=tuple(data.answers),
        maps=_map_labels(data.targets, labels),
        augmentation=request.options.get("augmentation", DEFAULT_AUGMENTATION[request.preset]),
        epochs=PAPER_EPOCHS if request.preset == "paper" else 0,
        dark_ground=_has_dark_ground(data.train),
        mpp=_common_mpp(data.train),
        most_shrink=max([1.0, *map(_scale_by_size, images)]),
        least_side_px=min(min(image.width, image.height) for image in images),
        seed=request.seed,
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
        working_mpps.append(example.image.mpp * _scale_by_size(example.image))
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
    continued = replace(fresh, members=earlier.members, dark_ground=earlier.dark_ground, mpp=earlier.mpp)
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
        if not is_remembered(example.image, recipe.cache_name(member, example.image, "cells")):
            areas.append(recipe.working_area(example.image))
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
        f"{duration(seconds)} on this machine's processor, less on a graphics card."
    )


def _caveats(recipe: Recipe, data: Dataset, request: Request) -> list[str]:
    caveats = []
    unseen = [answer for answer in data.answers if answer not in recipe.labels]
    if unseen:
        caveats.append(f"No training image is labelled {listed(unseen)}, so the model will never say so.")
    if not recipe.screens and request.options.get("augmentation", "none") != "none":
        caveats.append("Nothing was blended or pasted: that takes images labelled negative, to serve as backgrounds.")
    return caveats
