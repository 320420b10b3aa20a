"""Pictures for the round's page: synthetic examples, and the images that the ensemble got most wrong."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from coverslip.files import read_json, replacing, write_json
from coverslip.imaging.coordinates import Window
from coverslip.imaging.reader import RGB
from training.methods.data import NEGATIVE, Example
from training.methods.ensemble.gradcam import Plane
from training.methods.ensemble.recipes import MADE_BY
from training.methods.ensemble.synthesis import HOT, Synthetic
from training.methods.results import Mistake

EXAMPLES, EXAMPLES_FILE = 8, "examples.json"
PICTURE_PX = 320
OUTLINE_COLOUR = (0, 229, 255)


def _save(path: Path, pixels: RGB) -> None:
    with replacing(path) as scratch:
        Image.fromarray(pixels).save(scratch)


def store_examples(made: Sequence[Synthetic], augmentation: str, folder: Path) -> None:
    examples, heading = [], f"Synthetic examples, by {MADE_BY[augmentation]}"
    for index, each in enumerate(made[:EXAMPLES]):
        left, top = (max(0, middle - PICTURE_PX // 2) for middle in each.places[0])
        _save(
            folder / (name := f"synthetic-{index}.png"), each.pixels[top : top + PICTURE_PX, left : left + PICTURE_PX]
        )
        caption = (
            f"Negative: a look-alike, found by {each.found_by}, moved within {each.source.name}"
            if each.label == NEGATIVE
            else f"{each.label[0].upper()}{each.label[1:]}: found by {each.found_by} in {each.source.name}, put into "
            f"{each.ground.name}"
        )
        image = each.source.image
        examples.append(Mistake(each.source.id, caption, name, image.width / 2, image.height / 2, heading))
    write_json(folder / EXAMPLES_FILE, [asdict(each) for each in examples])


def shown_examples(folder: Path, pictures: Path) -> list[Mistake]:
    examples = (
        [Mistake(**each) for each in read_json(folder / EXAMPLES_FILE)] if (folder / EXAMPLES_FILE).exists() else []
    )
    for each in examples:
        with replacing(pictures / each.picture) as scratch:
            shutil.copyfile(folder / each.picture, scratch)
    return examples


def picture_of_error(example: Example, caption: str, heat: Plane, folder: Path) -> Mistake:
    """The whole image, with a line around what speaks most for the label that `heat` is of."""
    image = example.image
    window = Window.covering(image.width, image.height, max(image.width, image.height) / PICTURE_PX)
    pixels, plane = image.reader.read(window).copy(), cv2.resize(heat, (window.width, window.height))
    contours, _ = cv2.findContours((plane > HOT * plane.max()).astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    cv2.drawContours(pixels, contours, -1, OUTLINE_COLOUR, 1, cv2.LINE_AA)
    _save(folder / (name := f"wrong-{example.id}.png"), pixels)
    y, x = (float(index) * window.scale for index in np.unravel_index(plane.argmax(), plane.shape))
    return Mistake(example.id, caption, name, x, y, "The worst errors, with what the model went by")
