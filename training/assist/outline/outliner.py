"""From a prompt to an outline."""

import math

import shapely
from shapely.geometry.base import BaseGeometry

from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import trace
from training.assist.outline import sam
from training.assist.outline.features import PictureFeatures
from training.assist.outline.prompts import Prompt

REACH_PX = 224


def working_scale(view_scale: float) -> float:
    return 2.0 ** round(math.log2(max(view_scale, 0.25)))


def find_outline(picture: PictureFeatures, prompt: Prompt, scale: float) -> BaseGeometry | None:
    around = shapely.box(*prompt.bounds).buffer(0).union(shapely.Point(prompt.bounds[:2])).buffer(REACH_PX * scale)
    window = picture.window_around(around.bounds, scale)
    points = [(click.x, click.y, sam.INSIDE if click.inside else sam.OUTSIDE) for click in prompt.clicks]
    if prompt.box:
        points = [(*prompt.box[:2], sam.TOP_LEFT), (*prompt.box[2:], sam.BOTTOM_RIGHT), *points]
    points = [((x - window.x) / scale, (y - window.y) / scale, label) for x, y, label in points]
    masks = picture.sam.decode(picture.of_window(window), points, several=len(points) == 1)
    logits = masks.logits[masks.scores.argmax()]
    grid = Window(window.x, window.y, logits.shape[1], logits.shape[0], scale * sam.MASK_STRIDE)
    parts = trace(logits, 0, grid)
    return max(parts, key=shapely.area).simplify(scale / 2) if parts else None
