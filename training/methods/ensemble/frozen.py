"""A member whose network stays as it was pretrained. Only a head learns, which takes seconds on cached features."""

import itertools
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file

from coverslip.imaging.colour import RGB
from coverslip.storage.files import write_json
from training.methods.arrays import Plane
from training.methods.cases import shuffled_cases
from training.methods.data import Dataset, Example, SlideImage
from training.methods.ensemble.features import BACKBONE_FILE, FeatureExtractor, most_distinct_cells
from training.methods.ensemble.gradcam import MemberOutput, explain_logits
from training.methods.ensemble.heads import FOLDS, Head, Samples, fit_kernel_head, fit_spot_head
from training.methods.ensemble.pictures import store_examples
from training.methods.ensemble.pixels import working_pixels
from training.methods.ensemble.recipes import OUT_OF_FOLD_FILE, Recipe, short_name
from training.methods.ensemble.synthesis import Sizes, Synthesizer, SyntheticImage
from training.methods.interface import Reporter
from training.methods.networks import save_tensors
from training.methods.progress import stage, stepping

HEAD_FILE = "head.safetensors"
# Small synthetic crops are enough, since one cell decides.
CROP_PX = 112
CROP_SIZES = Sizes(reach_px=44, cutouts=1, crop_px=CROP_PX)
CROP_SHARE = 0.075  # of the training images' pixels, for all crops together
FEWEST_CROPS = 64
MOST_CROPS = 600
FEATURES_SHARE = 0.85  # of the progress


class FrozenMember:
    def __init__(self, extractor: FeatureExtractor, head: Head) -> None:
        self.extractor = extractor
        self.head = head

    @classmethod
    def load(cls, member: str, recipe: Recipe, folder: Path) -> "FrozenMember":
        return cls(FeatureExtractor(member, recipe, folder), Head(**load_file(folder / HEAD_FILE)))

    def predict(self, image: SlideImage, explained: Sequence[int] = ()) -> MemberOutput:
        cells = torch.from_numpy(self.extractor.cells(image))
        activations = self.head.activations(cells).requires_grad_(bool(explained))
        return explain_logits(self.head.logits(activations), activations, explained)

    def field_probabilities(self, image: SlideImage) -> NDArray[np.float64]:
        """The probabilities (field, label) of an image that is judged in fields."""
        pooled = torch.from_numpy(self.extractor.pooled_fields(image))
        return self.head.pooled_logits(pooled).double().softmax(1).numpy()

    def heat_map(self, example: Example, label: str) -> Plane:
        index = self.extractor.recipe.labels.index(label)
        return self.predict(example.image, [index]).heat[0]


def fit(data: Dataset, recipe: Recipe, member: str, folder: Path, report: Reporter) -> None:
    if data.earlier:
        with suppress(OSError):  # the very same weights; where they cannot be linked, they are stored again
            os.link(data.earlier / member / BACKBONE_FILE, folder / BACKBONE_FILE)
    extractor = FeatureExtractor(member, recipe, folder)
    trained = train_head(data, extractor, folder, report)
    extractor.store()
    save_tensors(folder / HEAD_FILE, trained.head.tensors())


def train_head(data: Dataset, extractor: FeatureExtractor, folder: Path, report: Reporter) -> FrozenMember:
    """Train a head and store its out-of-fold scores. After an interruption, the cached features are all it needs."""
    recipe = extractor.recipe
    classes = len(recipe.labels)
    folds = assign_folds(data.train, recipe.seed)
    real, row_counts = _real_samples(data, extractor, folds, stage(report, 0, FEATURES_SHARE))
    if recipe.screens:
        tick = partial(report, FEATURES_SHARE, f"{short_name(extractor.member)}: training")
        head, fold_logits = fit_spot_head(real, None, classes, recipe.seed, tick)
    else:
        head, fold_logits = fit_kernel_head(real, classes, recipe.seed)
    if recipe.screens and recipe.augments:
        synthetic = _synthetic_samples(data, FrozenMember(extractor, head), folds, folder, report)
        if synthetic is not None:
            head, fold_logits = fit_spot_head(real, synthetic, classes, recipe.seed, partial(report, 1))
    write_json(folder / OUT_OF_FOLD_FILE, _out_of_fold_probabilities(data.train, folds, fold_logits.split(row_counts)))
    return FrozenMember(extractor, head)


