"""What Poisson augmentation gives and costs, and how often Grad-CAM's peak falls on a fungus.

python -m benchmarks.screening_parts HOME gain|cost|peaks    (HOME as benchmarks.screening left it on fungi-screening)
"""

import argparse
import itertools
import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image
from sklearn.metrics import roc_auc_score

from benchmarks.harness import FUNGI, PROJECT, environment_for, report
from coverslip_site.startup import set_up_django
from training.methods.data import NEGATIVE, POSITIVE, Dataset
from training.methods.ensemble import finetuning
from training.methods.ensemble.frozen import train_head
from training.methods.ensemble.pixels import working_pixels
from training.methods.ensemble.recipes import AUGMENTATIONS, EFFICIENTNET, Recipe, make_plan
from training.methods.ensemble.trunks import Trunk
from training.methods.interface import Request

SEEDS, CASES, OF_A_LABEL = 5, 3, 10
NEAR_PX = 8


def quietly(*arguments: Any, **options: Any) -> None:
    pass


def dataset() -> Dataset:
    from coverslip.projects.lifecycle import find_project
    from training.rounds.snapshots import dataset_of, take_snapshot

    return dataset_of(take_snapshot(project := find_project(PROJECT)), project)


def small_set(data: Dataset, seed: int) -> Dataset:
    """Twenty images of three cases to learn from, and all other cases outside the test split to be judged on."""
    random, everything = np.random.default_rng(seed), [*data.train, *data.validation]
    while True:
        cases = set(random.choice(sorted({each.case for each in everything}), CASES, replace=False))
        sides = [[each for each in everything if each.case in cases and each.label == label] for label in data.answers]
        if min(map(len, sides)) >= OF_A_LABEL:
            train = [side[at] for side in sides for at in random.permutation(len(side))[:OF_A_LABEL]]
            return replace(data, train=train, validation=[each for each in everything if each.case not in cases])


def gain(scratch: Path) -> dict[str, Any]:
    data, areas = dataset(), {name: list[float]() for name in AUGMENTATIONS}
    usual = Recipe.of(make_plan(data, Request()).settings)
    trunks = [Trunk(member, usual, scratch) for member in usual.members]
    for seed, augmentation in itertools.product(range(SEEDS), AUGMENTATIONS):
        small, scores = small_set(data, seed), 0.0
        for trunk in trunks:
            trunk.recipe = replace(usual, seed=seed, augmentation=augmentation)
            member = train_head(replace(small, validation=()), trunk, scratch, quietly)
            scores = scores + np.array([member.opinion(each.image).probabilities[0] for each in small.validation])
        areas[augmentation].append(
            round(roc_auc_score([each.label == POSITIVE for each in small.validation], scores), 4)
        )
    return {name: {"auc": own, "mean": round(float(np.mean(own)), 4)} for name, own in areas.items()}


def seconds_of(work: Callable[[], object]) -> float:
    """Processor time, which other work on the machine hardly changes."""
    started = time.process_time()
    work()
    return time.process_time() - started


def cost(scratch: Path) -> dict[str, Any]:
    """Frozen networks have one epoch of real work: the pass over the training images, timed here on a sample."""
    data = replace(dataset(), validation=())
    usual, passing, added = Recipe.of(make_plan(data, Request()).settings), 0.0, 0.0
    for trunk in (Trunk(member, usual, scratch) for member in usual.members):
        network, sample = trunk.network, data.train[::20]
        timed = seconds_of(lambda n=network, s=sample: [n.cells(working_pixels(each.image, usual)) for each in s])  # type: ignore[misc]
        passing += timed * len(data.train) / len(sample)
        for augmentation, sign in (("poisson", 1), ("none", -1)):
            trunk.recipe = replace(usual, augmentation=augmentation)
            added += sign * seconds_of(lambda trunk=trunk: train_head(data, trunk, scratch, quietly))  # type: ignore[misc]

    member = finetuning.TunedMember(EFFICIENTNET, replace(usual, augmentation="poisson"))
    stream = finetuning.synthetic_images(data, member, scratch, np.random.default_rng(0), quietly)
    made = list(itertools.islice(stream, 8))
    blending = seconds_of(lambda: list(itertools.islice(stream, 10))) / 10
    images = np.stack([each.pixels for each in made[:2]])
    step = seconds_of(lambda: finetuning.Trainer(member).step(images, [0, 1], 0)) / 2
    return {
        "frozen": {"pass_seconds": passing, "added_seconds": added, "share": added / passing},
        "fine-tuned": {"step": step, "blending": blending, "share": finetuning.SYNTHETIC_SHARE * (1 + blending / step)},
    }


def peaks(scratch: Path) -> dict[str, Any]:
    """On the positive test images, which are quarters of the tiles that have masks. `chance` is the fungi's area."""
    from coverslip.imaging.coordinates import Window
    from coverslip.projects.lifecycle import find_project
    from training.rounds.snapshots import image_of
    from training.versions.cards import load_version

    project, rows = find_project(PROJECT), []
    version = next(each for each in project.versions.all() if len(each.card.plans["classifier"].pieces) > 1)
    for slide in project.slides.filter(case__split="test").exclude(label=NEGATIVE):
        tile, quarter = Path(slide.name).stem.rsplit("_q", 1)
        top, left = np.multiply(divmod(int(quarter), 2), (slide.height, slide.width))
        whole = np.asarray(Image.open(FUNGI / "masks" / f"{tile}.png").convert("L"))
        distance = cv2.distanceTransform(
            (whole[top:, left:][: slide.height, : slide.width] == 0).astype(np.uint8), cv2.DIST_L2, 5
        )
        heat = load_version(version).predictors[0].predict(image_of(slide), Window(0, 0, slide.width, slide.height)).map
        assert heat is not None
        at_peak = distance.flat[heat[0].argmax()]
        rows.append([at_peak == 0, at_peak <= NEAR_PX, np.mean(distance == 0)])
    on, near, area = np.sum(rows, axis=0).tolist()
    return {"version": version.number, "images": len(rows), "on": on, "near": near, "chance": area / len(rows)}


def main() -> None:
    studies = {study.__name__: study for study in (gain, cost, peaks)}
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
