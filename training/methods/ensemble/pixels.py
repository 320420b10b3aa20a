"""Preparing an image's pixels for the networks."""

import cv2
import numpy as np

from coverslip.imaging.colour import RGB
from coverslip.imaging.coordinates import Window
from training.methods.data import SlideImage
from training.methods.ensemble.recipes import Recipe

GROUND_LEVEL = 32
MOST_GAIN = 4


def working_pixels(image: SlideImage, recipe: Recipe, field: Window | None = None) -> RGB:
    """The input of a frozen member: one field, or else the whole image at the working scale."""
    pixels = image.reader.read(field or image.grid(recipe.scale(image)))
    return level_ground(pixels) if recipe.dark_ground else pixels


def level_ground(pixels: RGB) -> RGB:
    """Bring a dark ground to one level, so that neither exposure nor bit depth can stand in for a fungus."""
    measured = float(np.median(pixels[::4, ::4].max(axis=2)))
    ground = max(measured, GROUND_LEVEL / MOST_GAIN)
    return np.asarray(cv2.convertScaleAbs(pixels, alpha=GROUND_LEVEL / ground), np.uint8)


def uniform_pixels(image: SlideImage, recipe: Recipe) -> RGB:
    """The input of a fine-tuned member, as published: grey, and of one size. An upright image stays upright."""
    width, height = recipe.size_px if image.width >= image.height else recipe.size_px[::-1]
    scale = max(1.0, min(image.width / width, image.height / height))
    grey = cv2.cvtColor(image.reader.read(image.grid(scale)), cv2.COLOR_RGB2GRAY)
    resized = cv2.resize(grey, (width, height))
    return np.asarray(cv2.cvtColor(resized, cv2.COLOR_GRAY2RGB), np.uint8)
