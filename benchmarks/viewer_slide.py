"""Crowds a mosaic with synthetic shapes, findings and their probability map. They stand for nothing in the picture."""

import itertools
import json
import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import shapely

from annotations.formats import geojson
from annotations.formats.records import AnnotationItem
from annotations.shapes.geometry import to_geojson
from coverslip.imaging.coordinates import Window
from coverslip_site.startup import set_up_django
from training.methods.inference.maps import TILE_PX, level_count, store_map

FINDINGS = 100_000
FINDING_VERTICES = 30
FINDING_RADIUS_PX = 14
SHAPES = 5_000
SHAPE_VERTICES = 200
SHAPE_RADIUS_PX = 40
MAP_SCALE = 2


def blobs(block: dict[str, int], count: int, vertices: int, radius: float) -> Iterator[shapely.Polygon]:
    """Long, wavy outlines of many sizes all over the tissue."""
    random = np.random.default_rng(count)
    angles = np.linspace(0, 2 * np.pi, vertices, endpoint=False)
    for x, y, turn in random.random((count, 3)):
        ring = (np.cos(angles) + 0.35j * np.sin(angles)) * (1 + 0.15 * np.sin(7 * angles + 9 * turn))
        ring = ring * radius * random.lognormal(0, 0.5) * np.exp(1j * np.pi * turn)
        ring += complex(block["left"] + x * block["width"], block["top"] + y * block["height"])
        yield shapely.Polygon(np.column_stack([ring.real, ring.imag]).round(2))


def write_shapes(path: Path, block: dict[str, int], classes: list[str]) -> None:
    outlines = blobs(block, SHAPES, SHAPE_VERTICES, SHAPE_RADIUS_PX)
    items = (AnnotationItem("outline", name, outline) for name, outline in zip(itertools.cycle(classes), outlines))
    geojson.write(path, items)


def add_prediction(block: dict[str, int]) -> None:
    from coverslip.slides.models import Slide
    from tests.support.cards import synthetic_card
    from training.methods.results import Evaluation
    from training.predictions.models import Finding, Prediction
    from training.versions.models import ModelVersion

    slide = Slide.objects.get()
    target = slide.project.classes.filter(is_target=True)[0]
    card = synthetic_card(slide.project)
    version = ModelVersion.objects.create(project=slide.project, number=1, card=card, evaluation=Evaluation([]))
    grid = Window.covering(slide.width, slide.height, MAP_SCALE)
    prediction = Prediction.objects.create(
        slide=slide,
        version=version,
        scale=MAP_SCALE,
        levels=level_count(grid),
        regions=1,
        regions_done=1,
        call="positive",
        score=0.1,
        counts={target.name: FINDINGS},
    )
    outlines = list(blobs(block, FINDINGS, FINDING_VERTICES, FINDING_RADIUS_PX))
    scores = np.random.default_rng(0).uniform(0.51, 1, FINDINGS)
    findings = []
    for outline, score in zip(outlines, scores, strict=True):
        box = dict(zip(("x0", "y0", "x1", "y1"), outline.bounds, strict=True))
        geometry = to_geojson(outline)
        findings.append(Finding(prediction=prediction, shape_class=target, score=score, geometry=geometry, **box))
    Finding.objects.bulk_create(findings, batch_size=500)
    paint_map(prediction.folder, grid, outlines, scores)


def paint_map(folder: Path, grid: Window, outlines: list[shapely.Polygon], scores: np.ndarray) -> None:
    """Store a probability map in which each outline is filled with its score."""
    index = shapely.STRtree(outlines)
    for cell in grid.cells(TILE_PX, tuple(shapely.total_bounds(outlines))):
        region = grid.cell(*cell, TILE_PX)
        plane = np.zeros((region.height, region.width), np.float32)
        for number in index.query(region.box):
            ring = (shapely.get_coordinates(outlines[number]) - (region.x, region.y)) / MAP_SCALE - 0.5
            cv2.fillPoly(plane, [ring.round().astype(np.int32)], (scores[number],))
        store_map(folder, grid, region, plane[None])


if __name__ == "__main__":
    set_up_django()
    add_prediction(json.loads(sys.argv[1]))
