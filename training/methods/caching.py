"""What is slow to work out from a slide's pixels, kept beside the slide. A name stands for one way of computing it."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from training.methods.arrays import Arrays, save_arrays
from training.methods.data import SlideImage


def is_remembered(image: SlideImage, name: str) -> bool:
    return bool(image.cache and (image.cache / f"{name}.safetensors").exists())


def _load(image: SlideImage, name: str) -> Arrays | None:
    return load_file(image.cache / f"{name}.safetensors") if image.cache and is_remembered(image, name) else None


def _store(image: SlideImage, name: str, arrays: Arrays) -> Arrays:
    if image.cache:
        save_arrays(image.cache / f"{name}.safetensors", arrays)
    return arrays


def remembered(image: SlideImage, name: str, compute: Callable[[], Arrays]) -> Arrays:
    return _load(image, name) or _store(image, name, compute())


def remembered_rows(
    image: SlideImage, name: str, keys: Sequence[str], compute: Callable[[list[int]], NDArray[np.float32]]
) -> NDArray[np.float32]:
    """A row for each key. `compute` is given the places of those that have none yet."""
    rows = _load(image, name) or {}
    if missing := [index for index, key in enumerate(keys) if key not in rows]:
        _store(image, name, rows := rows | dict(zip((keys[index] for index in missing), compute(missing), strict=True)))
    return np.stack([rows[key] for key in keys])
