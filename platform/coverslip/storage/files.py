"""Files that are either whole or absent."""

import hashlib
import itertools
import json
import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

_before_replacing: ContextVar[Callable[[], None]] = ContextVar("before_replacing", default=lambda: None)


@contextmanager
def guarding_writes(check: Callable[[], None]) -> Iterator[None]:
    """Within the block, `replacing` calls `check` just before a file takes its place. It may raise."""
    earlier = _before_replacing.set(check)
    try:
        yield
    finally:
        _before_replacing.reset(earlier)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        _before_replacing.get()()
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def copy_folder(source: Path, target: Path, *, without: Sequence[str] = ()) -> None:
    """Each file arrives whole. Hidden ones stay behind, and those with the given names."""

    def copy(file: str, to: str) -> None:
        with replacing(Path(to)) as scratch:
            shutil.copy2(file, scratch)

    shutil.copytree(
        source, target, ignore=shutil.ignore_patterns(".*", *without), copy_function=copy, dirs_exist_ok=True
    )


def write_json(path: Path, document: Any) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(document, allow_nan=False), encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def printable(name: str) -> str:
    """Text from a file or its name that any database can store, even if it is not valid Unicode."""
    return name.encode(errors="replace").decode().replace("\0", "?")


def files_under(path: Path, suffixes: frozenset[str]) -> list[Path]:
    """The visible files of a folder tree that have one of the suffixes. Anything else stands for itself."""
    if not path.is_dir():
        return [path]
    return sorted(
        file
        for file in path.rglob("*")
        if file.suffix.lower() in suffixes
        and file.is_file()
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
    )


class OutputNames:
    """Gives each input a stem for its output files: its own, unless an earlier input already has that one."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def stem_for(self, name: str) -> str:
        numbered = (f"{name} ({number})" for number in itertools.count(2))
        choices = itertools.chain([Path(name).stem, name], numbered)
        stem = next(choice for choice in choices if choice.casefold() not in self._taken)
        self._taken.add(stem.casefold())
        return stem
