"""One run of benchmarks.gestures, in the installation that COVERSLIP_HOME names. It goes on where it has stopped."""

# ruff: noqa: E402
from coverslip_site.startup import set_up_django

set_up_django()

import sys
import time
from collections.abc import Callable
from dataclasses import asdict
from functools import partial

import numpy as np
import shapely
from django.conf import settings

from benchmarks.annotator_run import Square, fill_the_queue, project, random_squares, train
from benchmarks.gestures import BUDGETS, CURVE_FILE, UNFINISHED_FILE, read_curve
from benchmarks.gestures_hands import Effort, ToolUser, annotate_with_polygons
from coverslip.storage.files import write_json
from coverslip_ops.backup.schema import migrate


def random_tiles(seed: int) -> list[Square]:
    slides = list(project.slides.filter(case__split="train").order_by("name"))
    shuffled = [slides[index] for index in np.random.default_rng(seed).permutation(len(slides))]
    return [(slide, shapely.box(0, 0, slide.width, slide.height)) for slide in shuffled]


def way_of_working(way: str, seed: int, effort: Effort) -> Callable[[int], None]:
    """A function that annotates until a number of gestures is reached."""
    start, other_squares = random_squares(seed)
    if way == "tools":
        return partial(_use_the_tools, ToolUser(effort), start)
    if way == "squares":
        return partial(_draw_polygons, effort, start + other_squares, len(start))
    first_slide = start[0][0]  # it has fungi, so that a first round can train
    tiles = sorted(random_tiles(seed), key=lambda tile: tile[0] != first_slide)
    return partial(_draw_polygons, effort, tiles, 1)


def _use_the_tools(user: ToolUser, start: list[Square], budget: int) -> None:
    if not user.effort.squares:
        for slide, square in start:
            user.annotate(slide, square)
        return
    fill_the_queue()
    user.effort.keys += 1  # to enter the queue
    while user.effort.gestures < budget:
        if not user.answer_the_queue():
            return


def _draw_polygons(effort: Effort, squares: list[Square], at_least: int, budget: int) -> None:
    for slide, square in squares[effort.squares :]:
        if effort.squares >= at_least and effort.gestures >= budget:
            return
        annotate_with_polygons(slide, square, effort)


def main(way: str, seed: int, stop_at: float) -> None:
    migrate()
    curve = read_curve(settings.HOME)
    effort = Effort(**curve[-1]["effort"]) if curve else Effort()
    annotate_until = way_of_working(way, seed, effort)
    for budget in BUDGETS[way][len(curve) :]:
        if time.time() > stop_at:
            return
        (settings.HOME / UNFINISHED_FILE).touch()
        if curve and effort.gestures >= budget:  # the last square has cost that much
            curve.append(curve[-1])
        else:
            annotate_until(budget)
            scores = train(seed, effort.squares)
            curve.append(scores | {"gestures": effort.gestures, "effort": asdict(effort)})
        write_json(settings.HOME / CURVE_FILE, curve)
        (settings.HOME / UNFINISHED_FILE).unlink()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), float(sys.argv[3]))
