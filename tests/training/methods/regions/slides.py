"""Synthetic slides for the tests of tissue regions, without a database."""

from collections import Counter

import shapely

from coverslip_site.demo.skin import CLASSES, make_skin
from tests.support.helpers import save_pyramid
from training.methods.data import Dataset, Example, Mark, SlideImage


def box(name, *bounds, kind="outline"):
    return Mark(kind if name else "reviewed", name, shapely.box(*bounds))


def example_of(image, marks, number=1):
    tally = Counter((mark.kind, mark.name) for mark in marks)
    return Example(number, str(number), f"case-{number}", image, tally=tally, load_marks=lambda: marks)


def saved(folder, pixels, mpp=1.0, number=1):
    height, width, _ = pixels.shape
    return SlideImage(save_pyramid(folder / f"{number}.tif", pixels), width, height, mpp)


def skin_example(folder, number, *, complete=False):
    """With a few strokes or, if `complete`, with its true layers and fully annotated."""
    skin = make_skin(number, width=640, height=512)
    marks = [Mark("outline", item.name, item.geometry) for item in (skin.section.items if complete else skin.strokes)]
    marks += [box(None, 0, 0, 640, 512)] * complete
    return example_of(saved(folder, skin.section.pixels, number=number), marks, number)


def dataset(*train, validation=(), classes=CLASSES, learnt=None):
    return Dataset(classes, classes if learnt is None else learnt, list(train), list(validation))
