"""Pictures for the round's page."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from coverslip.imaging.colour import RGB
from coverslip.storage.files import atomic_write
from training.methods.arrays import Mask, Values

MISTAKES_OF_A_KIND = 6
PICTURE_PX = 256
TRUTH_COLOUR = (255, 235, 0)
MODEL_COLOUR = (0, 229, 255)


def draw_outline(pixels: RGB, mask: Mask, colour: tuple[int, int, int]) -> None:
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    cv2.drawContours(pixels, contours, -1, colour, 1, cv2.LINE_AA)


def save_picture(path: Path, pixels: Values) -> None:
    with atomic_write(path) as scratch:
        Image.fromarray(pixels).save(scratch)
