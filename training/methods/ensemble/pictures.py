"""Pictures for the round's page: synthetic examples, and the images that the ensemble got most wrong."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import cv2
import numpy as np

from coverslip.storage.files import read_json, replacing, write_json
from training.methods.arrays import Plane
from training.methods.data import NEGATIVE, Example
from training.methods.ensemble.recipes import EXAMPLES_FILE, MADE_BY
from training.methods.ensemble.synthesis import HOT, Synthetic
from training.methods.pictures import MODEL_COLOUR, draw_outline, save_picture
from training.methods.results import Mistake

EXAMPLES, PICTURE_PX = 8, 320


def store_examples(made: Sequence[Synthetic], augmentation: str, folder: Path) -> None:
    examples, heading = [], f"Synthetic examples, by {MADE_BY[augmentation]}"
    for index, each in enumerate(made[:EXAMPLES]):
        left, top = (max(0, middle - PICTURE_PX // 2) for middle in each.places[0])
        name = f"synthetic-{index}.png"
        save_picture(folder / name, each.pixels[top : top + PICTURE_PX, left : left + PICTURE_PX])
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
    window = image.grid(max(image.width, image.height) / PICTURE_PX)
    pixels, plane = image.reader.read(window).copy(), cv2.resize(heat, (window.width, window.height))
    draw_outline(pixels, plane > HOT * plane.max(), MODEL_COLOUR)
    save_picture(folder / (name := f"wrong-{example.id}.png"), pixels)
    y, x = (float(index) * window.scale for index in np.unravel_index(plane.argmax(), plane.shape))
    return Mistake(example.id, caption, name, x, y, "The worst errors, with what the model went by")
