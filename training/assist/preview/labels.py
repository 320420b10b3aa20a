"""What people's shapes say about the pixels of a tile's map."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely.affinity

from coverslip.imaging.raster import rasterize
from training.assist.preview.marks import class_name
from training.assist.preview.tiles import Tile
from training.assist.subject import Subject
from training.methods.arrays import Values
from training.methods.data import Dataset, Example, Mark
from training.methods.truth import BACKGROUND, UNKNOWN, Codes, Truth, to_targets
from training.rounds.snapshots import to_slide_image

BOX_CORE = 0.7  # of a box's width and height: an object fills its middle, but not its corners
# In pixels of the map.
RIM = 1.0
LOCATOR_REACH = 3


def areas_of(marks: Sequence[Mark], tile: Tile, subject: Subject) -> list[Mark]:
    """Outlines and fully annotated regions for what the shapes say for sure, in their order.

    Where objects are counted, an outline or a box holds a whole one, so the rim around it is background.
    """
    pixel = tile.map_window.scale
    rare_names = set(map(class_name, subject.rare_ids))
    areas = []
    for mark in marks:
        geometry = mark.geometry
        if mark.kind == "reviewed":
            areas.append(mark)
            continue
        if subject.objects and geometry.area and mark.name in rare_names:
            areas.append(Mark("reviewed", None, geometry.buffer(RIM * pixel).difference(geometry)))
        if not geometry.area:
            geometry = geometry.buffer(pixel)
        elif mark.kind == "box" and mark.name in rare_names:
            geometry = shapely.affinity.scale(geometry, BOX_CORE, BOX_CORE)
        areas.append(replace(mark, kind="outline", geometry=geometry))
    return areas


def labels_of(marks: Sequence[Mark], areas: Sequence[Mark], tile: Tile, subject: Subject) -> Codes:
    """0 for background, a class's place in the subject from 1, or `UNKNOWN`, by the rules that rounds learn by."""
    window = tile.map_window
    learnt = [str(pk) for pk in subject.class_ids]
    others = {area.name for area in areas if area.name and area.name not in learnt}
    data = Dataset(classes=[*learnt, *others], targets=learnt, train=())
    tally = Counter((area.kind, area.name) for area in areas)
    example = Example(tile.slide.pk, "", "", to_slide_image(tile.slide), tally=tally, load_marks=lambda: areas)
    labels = to_targets(Truth(example, data).codes(window), data)
    for mark in marks:
        if mark.name in learnt and mark.kind != "outline":  # it does not say how far its object reaches
            reach = mark.geometry if mark.geometry.area else mark.geometry.buffer(LOCATOR_REACH * window.scale)
            area, inside = rasterize(reach, window)
            labels[area][inside & (labels[area] == BACKGROUND)] = UNKNOWN
    return labels


def one_hot(labels: Codes, classes: int) -> Values:
    return (labels[..., None] == np.arange(1, classes + 1)).astype(np.float32)
