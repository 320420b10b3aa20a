"""A member whose network stays as it was pretrained. Only a head learns, so it takes seconds once features are kept."""

import itertools
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file

from coverslip.storage.files import write_json
from training.methods.arrays import Plane
from training.methods.cases import shuffled_cases
from training.methods.data import Dataset, Example, SlideImage
from training.methods.ensemble.gradcam import Opinion, opinion_of
from training.methods.ensemble.heads import FOLDS, Head, Lessons, fit_spot_head, fit_whole_head
from training.methods.ensemble.pictures import store_examples
from training.methods.ensemble.pixels import working_pixels
from training.methods.ensemble.recipes import UNSWAYED_FILE, Recipe, short_name
from training.methods.ensemble.synthesis import Sizes, Synthesizer, Synthetic
from training.methods.ensemble.trunks import TRUNK_FILE, Trunk, odd_cells
from training.methods.interface import Reporter
from training.methods.networks import save_tensors
from training.methods.progress import stage, stepping

HEAD_FILE = "head.safetensors"
# Small crops are enough, since one cell decides. Together they have this share of the training images' pixels.
CROPS = Sizes(reach_px=44, cutouts=1, crop_px=112)
CROP_SHARE, FEWEST_CROPS, MOST_CROPS = 0.075, 64, 600
READING = 0.85  # of the progress


class FrozenMember:
    def __init__(self, trunk: Trunk, head: Head) -> None:
        self.trunk, self.head = trunk, head

    @classmethod
    def load(cls, member: str, recipe: Recipe, folder: Path) -> "FrozenMember":
        return cls(Trunk(member, recipe, folder), Head(**load_file(folder / HEAD_FILE)))

    def opinion(self, image: SlideImage, explained: Sequence[int] = ()) -> Opinion:
        activations = self.head.activations(torch.from_numpy(self.trunk.cells(image))).requires_grad_(bool(explained))
        return opinion_of(self.head.logits(activations), activations, explained)

    def heat(self, example: Example, label: str) -> Plane:
        return self.opinion(example.image, [self.trunk.recipe.labels.index(label)]).heat[0]


def fit(data: Dataset, recipe: Recipe, member: str, folder: Path, report: Reporter) -> None:
    if data.earlier:
        with suppress(OSError):  # the very same weights; where they cannot be linked, they are stored again
            os.link(data.earlier / member / TRUNK_FILE, folder / TRUNK_FILE)
    trained = train_head(data, Trunk(member, recipe, folder), folder, report)
    trained.trunk.store()
    save_tensors(folder / HEAD_FILE, {name: each for name, each in vars(trained.head).items() if each is not None})


def train_head(data: Dataset, trunk: Trunk, folder: Path, report: Reporter) -> FrozenMember:
    """It resumes by the features that are kept. Those of the validation images are made here too, to share the work."""
    recipe, name, folds = trunk.recipe, short_name(trunk.member), deal_folds(data.train, trunk.recipe.seed)
    examples = stepping([*data.train, *data.validation], stage(report, 0, READING), f"{name}: image {{}} of {{}}")
    digests = [trunk.digest(example.image) for example in examples]
    real = _lessons(digests[: len(data.train)], [(each.label, each, each) for each in data.train], recipe, folds)
    del digests
    tick = partial(report, READING, f"{name}: training")
    if not recipe.screens:
        head, by_fold = fit_whole_head(real, len(recipe.labels), recipe.seed)
    else:
        head, by_fold = fit_spot_head(real, None, len(recipe.labels), recipe.seed, tick)
        if recipe.augmentation != "none" and (
            synthetic := _synthetic(data, FrozenMember(trunk, head), folds, folder, report)
        ):
            head, by_fold = fit_spot_head(real, synthetic, len(recipe.labels), recipe.seed, partial(report, 1))
    taught = [{each.label for each in data.train if folds[each.case] != fold} for fold in range(FOLDS)]
    unswayed = {
        str(each.id): logits[folds[each.case]].softmax(0).tolist()
        for each, logits in zip(data.train, by_fold, strict=True)
        if each.label in taught[folds[each.case]] and len(taught[folds[each.case]]) > 1
    }
    write_json(folder / UNSWAYED_FILE, unswayed)
    return FrozenMember(trunk, head)


def deal_folds(examples: Sequence[Example], seed: int) -> dict[str, int]:
    """By case, taking the cases of each label in turn."""
    common, rarest = Counter(each.label for each in examples), dict[str, str]()
    for each in sorted(examples, key=lambda each: common[each.label]):
        rarest.setdefault(each.case, each.label)
    shuffled = shuffled_cases(examples, np.random.default_rng(seed))
    return {case: at % FOLDS for at, case in enumerate(sorted(shuffled, key=rarest.__getitem__))}


def _lessons(
    digests: Sequence[np.ndarray], about: Sequence[tuple[str, Example, Example]], recipe: Recipe, folds: dict[str, int]
) -> Lessons:
    """`about` has each one's label and the two images that it was made of."""
    labels = [recipe.labels.index(label) for label, *_ in about]
    allowed = [[fold not in (folds[one.case], folds[other.case]) for fold in range(FOLDS)] for _, one, other in about]
    return Lessons(torch.from_numpy(np.stack(digests)), torch.tensor(labels), torch.tensor(allowed))


def _synthetic(
    data: Dataset, first: FrozenMember, folds: dict[str, int], folder: Path, report: Reporter
) -> Lessons | None:
    recipe, name = first.trunk.recipe, short_name(first.trunk.member)
    pixels = sum(each.image.width * each.image.height / recipe.scale(each.image) ** 2 for each in data.train)
    count = 2 * int(np.clip(CROP_SHARE * pixels / (CROPS.crop_px or 1) ** 2, FEWEST_CROPS, MOST_CROPS) / 2)
    random = np.random.default_rng([recipe.seed, recipe.members.index(first.trunk.member)])
    synthesizer = Synthesizer(data, recipe, CROPS, lambda each: working_pixels(each.image, recipe), first.heat, random)
    made, digests = list[Synthetic](), []
    for each in itertools.islice(synthesizer, count):
        report(READING + (1 - READING) * len(made) / count, f"{name}: making synthetic examples")
        made.append(each)
        digests.append(odd_cells(first.trunk.network.cells(each.pixels)))
    store_examples(made, recipe.augmentation, folder)
    return _lessons(digests, [(each.label, each.source, each.ground) for each in made], recipe, folds) if made else None
