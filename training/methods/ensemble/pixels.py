"""Images as the networks are shown them."""

import cv2
import numpy as np

from coverslip.imaging.reader import RGB
from training.methods.data import SlideImage
from training.methods.ensemble.recipes import Recipe

GROUND_LEVEL, MOST_GAIN = 32, 4


def working_pixels(image: SlideImage, recipe: Recipe) -> RGB:
    pixels = image.reader.read(image.grid(recipe.scale(image)))
    return levelled(pixels) if recipe.dark_ground else pixels


def levelled(pixels: RGB) -> RGB:
    """A dark ground is brought to one level, so that neither exposure nor bit depth can stand in for a fungus."""
    ground = max(float(np.median(pixels[::4, ::4].max(axis=2))), GROUND_LEVEL / MOST_GAIN)
    return np.asarray(cv2.convertScaleAbs(pixels, alpha=GROUND_LEVEL / ground), np.uint8)


def uniform_pixels(image: SlideImage, recipe: Recipe) -> RGB:
    """As published: grey, and of one size. An upright image stays upright."""
    size = recipe.size_px if image.width >= image.height else recipe.size_px[::-1]
    scale = max(1.0, min(image.width / size[0], image.height / size[1]))
    grey = cv2.cvtColor(image.reader.read(image.grid(scale)), cv2.COLOR_RGB2GRAY)
    return np.asarray(cv2.cvtColor(cv2.resize(grey, size), cv2.COLOR_GRAY2RGB), np.uint8)
