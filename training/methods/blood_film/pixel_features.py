"""What the pixel forests see."""

import itertools

import cv2
import numpy as np
from numpy.typing import NDArray

from coverslip.imaging.reader import RGB
from training.methods.arrays import Plane
from training.methods.masks import disc

WORKING_CELL_PX = 33
REACH_PX = 48
"""How far from a pixel the picture still changes its features noticeably."""
SIGMAS = (0.8, 1.6, 3.2, 6.4)
PAPER_NAMES = tuple(f"{kind} {channel}" for kind in ("blurred", "mean") for channel in ("red", "green", "blue"))
NAMES = (
    *(
        f"{plane}: {what}"
        for plane in ("haemoglobin", "red excess", "blue excess")
        for what in (*(f"blur {sigma}" for sigma in SIGMAS), "fine detail", "middle detail", "coarse detail")
    ),
    "haemoglobin: surroundings",
    *(
        f"{dots}: {what}"
        for dots in ("red dots", "chromatin dots", "dark dots")
        for what in (
            *(f"energy at {sigma}" for sigma in (2, 4, 8)),
            *(f"strongest within {radius}" for radius in (2, 4, 7, 11)),
            *(f"nearness at {sigma}" for sigma in (2, 4)),
        )
    ),
    "red excess: closed",
    "haemoglobin: opened",
    "haemoglobin: closed",
)


def blurred(plane: Plane, sigma: float) -> Plane:
    return np.asarray(cv2.GaussianBlur(plane, (0, 0), sigma), np.float32) if sigma else plane


def packed_colours(pixels: RGB, sigma: float) -> NDArray[np.int32]:
    """The paper's blurred colour of each pixel, rounded to 8 bits and packed into one number."""
    smooth = cv2.GaussianBlur(pixels, (0, 0), sigma) if sigma else pixels
    return np.asarray(cv2.cvtColor(smooth, cv2.COLOR_RGB2RGBA)).view("<i4")[..., 0] & 0xFFFFFF


def paper_features(packed: NDArray[np.integer], mean: Plane | None) -> Plane:
    """A row for each packed colour: the colour and, if given, the field's mean colour."""
    colours = (packed[:, None] >> np.array([0, 8, 16]) & 255).astype(np.float32)
    return colours if mean is None else np.column_stack([colours, np.broadcast_to(mean, colours.shape)])


def stain_features(stains: Plane) -> Plane:
    """(y, x, feature) in the order of `NAMES`, from `Film.stains` at the working scale.

    An outline takes in the pale inside of a ring, which looks like any red cell. So most features tell how strong
    the dots nearby are, and how near this pixel is to them.
    """
    haemoglobin, red, blue = cv2.split(stains)
    planes = haemoglobin, *(each - _surroundings(each, 24) for each in (red, blue))  # lamps have uneven tints
    features, smooth = list[Plane](), [[blurred(plane, sigma) for sigma in SIGMAS] for plane in planes]
    for scales in smooth:
        features += [*scales, *(finer - coarser for finer, coarser in itertools.pairwise(scales))]
    features.append(_surroundings(haemoglobin, 12))
    dark = smooth[0][0]
    red_dots, blue_dots = (scales[0] - scales[2] for scales in smooth[1:])
    for dots in (red_dots, red_dots - blue_dots, cv2.morphologyEx(dark, cv2.MORPH_TOPHAT, disc(3))):
        energies = [np.sqrt(blurred(np.maximum(dots, 0) ** 2, sigma)) for sigma in (2, 4, 8)]
        features += [*energies, *(cv2.dilate(dots, disc(radius)) for radius in (2, 4, 7, 11))]
        features += [energy / (cv2.dilate(energy, disc(9)) + 0.01) for energy in energies[:2]]
    features.append(cv2.morphologyEx(smooth[1][0], cv2.MORPH_CLOSE, disc(4)))
    features += [cv2.morphologyEx(dark, operation, disc(5)) for operation in (cv2.MORPH_OPEN, cv2.MORPH_CLOSE)]
    return np.asarray(cv2.merge(features), np.float32)


def _surroundings(plane: Plane, sigma: float) -> Plane:
    height, width = plane.shape
    small = cv2.resize(plane, (max(1, width // 4), max(1, height // 4)), interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.resize(blurred(small, sigma / 4), (width, height)), np.float32)
