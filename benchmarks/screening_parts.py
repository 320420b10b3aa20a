"""What Poisson augmentation gives and costs, and how often Grad-CAM's peak falls on a fungus.

python -m benchmarks.screening_parts HOME gain|cost|peaks    (HOME as benchmarks.screening left it on fungi-screening)
"""

import argparse
import itertools
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from sklearn.metrics import roc_auc_score

from benchmarks.harness import FUNGI, PROJECT, environment_for, report
from coverslip.references import case_reference
from coverslip_site.startup import set_up_django
from training.methods.data import NEGATIVE, POSITIVE, Dataset, Example
from training.methods.ensemble import finetuning
from training.methods.ensemble.features import FeatureExtractor
from training.methods.ensemble.frozen import train_head
from training.methods.ensemble.pixels import working_pixels
from training.methods.ensemble.planning import make_plan
from training.methods.ensemble.recipes import AUGMENTATIONS, EFFICIENTNET, Recipe
from training.methods.interface import Request

SEEDS = 5
CASES = 3
OF_A_LABEL = 10
NEAR_PX = 8


def quietly(*arguments: Any, **options: Any) -> None:
    pass


def dataset() -> Dataset:
    from coverslip.projects.lifecycle import find_project
    from training.rounds.snapshots import build_dataset, take_snapshot

    project = find_project(PROJECT)
    return build_dataset(take_snapshot(project), project)


def case_names() -> dict[str, str]:
    """The name of each case, by the reference that its examples hold."""
    from coverslip.projects.lifecycle import find_project

    return {case_reference(case.pk): case.name for case in find_project(PROJECT).cases.all()}


def small_set(data: Dataset, seed: int) -> Dataset:
    """Twenty images of three cases to learn from, and all other cases outside the test split to be judged on."""
    rng = np.random.default_rng(seed)
    examples = [*data.train, *data.validation]
    # In the order of their names, so that a seed draws the same cases whatever ids the import gave them.
    names = case_names()
    all_cases = sorted({example.case for example in examples}, key=lambda case: names[case])
    while True:
        cases = set(rng.choice(all_cases, CASES, replace=False))
        by_label: dict[str, list[Example]] = {label: [] for label in data.answers}
        for example in examples:
            if example.case in cases and example.label in by_label:
                by_label[example.label].append(example)
        if all(len(group) >= OF_A_LABEL for group in by_label.values()):
            break
    train = []
    for group in by_label.values():
        train += [group[index] for index in rng.permutation(len(group))[:OF_A_LABEL]]
    validation = [example for example in examples if example.case not in cases]
    return replace(data, train=train, validation=validation)


def gain(scratch: Path) -> dict[str, Any]:
    data = dataset()
    usual = Recipe.of(make_plan(data, Request()).settings)
    trunks = [FeatureExtractor(member, usual, scratch) for member in usual.members]
    aucs: dict[str, list[float]] = {name: [] for name in AUGMENTATIONS}
    for seed, augmentation in itertools.product(range(SEEDS), AUGMENTATIONS):
        small = small_set(data, seed)
        scores = []
        for trunk in trunks:
            trunk.recipe = replace(usual, seed=seed, augmentation=augmentation)
            member = train_head(replace(small, validation=()), trunk, scratch, quietly)
            scores.append([member.predict(example.image).probabilities[0] for example in small.validation])
        is_positive = [example.label == POSITIVE for example in small.validation]
        auc = roc_auc_score(is_positive, np.sum(scores, axis=0))
        aucs[augmentation].append(round(auc, 4))
    return {name: {"auc": values, "mean": round(float(np.mean(values)), 4)} for name, values in aucs.items()}


def seconds_of(work: Callable[[], object]) -> float:
    """Processor time, which other work on the machine hardly changes."""
    started = time.process_time()
    work()
    return time.process_time() - started


def seconds_of_a_pass(trunk: FeatureExtractor, recipe: Recipe, examples: Sequence[Example]) -> float:
    """The time that a frozen network takes for all examples, estimated from every twentieth."""
    network = trunk.network
    sample = examples[::20]
    seconds = seconds_of(lambda: [network.cells(working_pixels(example.image, recipe)) for example in sample])
    return seconds * len(examples) / len(sample)


