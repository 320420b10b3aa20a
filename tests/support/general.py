"""Synthetic projects of the general templates, with methods that tell classes apart by colour and need no torch."""

from coverslip.projects.lifecycle import create_project
from tests.support.helpers import GLASS, add_slide, draw, picture

COLOURS = {
    "epidermis": (120, 60, 150),
    "dermis": (230, 150, 190),
    "lymphocyte": (40, 30, 110),
    "mitosis": (110, 20, 60),
}
LAYERS = [("epidermis", (0, 40, 400, 120)), ("dermis", (0, 120, 400, 300))]
CELLS = [
    ("lymphocyte", (40, 60, 56, 76)),
    ("lymphocyte", (140, 200, 156, 216)),
    ("lymphocyte", (300, 240, 316, 256)),
    ("mitosis", (220, 70, 250, 90)),
]


def regions_project(by=None, name="Skin", method="palette", **options):
    classes = ["epidermis", "dermis"]
    return create_project(name=name, template="tissue-regions", by=by, classes=classes, method=method, **options)


def cells_project(by=None, name="Cells", method="dots", **options):
    classes = ["lymphocyte", "mitosis"]
    return create_project(name=name, template="cells", by=by, classes=classes, method=method, **options)


def painted(boxes, width=400, height=300, ground=GLASS):
    pixels = picture(width, height, ground=ground)
    for name, (x0, y0, x1, y1) in boxes:
        pixels[y0:y1, x0:x1] = COLOURS[name]
    return pixels


def layered_slide(project, name, by=None, **row):
    """Glass over `LAYERS`. If somebody is given, she paints one short stroke into each layer."""
    slide = add_slide(project, name, painted(LAYERS), **row)
    for layer, (x0, y0, _, _) in LAYERS if by else ():
        draw(slide, by, layer, (x0 + 50, y0 + 20, x0 + 200, y0 + 50))
    return slide


def slide_of_cells(project, name, by=None, **row):
    """`CELLS` in dermis. If somebody is given, she outlines them all and marks the slide as fully annotated."""
    slide = add_slide(project, name, painted(CELLS, ground=COLOURS["dermis"]), **row)
    if by:
        for cell_type, box in CELLS:
            draw(slide, by, cell_type, box)
        draw(slide, by, None, (0, 0, 400, 300))
    return slide
