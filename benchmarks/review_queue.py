"""Choosing review items and the gallery's sample on a whole slide: 500,000 synthetic cells, or dense synthetic maps.

python -m benchmarks.review_queue HOME    (a new folder; uses the tests' plug-in methods, so that nothing is trained)
"""

import argparse
import os
import resource
import shutil
import sys
import time
from collections.abc import Callable, Sized
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from benchmarks.harness import coverslip, environment_for, report
from coverslip_site.startup import set_up_django

WIDTH = 100_000
HEIGHT = 60_000
CELLS = 500_000
MARKS = 5_000
MAP_SCALE = 4.0
BATCH = 10_000


def enlarged_prediction(project: Any, add_slide: Callable[..., Any], user: Any) -> Any:
    """The prediction of a small slide, whose row then claims the size of a whole one."""
    from tests.support.helpers import train, work

    slide = add_slide(project, "whole", user, split="train")
    train(project, "")
    work()
    project.slides.update(width=WIDTH, height=HEIGHT)
    return slide.predictions.select_related("slide").get()


def add_cells(prediction: Any, user: Any) -> None:
    from tests.support.squares import click
    from training.predictions.models import Finding

    rng = np.random.default_rng(0)
    class_ids = list(prediction.version.class_ids.values())
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    ring = 12 * np.c_[np.cos(angles), np.sin(angles)][[*range(16), 0]]
    for _ in range(CELLS // BATCH):
        findings = []
        centres = rng.uniform(12, (WIDTH - 12, HEIGHT - 12), (BATCH, 2))
        for x, y in centres.tolist():
            geometry = {"type": "Polygon", "coordinates": [(ring + np.array([x, y])).round(2).tolist()]}
            scores = {"score": rng.uniform(0.5, 1), "sureness": rng.uniform(0.5, 1)}
            box = {"x0": x - 12, "y0": y - 12, "x1": x + 12, "y1": y + 12}
            class_id = class_ids[rng.random() < 0.01]
            findings.append(Finding(prediction=prediction, shape_class_id=class_id, geometry=geometry, **scores, **box))
        Finding.objects.bulk_create(findings, 500)
    for x, y in centres[:MARKS].tolist():
        click(prediction.slide, user, "lymphocyte", x, y)


def add_maps(prediction: Any) -> None:
    from training.methods.inference.maps import TILE_PX, tile_path
    from training.review.subjects import stored_map

    prediction.scale = MAP_SCALE
    noise = np.random.default_rng(0).normal(0, 4, (8, 8))
    first = 1 / (1 + np.exp(cv2.resize(noise, (TILE_PX, TILE_PX), interpolation=cv2.INTER_CUBIC)))
    for index, plane in enumerate([first, 1 - first]):
        tile = prediction.folder / "tile.png"
        Image.fromarray((255 * plane).astype(np.uint8)).save(tile)
        for cell in stored_map(prediction, 2).grid.cells(TILE_PX):
            shutil.copy(tile, tile_path(prediction.folder, index, 0, *cell))


def measured(choose: Callable[[], Sized]) -> dict[str, float]:
    """Processor time, and how far the process's peak memory rises."""
    peak_before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    started = time.process_time()
    chosen = len(choose())
    seconds = round(time.process_time() - started, 1)
    rise_mb = round((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak_before) / 1000)
    return {"chosen": chosen, "seconds": seconds, "peak_rise_mb": rise_mb}


def queue_and_gallery(prediction: Any) -> dict[str, dict[str, float]]:
    from training.gallery.samples import choose_offers
    from training.methods.inference.summary import Summary
    from training.review.selection import choose_review_items

    return {
        "queue": measured(lambda: choose_review_items(prediction, Summary(score=0.0))),
        "gallery": measured(lambda: choose_offers(prediction)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    home = parser.parse_args().home
    coverslip(home, "create-project", "unused", "--template", "nail-histology")  # makes the database
    os.environ.update(environment_for(home))
    set_up_django()
    from coverslip.accounts.models import User
    from tests.conftest import PLUGINS
    from tests.support import general
    from tests.support.helpers import install_methods

    sys.path.append(str(install_methods(home / "plugins", PLUGINS)))
    user = User.objects.create(username="annotator")
    regions = enlarged_prediction(general.regions_project(user), general.layered_slide, user)
    add_maps(regions)
    of_regions = {"queue": queue_and_gallery(regions)["queue"]}  # that plug-in names no places for the gallery
    cells = enlarged_prediction(general.cells_project(user), general.slide_of_cells, user)
    add_cells(cells, user)
    report(regions=of_regions, cells=queue_and_gallery(cells))


if __name__ == "__main__":
    main()