def cost(scratch: Path) -> dict[str, Any]:
    data = replace(dataset(), validation=())
    usual = Recipe.of(make_plan(data, Request()).settings)
    return {"frozen": cost_when_frozen(data, usual, scratch), "fine-tuned": cost_when_fine_tuned(data, usual, scratch)}


def cost_when_frozen(data: Dataset, usual: Recipe, scratch: Path) -> dict[str, float]:
    """Frozen networks have one epoch of real work: the pass over the training images."""
    pass_seconds = 0.0
    added_seconds = 0.0
    for member in usual.members:
        trunk = FeatureExtractor(member, usual, scratch)
        pass_seconds += seconds_of_a_pass(trunk, usual, data.train)
        train = partial(train_head, data, trunk, scratch, quietly)
        trunk.recipe = replace(usual, augmentation="poisson")
        with_poisson = seconds_of(train)
        trunk.recipe = replace(usual, augmentation="none")
        added_seconds += with_poisson - seconds_of(train)
    return {"pass_seconds": pass_seconds, "added_seconds": added_seconds, "share": added_seconds / pass_seconds}


def cost_when_fine_tuned(data: Dataset, usual: Recipe, scratch: Path) -> dict[str, float]:
    member = finetuning.TunedMember(EFFICIENTNET, replace(usual, augmentation="poisson"))
    stream = finetuning.synthetic_images(data, member, scratch, np.random.default_rng(0), quietly)
    first_images = list(itertools.islice(stream, 8))
    blending = seconds_of(lambda: list(itertools.islice(stream, 10))) / 10
    batch = np.stack([image.pixels for image in first_images[:2]])
    step = seconds_of(lambda: finetuning.Trainer(member).step(batch, [0, 1], 0)) / 2
    return {"step": step, "blending": blending, "share": finetuning.SYNTHETIC_SHARE * (1 + blending / step)}


def distance_to_fungi(slide: Any) -> NDArray[Any]:
    """In pixels, for each pixel of a slide that is a quarter of a tile with a mask."""
    tile, quarter = Path(slide.name).stem.rsplit("_q", 1)
    row, column = divmod(int(quarter), 2)
    top = row * slide.height
    left = column * slide.width
    tile_mask = np.asarray(Image.open(FUNGI / "masks" / f"{tile}.png").convert("L"))
    background = tile_mask[top : top + slide.height, left : left + slide.width] == 0
    return cv2.distanceTransform(background.astype(np.uint8), cv2.DIST_L2, 5)


def peaks(scratch: Path) -> dict[str, Any]:
    """Where the peak falls on the positive test images. `chance` is the fungi's share of the area."""
    from coverslip.imaging.coordinates import Window
    from coverslip.projects.lifecycle import find_project
    from training.rounds.snapshots import to_slide_image
    from training.versions.cards import load_version

    project = find_project(PROJECT)
    version = next(version for version in project.versions.all() if len(version.card.plans["classifier"].pieces) > 1)
    predictor = load_version(version).predictors[0]
    rows = []
    for slide in project.slides.filter(case__split="test").exclude(label=NEGATIVE):
        distance = distance_to_fungi(slide)
        heat = predictor.predict(to_slide_image(slide), Window(0, 0, slide.width, slide.height)).map
        assert heat is not None
        at_peak = distance.flat[heat[0].argmax()]
        rows.append([at_peak == 0, at_peak <= NEAR_PX, np.mean(distance == 0)])
    on, near, area = np.sum(rows, axis=0).tolist()
    return {"version": version.number, "images": len(rows), "on": on, "near": near, "chance": area / len(rows)}


def main() -> None:
    studies = {"gain": gain, "cost": cost, "peaks": peaks}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("study", choices=studies)
    options = parser.parse_args()
    os.environ.update(environment_for(options.home))
    set_up_django()
    with tempfile.TemporaryDirectory() as scratch:
        report(**studies[options.study](Path(scratch)))


if __name__ == "__main__":
    main()
