"""The features of a pixel: the paper's blurred colours, and ours from the separated stains."""

import itertools

import cv2
import numpy as np
from numpy.typing import NDArray

from coverslip.imaging.coordinates import Window
from training.methods.arrays import Plane
from training.methods.blood_film.film import PAPER_CELL_PX, measure_film, resolve_cell_px
from training.methods.blood_film.recipes import PixelRecipe
from training.methods.data import SlideImage
from training.methods.masks import disc

WORKING_CELL_PX = 33
"""The diameter of a red cell at the scale of our features."""
CONTEXT_PX = 48
"""How far from a pixel the picture still changes its features noticeably."""
BLUR_SIGMAS = (0.8, 1.6, 3.2, 6.4)
ENERGY_SIGMAS = (2, 4, 8)
DOT_RADII = (2, 4, 7, 11)
PAPER_FEATURE_NAMES = ("blurred red", "blurred green", "blurred blue", "mean red", "mean green", "mean blue")


def _stain_feature_names() -> tuple[str, ...]:
    names = []
    for plane in ("haemoglobin", "red excess", "blue excess"):
        names += [f"{plane}: blur {sigma}" for sigma in BLUR_SIGMAS]
        names += [f"{plane}: fine detail", f"{plane}: middle detail", f"{plane}: coarse detail"]
    names.append("haemoglobin: surroundings")
    for dots in ("red dots", "chromatin dots", "dark dots"):
        names += [f"{dots}: energy at {sigma}" for sigma in ENERGY_SIGMAS]
        names += [f"{dots}: strongest within {radius}" for radius in DOT_RADII]
        names += [f"{dots}: nearness at {sigma}" for sigma in ENERGY_SIGMAS[:2]]
    return (*names, "red excess: closed", "haemoglobin: opened", "haemoglobin: closed")


STAIN_FEATURE_NAMES = _stain_feature_names()


def gaussian_blur(plane: Plane, sigma: float) -> Plane:
    if not sigma:
        return plane
    return np.asarray(cv2.GaussianBlur(plane, (0, 0), sigma), np.float32)


def _pad_window(window: Window, margin: int) -> Window:
    return window.part(-margin, -margin, window.width + 2 * margin, window.height + 2 * margin)


def blurred_colours(slide: SlideImage, window: Window, recipe: PixelRecipe) -> NDArray[np.int32]:
    """The paper's blurred colour of each pixel, rounded to 8 bits and packed into one number."""
    sigma = recipe.blur * resolve_cell_px(slide, recipe.cell_px) / PAPER_CELL_PX
    margin = int(3 * sigma) + 2
    pixels = slide.reader.read(_pad_window(window, margin))
    smooth = cv2.GaussianBlur(pixels, (0, 0), sigma) if sigma else pixels
    rgba = np.asarray(cv2.cvtColor(smooth, cv2.COLOR_RGB2RGBA))
    packed = rgba.view("<i4")[..., 0] & 0xFFFFFF
    return packed[margin:-margin, margin:-margin]


def mean_colour(slide: SlideImage, recipe: PixelRecipe) -> Plane | None:
    """The field's mean colour, if the recipe uses it."""
    return measure_film(slide).mean if recipe.with_means else None


def paper_features(packed: NDArray[np.integer], mean: Plane | None) -> Plane:
    """A row for each packed colour: the colour and, if given, the field's mean colour."""
    shifted = packed[:, None] >> np.array([0, 8, 16])
    colours = (shifted & 255).astype(np.float32)
    if mean is None:
        return colours
    return np.column_stack([colours, np.broadcast_to(mean, colours.shape)])


def working_scale(slide: SlideImage, recipe: PixelRecipe) -> float:
    """The level-0 pixels to each pixel at which the slide's red cells are `WORKING_CELL_PX` wide."""
    return round(resolve_cell_px(slide, recipe.cell_px) / WORKING_CELL_PX, 3)


def read_stains(slide: SlideImage, window: Window) -> Plane:
    """The separated stains of the window and of `CONTEXT_PX` around it."""
    return measure_film(slide).separate_stains(slide.reader.read(_pad_window(window, CONTEXT_PX)))


def crop_context(planes: Plane) -> Plane:
    """Removes the margin that `read_stains` adds."""
    return planes[CONTEXT_PX:-CONTEXT_PX, CONTEXT_PX:-CONTEXT_PX]


def stain_features(stains: Plane) -> Plane:
    """An array (y, x, feature) in the order of `STAIN_FEATURE_NAMES`, from stains at the working scale.

    An outline takes in the pale inside of a ring, which looks like any red cell. So most features tell how strong
    the dots nearby are, and how near the pixel is to them.
    """
    haemoglobin, red, blue = cv2.split(stains)
    haemoglobin_blurs = _blur_series(haemoglobin)
    # Lamps have uneven tints.
    red_blurs = _blur_series(red - _wide_blur(red, 24))
    blue_blurs = _blur_series(blue - _wide_blur(blue, 24))

    features = []
    for blurs in (haemoglobin_blurs, red_blurs, blue_blurs):
        features += blurs
        features += [finer - coarser for finer, coarser in itertools.pairwise(blurs)]
    features.append(_wide_blur(haemoglobin, 12))

    darkness = haemoglobin_blurs[0]
    red_dots = red_blurs[0] - red_blurs[2]
    blue_dots = blue_blurs[0] - blue_blurs[2]
    features += _dot_features(red_dots)
    features += _dot_features(red_dots - blue_dots)
    features += _dot_features(cv2.morphologyEx(darkness, cv2.MORPH_TOPHAT, disc(3)))

    features.append(cv2.morphologyEx(red_blurs[0], cv2.MORPH_CLOSE, disc(4)))
    features.append(cv2.morphologyEx(darkness, cv2.MORPH_OPEN, disc(5)))
    features.append(cv2.morphologyEx(darkness, cv2.MORPH_CLOSE, disc(5)))
    return np.asarray(cv2.merge(features), np.float32)


def _blur_series(plane: Plane) -> list[Plane]:
    return [gaussian_blur(plane, sigma) for sigma in BLUR_SIGMAS]


def _dot_features(dots: Plane) -> list[Plane]:
    """The local energy of the dots, the strongest dot nearby, and the energy relative to its local maximum."""
    power = np.maximum(dots, 0) ** 2
    energies = [np.sqrt(gaussian_blur(power, sigma)) for sigma in ENERGY_SIGMAS]
    strongest = [cv2.dilate(dots, disc(radius)) for radius in DOT_RADII]
    nearness = [energy / (cv2.dilate(energy, disc(9)) + 0.01) for energy in energies[:2]]
    return [*energies, *strongest, *nearness]


def _wide_blur(plane: Plane, sigma: float) -> Plane:
    """A Gaussian blur that is computed at a quarter of the size, for speed."""
    height, width = plane.shape
    small = cv2.resize(plane, (max(1, width // 4), max(1, height // 4)), interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.resize(gaussian_blur(small, sigma / 4), (width, height)), np.float32)
