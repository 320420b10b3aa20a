"""What is slow to work out from a slide's pixels, kept beside the slide. A name stands for one way of computing it.

A file that does not match its own hash is worked out again.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from training.methods.arrays import Arrays, load_sealed_arrays, save_arrays
from training.methods.data import SlideImage

SOURCE_KEY = "__source__"


def is_remembered(image: SlideImage, name: str) -> bool:
    """For estimates of time: the file is not read."""
    return bool(image.cache and (image.cache / f"{name}.safetensors").exists())


def _load(image: SlideImage, name: str, source: bytes = b"") -> Arrays | None:
    arrays = load_sealed_arrays(image.cache / f"{name}.safetensors") if image.cache else None
    if arrays is None or bytes(arrays.pop(SOURCE_KEY, b"")) != source:
        return None
    return arrays


def _store(image: SlideImage, name: str, arrays: Arrays, source: bytes = b"") -> Arrays:
    if image.cache:
        origin = {SOURCE_KEY: np.frombuffer(source, np.uint8)} if source else {}
        save_arrays(image.cache / f"{name}.safetensors", arrays | origin)
    return arrays


def remembered(image: SlideImage, name: str, compute: Callable[[], Arrays], *, source: bytes = b"") -> Arrays:
    """`source` is a hash of whatever else the arrays depend on, such as weights. Those of another are replaced."""
    return _load(image, name, source) or _store(image, name, compute(), source)


def remembered_rows(
    image: SlideImage, name: str, keys: Sequence[str], compute: Callable[[list[int]], NDArray[np.float32]]
) -> NDArray[np.float32]:
    """A row for each key. `compute` is given the places of those that have none yet."""
    rows = _load(image, name) or {}
    if missing := [index for index, key in enumerate(keys) if key not in rows]:
        rows |= dict(zip((keys[index] for index in missing), compute(missing), strict=True))
        _store(image, name, rows)
    return np.stack([rows[key] for key in keys])
