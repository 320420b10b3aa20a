"""How fast the forests are on a 5-megapixel field, and how long stages take to retrain after 50 new labels.

python -m benchmarks.malaria_speed MASKS_HOME STAGES_HOME    (the homes of benchmarks.malaria)
"""

import argparse
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from benchmarks.harness import Measured, coverslip, environment_for, report
from benchmarks.malaria import MASKS, PROJECT, STAGES, import_masks, import_stages
from coverslip.imaging.coordinates import Window
from coverslip_site.startup import set_up_django
from training.methods.blood_film.film import measure_film
from training.methods.blood_film.recipes import PixelRecipe
from training.methods.blood_film.segmenter import trainer
from training.methods.blood_film.segmenter.features import paper_features
from training.methods.forests import CORES, Forest
from training.methods.inference.scan import Scan

T = TypeVar("T")
NEW_LABELS = 50


def timed(work: Callable[[], T]) -> tuple[T, float]:
    started = time.perf_counter()
    result = work()
    return result, round(time.perf_counter() - started, 2)


def seconds_and_memory(run: Measured) -> list[float]:
    return [run.seconds, run.peak_mb]


def paper_against_every_pixel(project: Any) -> dict[str, Any]:
    """One forest, grown as `paper` grows it, on the last specimen's first field. Both sides read and blur it."""
    from training.rounds.proposal import dataset_for_part, propose_round

    proposal = propose_round(project)
    segmenter = next(part for part in proposal.parts if part.name == "segmenter")
    data = dataset_for_part(segmenter, proposal.data)
    plan = proposal.plans("paper")[segmenter.name]
    recipe = PixelRecipe(**plan.settings["recipe"])
    x, y, weights = trainer.paper_rows(data, recipe, np.random.default_rng(0), lambda *_, **__: None)
    fitted = RandomForestClassifier(recipe.trees, random_state=0, n_jobs=CORES, **trainer.PAPER_TREES).fit(
        x, y, weights
    )
    finder = trainer.ColourPredictor(recipe, Forest.of(fitted))
    image = data.train[-1].image
    window = Window(0, 0, image.width, image.height)
    cell_px = finder.cell_px(image)

    def every_pixel() -> Any:
        rows = paper_features(trainer.blurred_colours(image, window, recipe).ravel(), measure_film(image).mean)
        return fitted.predict_proba(rows)[:, 1].reshape(image.height, image.width)

    slow, slow_seconds = timed(lambda: finder.mask(every_pixel(), cell_px))
    fast, fast_seconds = timed(lambda: finder.mask(finder.probabilities(image, window), cell_px))
    return {
        "every_pixel_s": slow_seconds,
        "ours_s": fast_seconds,
        "times": round(slow_seconds / fast_seconds, 1),
        "same_mask": bool(np.array_equal(slow, fast)),
        "mask_pixels": int(fast.sum()),
    }


def seconds_a_field(project: Any, number: int) -> list[float]:
    """All that a prediction job computes, with nothing cached: cell size, tissue, map, outlines and stages."""
    from training.rounds.snapshots import to_slide_image
    from training.versions.cards import load_version

    model = load_version(project.versions.get(number=number))

    def scan(slide: Any) -> None:
        with tempfile.TemporaryDirectory() as folder:
            whole = Scan(model, replace(to_slide_image(slide), cache=None), Path(folder))
            list(whole.regions(whole.cells))
            whole.finish()

    times = []
    for slide in project.slides.all():
        _, seconds = timed(partial(scan, slide))
        times.append(seconds)
    return times


def label_some(project: Any, names: list[str]) -> None:
    """Arbitrary labels, by a simulated person, that only serve to give the next round something new."""
    from annotations.labels.answers import label_shape
    from annotations.shapes.models import Revision
    from coverslip.accounts.models import User

    user, _ = User.objects.get_or_create(username="simulated")
    classes = list(project.classes.filter(name__in=names))
    unlabelled = Revision.objects.classed().filter(slide__project=project, shape__labels=None)
    for index, revision in enumerate(unlabelled.order_by("?")[:NEW_LABELS]):
        label_shape(shape=revision.shape, shape_class=classes[index % len(classes)], by=user)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("masks_home", type=Path)
    parser.add_argument("stages_home", type=Path)
    options = parser.parse_args()
    for home, fill in ((options.masks_home, import_masks), (options.stages_home, import_stages)):
        if not home.exists():
            fill(home)
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(shutil.copytree(options.masks_home, Path(scratch) / "masks"))
        os.environ.update(environment_for(home))
        set_up_django()
        from coverslip.projects.lifecycle import find_project

        trained = {preset: coverslip(home, "train", PROJECT, "--preset", preset) for preset in ("paper", "standard")}
        project = find_project(PROJECT)
        field = next((MASKS / "images").iterdir())
        predicted = {}
        for preset, run in trained.items():
            version = run.result["version"]
            predicted[preset] = coverslip(home, "predict", PROJECT, field, "--out", scratch, "--model", version)
        retrained = []
        for _ in range(2):  # the first has yet to see any object; the second is the usual case
            label_some(project, ["ring", "mid trophozoite"])
            retrained.append(coverslip(home, "train", PROJECT, "--preset", "quick"))
        seconds = seconds_a_field(project, retrained[-1].result["version"])
        stages = Path(shutil.copytree(options.stages_home, Path(scratch) / "stages"))
        coverslip(stages, "train", PROJECT, "--preset", "quick")
        again = coverslip(stages, "train", PROJECT, "--preset", "quick", "--seed", 1)
        report(
            train={preset: seconds_and_memory(run) for preset, run in trained.items()},
            predict_command={preset: seconds_and_memory(run) for preset, run in predicted.items()},
            standard_with_stages_s={
                "median": float(np.median(seconds)),
                "first": seconds[0],
                "worst_after": max(seconds[1:]),
            },
            stage_retrain=[seconds_and_memory(run) for run in retrained],
            stage_retrain_on={STAGES.name: seconds_and_memory(again)},
            paper=paper_against_every_pixel(project),
        )


if __name__ == "__main__":
    main()
