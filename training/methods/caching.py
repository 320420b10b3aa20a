"""A cache beside each slide for arrays that are slow to compute. A name stands for one way of computing them.

A file that does not match its own hash is computed again.
"""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from training.methods.arrays import Arrays, load_sealed_arrays, save_arrays
from training.methods.data import SlideImage

SOURCE_KEY = "__source__"


def is_remembered(image: SlideImage, name: str) -> bool:
    """Whether the cache has such a file. It is not read, so this is good only for estimates of time."""
    path = _cache_path(image, name)
    return path is not None and path.exists()


def remembered(image: SlideImage, name: str, compute: Callable[[], Arrays], *, source: bytes = b"") -> Arrays:
    """The cached arrays, or else those of `compute`, which are then cached.

    `source` is a hash of whatever else the arrays depend on, such as weights. Those of another source are replaced.
    """
    arrays = _load(image, name, source)
    if not arrays:
        arrays = compute()
        _store(image, name, arrays, source)
    return arrays


def remembered_rows(
    image: SlideImage, name: str, keys: Sequence[str], compute: Callable[[list[int]], NDArray[np.float32]]
) -> NDArray[np.float32]:
    """A row for each key. `compute` is given the indices of the keys that are not cached yet."""
    rows = _load(image, name) or {}
    missing = [index for index, key in enumerate(keys) if key not in rows]
    if missing:
        for index, row in zip(missing, compute(missing), strict=True):
            rows[keys[index]] = row
        _store(image, name, rows)
    return np.stack([rows[key] for key in keys])


def _cache_path(image: SlideImage, name: str) -> Path | None:
    if image.cache is None:
        return None
    folder = image.cache
    if image.model_input:  # other windows give other pixels
        folder /= hashlib.sha256(repr(image.model_input.windows).encode()).hexdigest()[:16]
    return folder / f"{name}.safetensors"


def _load(image: SlideImage, name: str, source: bytes = b"") -> Arrays | None:
    path = _cache_path(image, name)
    arrays = load_sealed_arrays(path) if path else None
    if arrays is None:
        return None
    stored_source = bytes(arrays.pop(SOURCE_KEY, b""))
    return arrays if stored_source == source else None


def _store(image: SlideImage, name: str, arrays: Arrays, source: bytes = b"") -> None:
    path = _cache_path(image, name)
    if path is None:
        return
    if source:
        arrays = arrays | {SOURCE_KEY: np.frombuffer(source, np.uint8)}
    save_arrays(path, arrays)
