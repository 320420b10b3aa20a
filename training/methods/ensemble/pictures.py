"""Pictures for the round's page: synthetic examples, and the images that the ensemble got most wrong."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import cv2
import numpy as np

from coverslip.storage.files import atomic_write, read_json, write_json
from training.methods.arrays import Plane
from training.methods.data import NEGATIVE, Example
from training.methods.ensemble.recipes import AUGMENTATION_PHRASES, EXAMPLES_FILE
from training.methods.ensemble.synthesis import HEAT_THRESHOLD, SyntheticImage
from training.methods.pictures import MODEL_COLOUR, draw_outline, save_picture
from training.methods.results import Mistake

EXAMPLES_SHOWN = 8
PICTURE_PX = 320


def store_examples(images: Sequence[SyntheticImage], augmentation: str, folder: Path) -> None:
    """Save the first few synthetic images in a member's folder, with their captions."""
    heading = f"Synthetic examples, by {AUGMENTATION_PHRASES[augmentation]}"
    records = []
    for index, image in enumerate(images[:EXAMPLES_SHOWN]):
        x, y = image.places[0]
        left = max(0, x - PICTURE_PX // 2)
        top = max(0, y - PICTURE_PX // 2)
        file_name = f"synthetic-{index}.png"
        save_picture(folder / file_name, image.pixels[top : top + PICTURE_PX, left : left + PICTURE_PX])
        source = image.source
        shown = Mistake(source.id, _caption(image), file_name, source.image.width / 2, source.image.height / 2, heading)
        records.append(asdict(shown))
    write_json(folder / EXAMPLES_FILE, records)


def _caption(image: SyntheticImage) -> str:
    if image.label == NEGATIVE:
        return f"Negative: a look-alike, found by {image.found_by}, moved within {image.source.name}"
    label = image.label[0].upper() + image.label[1:]
    return f"{label}: found by {image.found_by} in {image.source.name}, put into {image.ground.name}"


def shown_examples(folder: Path, pictures: Path) -> list[Mistake]:
    """Copy a member's stored synthetic examples to the round's pictures, and return them."""
    if not (folder / EXAMPLES_FILE).exists():
        return []
    examples = [Mistake(**record) for record in read_json(folder / EXAMPLES_FILE)]
    for example in examples:
        with atomic_write(pictures / example.picture) as scratch:
            shutil.copyfile(folder / example.picture, scratch)
    return examples


def draw_error(example: Example, caption: str, heat: Plane, folder: Path) -> Mistake:
    """Save the whole image, with an outline around the hottest part of the heat map."""
    image = example.image
    window = image.grid(max(image.width, image.height) / PICTURE_PX)
    pixels = image.reader.read(window).copy()
    plane = cv2.resize(heat, (window.width, window.height))
    draw_outline(pixels, plane > HEAT_THRESHOLD * plane.max(), MODEL_COLOUR)
    file_name = f"wrong-{example.id}.png"
    save_picture(folder / file_name, pixels)
    row, column = np.unravel_index(plane.argmax(), plane.shape)
    x = float(column) * window.scale
    y = float(row) * window.scale
    return Mistake(example.id, caption, file_name, x, y, "The worst errors, with what the model went by")