def assign_folds(examples: Sequence[Example], seed: int) -> dict[str, int]:
    """The fold of each case, stratified by the rarest label that the case has."""
    label_counts = Counter(example.label for example in examples)
    rarest_label: dict[str, str] = {}
    for example in sorted(examples, key=lambda example: label_counts[example.label]):
        rarest_label.setdefault(example.case, example.label)
    cases = shuffled_cases(examples, np.random.default_rng(seed))
    cases.sort(key=rarest_label.__getitem__)
    return {case: position % FOLDS for position, case in enumerate(cases)}


def _out_of_fold_probabilities(
    examples: Sequence[Example], folds: dict[str, int], fold_logits: Sequence[torch.Tensor]
) -> dict[str, list[float]]:
    """By slide id. An image has none unless its fold's head has seen its label and another."""
    labels_seen = []
    for fold in range(FOLDS):
        labels_seen.append({example.label for example in examples if folds[example.case] != fold})
    probabilities = {}
    for example, logits in zip(examples, fold_logits, strict=True):
        fold = folds[example.case]
        if example.label in labels_seen[fold] and len(labels_seen[fold]) > 1:
            probabilities[str(example.id)] = logits[:, fold].softmax(1).mean(0).tolist()
    return probabilities


def _real_samples(
    data: Dataset, extractor: FeatureExtractor, folds: dict[str, int], report: Reporter
) -> tuple[Samples, list[int]]:
    """The training images or their fields, and how many samples each image gives.

    The validation images' features are cached here too, so that workers share that work.
    """
    message = short_name(extractor.member) + ": image {} of {}"
    examples = stepping([*data.train, *data.validation], report, message)
    rows_by_image = [extractor.pooled_fields(example.image) for example in examples][: len(data.train)]
    features: list[np.ndarray] = []
    labels = []
    allowed = []
    for example, rows in zip(data.train, rows_by_image, strict=True):
        features.extend(rows)
        labels += [extractor.recipe.labels.index(example.label)] * len(rows)
        allowed += [_allowed_folds(folds[example.case])] * len(rows)
    return _as_samples(features, labels, allowed), [len(rows) for rows in rows_by_image]


def _synthetic_samples(
    data: Dataset, first_fit: FrozenMember, folds: dict[str, int], folder: Path, report: Reporter
) -> Samples | None:
    """Synthetic crops, cut out where `first_fit` sees something. None if there is nothing to cut out."""
    extractor = first_fit.extractor
    recipe = extractor.recipe

    def read(example: Example) -> RGB:
        return working_pixels(example.image, recipe)

    count = _crop_count(data.train, recipe)
    random = np.random.default_rng([recipe.seed, recipe.members.index(extractor.member)])
    synthesizer = Synthesizer(data, recipe, CROP_SIZES, read, first_fit.heat_map, random)
    message = f"{short_name(extractor.member)}: making synthetic examples"
    crops: list[SyntheticImage] = []
    features = []
    for crop in itertools.islice(synthesizer, count):
        report(FEATURES_SHARE + (1 - FEATURES_SHARE) * len(crops) / count, message)
        crops.append(crop)
        features.append(most_distinct_cells(extractor.network.cells(crop.pixels)))
    store_examples(crops, recipe.augmentation, folder)
    if not crops:
        return None
    labels = [recipe.labels.index(crop.label) for crop in crops]
    allowed = [_allowed_folds(folds[crop.source.case], folds[crop.ground.case]) for crop in crops]
    return _as_samples(features, labels, allowed)


def _crop_count(examples: Sequence[Example], recipe: Recipe) -> int:
    """An even number, as crops come in pairs of a positive and a negative one."""
    pixels = sum(recipe.working_area(example.image) for example in examples)
    wanted = np.clip(CROP_SHARE * pixels / CROP_PX**2, FEWEST_CROPS, MOST_CROPS)
    return 2 * int(wanted / 2)


def _allowed_folds(*source_folds: int) -> list[bool]:
    """For each fold, whether its head may learn from an image that is made of cases in these folds."""
    return [fold not in source_folds for fold in range(FOLDS)]


def _as_samples(features: Sequence[np.ndarray], labels: list[int], allowed: list[list[bool]]) -> Samples:
    return Samples(torch.from_numpy(np.stack(features)), torch.tensor(labels), torch.tensor(allowed))
