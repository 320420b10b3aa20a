"""One stage of benchmarks.simulated_annotator, in the installation that COVERSLIP_HOME names."""

# ruff: noqa: E402
from coverslip_site.startup import set_up_django

set_up_django()

import json
import sys
import uuid
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image
from shapely.geometry.base import BaseGeometry

from annotations.shapes.editing import save_shape
from annotations.shapes.geometry import from_geojson, to_geojson
from benchmarks.harness import FUNGI
from coverslip.accounts.models import User
from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import trace
from coverslip.jobs.claiming import claim
from coverslip.jobs.models import Job
from coverslip.jobs.runner import Run
from coverslip.jobs.waiting import wait_for
from coverslip.projects.models import Project
from coverslip.slides.models import Slide
from training.review.answers import answer_review_items
from training.review.handout import take_review_items
from training.rounds.lifecycle import start_round
from training.rounds.snapshots import current_example
from training.versions.cards import evaluate

SIDE_PX = 128
START_WITH_FUNGUS = 2
START_WITHOUT = 2
ROUNDS_AFTER = (10, 20, 40, 60, 90, 130, 200, 300)
NO_TIME_LIMIT = 10**4  # minutes, so that every round takes all its steps
Square = tuple[Slide, shapely.Polygon]

project = Project.objects.get()
annotator = User.objects.get_or_create(username="simulated", is_superuser=True)[0]


@cache
def mask_of(slide: Slide) -> NDArray[np.bool_]:
    return np.asarray(Image.open(FUNGI / "masks" / slide.name).convert("L")) > 0


def fungi_in(slide: Slide, square: BaseGeometry) -> list[shapely.Polygon]:
    x0, y0, x1, y1 = map(round, square.bounds)
    return trace(mask_of(slide)[y0:y1, x0:x1], 0.5, Window(x0, y0, x1 - x0, y1 - y0))


def draw(slide: Slide, kind: str, geometry: BaseGeometry) -> None:
    class_id = project.classes.get(name="tinea").pk if kind == "outline" else None
    shape: dict[str, Any] = {"kind": kind, "geometry": to_geojson(geometry), "class_id": class_id}
    save_shape(slide=slide, shape_id=uuid.uuid4(), base_version=0, by=annotator, **shape)


def reveal(slide: Slide, square: BaseGeometry) -> None:
    for outline in fungi_in(slide, square):
        draw(slide, "outline", outline)
    draw(slide, "reviewed", square)


def answer_the_queue() -> None:
    fill_the_queue()
    for spot in take_review_items(project=project, by=annotator):
        x, y = from_geojson(spot.geometry).centroid.coords[0]
        square = square_at(spot.slide, x - SIDE_PX / 2, y - SIDE_PX / 2)
        for outline in fungi_in(spot.slide, square):
            draw(spot.slide, "outline", outline)
        if spot.kind == "place":
            answer_review_items(project=project, spots=[spot.pk], answer="drawn", by=annotator)
        else:
            answer_review_items(project=project, spots=[spot.pk], answer="skip", by=annotator)
            draw(spot.slide, "reviewed", square)


def square_at(slide: Slide, x: float, y: float) -> shapely.Polygon:
    left = round(np.clip(x, 0, slide.width - SIDE_PX))
    top = round(np.clip(y, 0, slide.height - SIDE_PX))
    return shapely.box(left, top, left + SIDE_PX, top + SIDE_PX)


def grid_of_squares() -> list[Square]:
    """Squares that cover the training slides."""
    squares = []
    for slide in project.slides.filter(case__split="train"):
        for column in range(round(slide.width / SIDE_PX)):
            for row in range(round(slide.height / SIDE_PX)):
                squares.append((slide, square_at(slide, column * SIDE_PX, row * SIDE_PX)))
    return squares


def random_squares(seed: int) -> tuple[list[Square], list[Square]]:
    """The squares that the annotator starts with, and all other squares in a random order."""
    grid = grid_of_squares()
    shuffled = [grid[index] for index in np.random.default_rng(seed).permutation(len(grid))]
    with_fungus = []
    without_fungus = []
    for square in shuffled[:200]:
        area = sum(outline.area for outline in fungi_in(*square))
        if area > 200:
            with_fungus.append(square)
        elif area == 0:
            without_fungus.append(square)
    start = with_fungus[:START_WITH_FUNGUS] + without_fungus[:START_WITHOUT]
    others = [square for square in shuffled if square not in start]
    return start, others


def fill_the_queue() -> None:
    while job := claim(Job.objects.all()):
        Run(job).execute()


def train(seed: int, answers: int) -> dict[str, float]:
    round_ = start_round(project=project, by=None, preset="quick", seed=seed, minutes=NO_TIME_LIMIT, automatic=True)
    validation = wait_for(round_.job).result["metrics"]["dice"]["estimate"]
    version = project.versions.get(round=round_)
    tested = [current_example(slide, version.card.classes) for slide in project.slides.filter(case__split="test")]
    examples, datasets = zip(*tested, strict=True)
    data = replace(datasets[0], validation=list(examples))
    evaluation = evaluate(version, data, "", lambda *_, **__: None, with_pictures=False)
    test = evaluation.metrics[0].value.estimate
    print(f"seed {seed}, {sys.argv[1]}, {answers} answers: validation {validation:.3f}", file=sys.stderr)
    return {"answers": answers, "validation": validation, "test": test}


def main(stage: str, seed: int) -> list[dict[str, float]]:
    start, others = random_squares(seed)
    if stage == "start":
        for slide, square in start:
            reveal(slide, square)
        return [train(seed, 0)]
    curve = []
    for answers in range(1, ROUNDS_AFTER[-1] + 1):
        if stage == "queue":
            answer_the_queue()
        else:
            reveal(*others[answers - 1])
        if answers in ROUNDS_AFTER:
            curve.append(train(seed, answers))
    return curve


if __name__ == "__main__":
    print(json.dumps(main(sys.argv[1], int(sys.argv[2]))))
