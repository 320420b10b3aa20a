"""How the training crops are varied, so that the map holds on another laboratory's slides."""

import cv2
import numpy as np
from numpy.typing import NDArray

from coverslip.imaging.colour import RGB
from training.methods.arrays import Mask, Values
from training.methods.dense.augmentation import random_transform, warp
from training.methods.regions.recipes import Recipe
from training.methods.truth import Codes

MAX_ZOOM = 1.4
# At full variation. All but the hue and the mixing are natural logarithms of a factor.
DENSITY = 0.5
SATURATION = 0.5
CONTRAST = 0.35
HUE_RADIANS = 0.5
CHANNEL_MIXING = 0.08
LAMP = 0.08
FOCUS_CHANCE = 0.4
GLASS_LEVELS = (215, 255)
DENSITY_OF_LEVEL = -np.log((np.arange(256, dtype=np.float32) + 1) / 256)
GREY = np.full((3, 3), 1 / 3)

Crop = tuple[RGB, Codes]


def cut_crop(image: RGB, codes: Codes, centre: NDArray[np.float64], recipe: Recipe, rng: np.random.Generator) -> Crop:
    """A turned, mirrored and zoomed crop around `centre`."""
    matrix = random_transform(centre, recipe.crop_px, rng, max_zoom=MAX_ZOOM)
    return warp(image, matrix, recipe.crop_px, cv2.INTER_LINEAR), warp(codes, matrix, recipe.crop_px, cv2.INTER_NEAREST)


def blank_crop(side: int, rng: np.random.Generator) -> Crop:
    """Empty glass."""
    pixels = rng.normal(rng.uniform(*GLASS_LEVELS), rng.uniform(0, 2), (side, side, 3))
    return pixels.clip(0, 255).astype(np.uint8), np.zeros((side, side), np.int16)


def join(first: Crop, second: Crop, rng: np.random.Generator) -> Crop:
    """Two crops side by side. Strokes keep clear of borders, so this is where the network learns to place one."""
    beyond = _random_side(len(first[0]), rng)
    return np.where(beyond[..., None], second[0], first[0]), np.where(beyond, second[1], first[1])


def _random_side(side: int, rng: np.random.Generator) -> Mask:
    """The pixels on one side of a wavy line near the middle."""
    y, x = np.indices((side, side), np.float32) / side - 0.5
    angle = rng.uniform(0, 2 * np.pi)
    across = x * np.cos(angle) + y * np.sin(angle)
    along = y * np.cos(angle) - x * np.sin(angle)
    wave = rng.uniform(0, 0.12) * np.sin(along * rng.uniform(4, 16) + rng.uniform(0, 2 * np.pi))
    return np.asarray(across + wave > rng.uniform(-0.15, 0.15))


def vary_look(image: RGB, variation: float, rng: np.random.Generator) -> RGB:
    """Another stain, lamp and focus. Stains add up in optical density, so glass stays blank there."""
    density = np.asarray(cv2.transform(DENSITY_OF_LEVEL[image], _stain_matrix(variation, rng)))
    mean = max(float(density.mean()), 0.01)
    density = mean * (density.clip(min=0) / mean) ** _factor(CONTRAST * variation, rng)
    if rng.random() < FOCUS_CHANCE:
        blurred = cv2.GaussianBlur(density, (0, 0), 1.0)
        density += (density - blurred) * rng.uniform(-1, 1) * variation
    lamp = _factor(LAMP * variation, rng) * np.exp(rng.uniform(-LAMP, LAMP, 3) * variation / 3)
    light = np.exp(-density) * (256 * lamp).astype(np.float32) - 1
    return np.asarray(light.clip(0, 255), np.uint8)


def _stain_matrix(variation: float, rng: np.random.Generator) -> Values:
    hue_turn, _ = cv2.Rodrigues(np.full(3, rng.uniform(-HUE_RADIANS, HUE_RADIANS) * variation / np.sqrt(3)))
    saturation = GREY + (np.eye(3) - GREY) * _factor(SATURATION * variation, rng)
    mixing = rng.uniform(-CHANNEL_MIXING, CHANNEL_MIXING, (3, 3)) * variation
    return np.asarray((hue_turn @ saturation + mixing) * _factor(DENSITY * variation, rng))


def _factor(spread: float, rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(-spread, spread)))
