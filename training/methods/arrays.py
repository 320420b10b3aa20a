"""The kinds of arrays that methods pass around, and how they are stored."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from coverslip.storage.files import atomic_write
from coverslip.storage.seals import BLANK_SEAL, fill_in_seal, verify_seal

Values = NDArray[Any]
Mask = NDArray[np.bool_]
Plane = NDArray[Any]  # of float32, which OpenCV's types cannot say
Features = NDArray[np.float32]
"""A row for each pixel or object."""
Geometries = NDArray[np.object_]
Arrays = dict[str, Values]


def save_arrays(path: Path, arrays: Arrays) -> None:
    """Write a safetensors file that carries its own hash."""
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    with atomic_write(path) as scratch:
        save_file(contiguous, scratch, BLANK_SEAL)
        fill_in_seal(scratch)


def load_sealed_arrays(path: Path) -> Arrays | None:
    """None if the file is missing, damaged or without a seal."""
    try:
        return load_file(path) if verify_seal(path) else None
    except (OSError, SafetensorError):
        return None
