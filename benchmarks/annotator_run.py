"""One stage of benchmarks.simulated_annotator, in the installation that COVERSLIP_HOME names."""

# ruff: noqa: E402
from coverslip_site.startup import set_up_django

set_up_django()

import json
import sys
import uuid
from dataclasses import replace
from functools import cache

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
from coverslip.jobs.models import Job
from coverslip.jobs.runner import Run, claim, wait_for
from coverslip.projects.models import Project
from coverslip.slides.models import Slide
from training.review.answers import answer_spots
from training.review.handout import take_spots
from training.rounds.lifecycle import start_round
from training.rounds.snapshots import example_as_it_is
from training.versions.cards import evaluate

SIDE_PX = 128
START_WITH_FUNGUS, START_WITHOUT = 2, 2
ROUNDS_AFTER = (10, 20, 40, 60, 90, 130, 200, 300)
NO_TIME_LIMIT = 10**4  # minutes, so that every round takes all its steps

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
    state = {"kind": kind, "geometry": to_geojson(geometry), "class_id": class_id}
    save_shape(slide=slide, shape_id=uuid.uuid4(), base_version=0, by=annotator, **state)  # type: ignore[arg-type]


def reveal(slide: Slide, square: BaseGeometry) -> None:
    for outline in fungi_in(slide, square):
        draw(slide, "outline", outline)
    draw(slide, "reviewed", square)


def answer_the_queue() -> None:
    fill_the_queue()
    for spot in take_spots(project=project, by=annotator):
        x, y = from_geojson(spot.geometry).centroid.coords[0]
        square = square_at(spot.slide, x - SIDE_PX / 2, y - SIDE_PX / 2)
        for outline in fungi_in(spot.slide, square):
            draw(spot.slide, "outline", outline)
        answer_spots(project=project, spots=[spot.pk], answer="drawn" if spot.kind == "place" else "skip", by=annotator)
        if spot.kind != "place":
            draw(spot.slide, "reviewed", square)


def square_at(slide: Slide, x: float, y: float) -> shapely.Polygon:
    x, y = round(np.clip(x, 0, slide.width - SIDE_PX)), round(np.clip(y, 0, slide.height - SIDE_PX))
    return shapely.box(x, y, x + SIDE_PX, y + SIDE_PX)


def random_squares(seed: int) -> tuple[list[tuple[Slide, shapely.Polygon]], list[tuple[Slide, shapely.Polygon]]]:
    """Those of the start, and all others of a grid over the training slides, shuffled."""
    grid = [
        (slide, square_at(slide, column * SIDE_PX, row * SIDE_PX))
        for slide in project.slides.filter(case__split="train")
        for column in range(round(slide.width / SIDE_PX))
        for row in range(round(slide.height / SIDE_PX))
    ]
    shuffled = [grid[index] for index in np.random.default_rng(seed).permutation(len(grid))]
    areas = [sum(outline.area for outline in fungi_in(*each)) for each in shuffled[:200]]
    start = [each for each, area in zip(shuffled, areas, strict=False) if area > 200][:START_WITH_FUNGUS]
    start += [each for each, area in zip(shuffled, areas, strict=False) if not area][:START_WITHOUT]
    return start, [each for each in shuffled if each not in start]


def fill_the_queue() -> None:
    while job := claim(Job.objects.all()):
        Run(job).execute()


def train(seed: int, answers: int) -> dict[str, float]:
    started = start_round(project=project, by=None, preset="quick", seed=seed, minutes=NO_TIME_LIMIT, automatic=True)
    validation = wait_for(started.job).result["metrics"]["dice"]["estimate"]
    version = project.versions.get(round=started)
    tested = [example_as_it_is(slide, version.card.classes) for slide in project.slides.filter(case__split="test")]
    data = replace(tested[0][1], validation=[example for example, _ in tested])
    test = evaluate(version, data, "", lambda *_, **__: None, with_pictures=False).metrics[0].value.estimate
    print(f"seed {seed}, {sys.argv[1]}, {answers} answers: validation {validation:.3f}", file=sys.stderr)
    return {"answers": answers, "validation": validation, "test": test}


def main(stage: str, seed: int) -> list[dict[str, float]]:
    start, others = random_squares(seed)
    if stage == "start":
        for each in start:
            reveal(*each)
        return [train(seed, 0)]
    curve = []
    for answers in range(1, ROUNDS_AFTER[-1] + 1):
        answer_the_queue() if stage == "queue" else reveal(*others[answers - 1])
        if answers in ROUNDS_AFTER:
            curve.append(train(seed, answers))
    return curve


if __name__ == "__main__":
    print(json.dumps(main(sys.argv[1], int(sys.argv[2]))))
