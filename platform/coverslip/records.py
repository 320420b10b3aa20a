"""Records are dataclasses that are stored as JSON. No Django."""

from typing import Any, TypeVar

import msgspec
import numpy as np

Record = TypeVar("Record")


def to_json(record: Any) -> Any:
    """A record, or a container of records, as plain lists and dicts."""
    return msgspec.to_builtins(record, enc_hook=_from_numpy)


def from_json(document: Any, record_type: type[Record]) -> Record:
    """Unknown members are left out. A missing or mistyped one raises `msgspec.ValidationError`, a `ValueError`."""
    return msgspec.convert(document, record_type, strict=False)


def _from_numpy(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise NotImplementedError(f"{type(value).__name__} cannot be stored as JSON")
