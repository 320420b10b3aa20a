"""A turned and recoloured crop of a tile, with the targets of the network, which are half as large."""

from typing import NamedTuple

import cv2
import numpy as np

from coverslip.imaging.colour import RGB
from training.methods.arrays import Values
from training.methods.cells.marks import UNTYPED
from training.methods.cells.recipes import OUTSIDE_COLOUR, UNIT_PX
from training.methods.cells.tiles import NOBODY, Objects, Tile
from training.methods.dense.augmentation import restain

MAX_ZOOM = 1.15
BLUR_CHANCE = 0.1
# From the pixels of the targets to those of the crop.
DOUBLING = np.array([[2, 0, 0.5], [0, 2, 0.5], [0, 0, 1]])


class Crop(NamedTuple):
    """All but `pixels` are (y, x) or (y, x, n) at half size, and tell of the object that each pixel belongs to.

    `offsets` lead to its centre and `sizes` are as in `SIZE`, NaN where unknown. `sigmas` are 0 without an object.
    """

    pixels: RGB
    planes: Values
    types: Values
    offsets: Values
    sizes: Values
    sigmas: Values


def cut_crop(tile: Tile, centre: Values, side: int, rng: np.random.Generator) -> Crop:
    lesson = tile.lesson
    # A box says nothing about the box of the same object at another angle.
    linear = _random_linear(rng, right_angles=tile.slide.has_boxes)
    matrix = np.column_stack([linear, centre - linear @ np.full(2, (side - 1) / 2)])
    pixels = _warp(_recolourable(lesson.pixels), matrix, side, cv2.INTER_LINEAR, (0, 0, 0, 0))
    halved = matrix @ DOUBLING
    half = side // 2
    planes = _warp(lesson.planes, halved, half, cv2.INTER_LINEAR, (0, 0, 0, 0))
    owners = _warp(lesson.owners, halved, half, cv2.INTER_NEAREST, (NOBODY,))

    objects = lesson.objects
    inverse = np.linalg.inv(linear)
    centres = (objects.centres - matrix[:, 2]) @ inverse.T
    places = 2 * np.dstack(np.meshgrid(np.arange(half), np.arange(half))) + 0.5
    offsets = (_of_owners(centres, owners, np.nan) - places) / UNIT_PX
    sizes = np.log(_sizes(objects, inverse).clip(min=1) / UNIT_PX)
    return Crop(
        pixels=_recolour(pixels, rng),
        planes=planes,
        types=_of_owners(objects.types, owners, UNTYPED),
        offsets=offsets.astype(np.float32),
        sizes=_of_owners(sizes, owners, np.nan).astype(np.float32),
        sigmas=_of_owners(objects.sigmas, owners, 0).astype(np.float32),
    )


def _random_linear(rng: np.random.Generator, *, right_angles: bool) -> Values:
    angle = rng.integers(4) * np.pi / 2 if right_angles else rng.uniform(0, 2 * np.pi)
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    return rotation * [rng.choice([-1, 1]), 1] * MAX_ZOOM ** rng.uniform(-1, 1)


def _warp(image: Values, matrix: Values, side: int, interpolation: int, outside: tuple[int, ...]) -> Values:
    flags = interpolation | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, matrix, (side, side), flags=flags, borderValue=outside)


def _recolourable(pixels: RGB) -> Values:
    """With an alpha channel, so that what lies outside the tile can keep its colour."""
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA)


def _recolour(with_alpha: Values, rng: np.random.Generator) -> RGB:
    pixels = np.ascontiguousarray(with_alpha[..., :3])
    if rng.random() < BLUR_CHANCE:
        pixels = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.4, 0.9))
    pixels = restain(pixels, rng)
    pixels[with_alpha[..., 3] < 255] = OUTSIDE_COLOUR
    return pixels


def _sizes(objects: Objects, linear: Values) -> Values:
    """The width and height of each box after the transform, taking its object for an ellipse, and its breadth."""
    sides = np.sqrt(objects.sides**2 @ (linear**2).T)
    zoom = np.linalg.norm(linear[0])
    return np.column_stack([sides, zoom * objects.breadths])


def _of_owners(rows: Values, owners: Values, default: float) -> Values:
    """For each pixel, the row of its owner. `NOBODY` reaches the default, which is added at the end."""
    last_row = np.full((1, *rows.shape[1:]), default, rows.dtype)
    return np.concatenate([rows, last_row])[owners]
