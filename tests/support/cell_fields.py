"""Examples for the cell finder, from synthetic fields."""

from collections import Counter
from dataclasses import replace

import shapely

from coverslip_site.demo.cells import CLASSES, make_field
from tests.support.helpers import save_pyramid
from training.methods.cells.method import CellFinder
from training.methods.cells.recipes import Recipe
from training.methods.data import Dataset, Example, Mark, SlideImage
from training.methods.interface import Request

WIDTH = 320
HEIGHT = 240
AS_KIND = {"outline": lambda outline: outline, "box": shapely.envelope, "point": shapely.centroid}


def reviewed(*bounds):
    return Mark("reviewed", None, shapely.box(*bounds))


def point(name, x, y, **fields):
    return Mark("point", name, shapely.Point(x, y), **fields)


def example_of(image, marks, number=1):
    tally = Counter((mark.kind, mark.name) for mark in marks)
    return Example(number, f"slide {number}", f"case {number}", image, tally=tally, load_marks=lambda: marks)


def image_of(folder, pixels, name="field", mpp=None):
    height, width, _ = pixels.shape
    return SlideImage(save_pyramid(folder / f"{name}.tif", pixels), width, height, mpp)


def field_example(folder, number, kinds=("outline", "outline", "outline"), zoom=1):
    """A fully annotated field. `kinds` says how each of the classes is marked."""
    field = make_field(number, lymphocytes=25, nests=1, spindle_cells=14, width=WIDTH, height=HEIGHT)
    marks = [reviewed(0, 0, WIDTH * zoom, HEIGHT * zoom)]
    for index, cell in enumerate(field.cells):
        kind = kinds[CLASSES.index(cell.name)]
        outline = shapely.transform(cell.geometry, lambda places: places * zoom)
        marks.append(Mark(kind, cell.name, AS_KIND[kind](outline), id=f"{number}-{index}"))
    pixels = field.pixels.repeat(zoom, axis=0).repeat(zoom, axis=1)
    return example_of(image_of(folder, pixels, f"{number}-{zoom}"), marks, number)


def dataset(train, validation=(), classes=CLASSES, others=()):
    return Dataset([*classes, *others], classes, train, validation)


def recipe_for(data, request=None, **changes):
    plan = CellFinder().plan(data, request or Request("quick"))
    return replace(Recipe.of(plan.settings), max_seconds=None, **changes)
