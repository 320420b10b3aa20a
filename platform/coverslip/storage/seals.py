"""Files that carry their own hash, for caches and for work in progress, which no folder's checksums cover yet.

The seal is the first field of a JSON document, or of a safetensors header: the SHA-256 of all the bytes after it.
"""

import hashlib
import json
import re
from io import BufferedIOBase
from pathlib import Path
from typing import Any

from coverslip.storage.files import atomic_write, read_json

BLANK_SEAL = {"coverslip_seal": "0" * 64}
_SEAL = re.compile(rb'(?:.{8}\{"__metadata__":)?\{"coverslip_seal": ?"([0-9a-f]{64})', re.DOTALL)
_SEAL_WITHIN_BYTES = 128


def fill_in_seal(path: Path) -> None:
    """Put the hash into a file that has just been written with `BLANK_SEAL`."""
    with path.open("r+b") as file:
        seal = _SEAL.match(file.read(_SEAL_WITHIN_BYTES))
        if seal is None:
            raise ValueError("The file has no place for a seal.")
        digest = _hash_from(file, seal.end())
        file.seek(seal.start(1))
        file.write(digest)


def verify_seal(path: Path) -> bool | None:
    """Whether the file matches its hash. None if it has no seal, as those of release 0.1.0 and of other programs."""
    with path.open("rb") as file:
        seal = _SEAL.match(file.read(_SEAL_WITHIN_BYTES))
        if seal is None:
            return None
        return seal[1] == _hash_from(file, seal.end())


def _hash_from(file: BufferedIOBase, offset: int) -> bytes:
    file.seek(offset)
    return hashlib.file_digest(file, "sha256").hexdigest().encode()


def write_sealed_json(path: Path, content: Any) -> None:
    with atomic_write(path) as scratch:
        scratch.write_text(json.dumps(BLANK_SEAL | {"content": content}, allow_nan=False), encoding="utf-8")
        fill_in_seal(scratch)


def read_sealed_json(path: Path) -> Any:
    """None if the file is missing, damaged or without a seal, and so has to be worked out again."""
    try:
        return read_json(path)["content"] if verify_seal(path) else None
    except OSError:
        return None
