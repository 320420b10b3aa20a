"""Atomic writes, which leave a file whole or absent, and small helpers for files and their names."""

import hashlib
import itertools
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

MAX_NAME_BYTES = 255
SHORTENED_STEM_BYTES = 200

_before_changing: ContextVar[Callable[[], None]] = ContextVar("before_changing", default=lambda: None)


@contextmanager
def guarding_writes(check: Callable[[], None]) -> Iterator[None]:
    """Within the block, this module calls `check` just before it replaces or removes a file. It may raise."""
    token = _before_changing.set(check)
    try:
        yield
    finally:
        _before_changing.reset(token)


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        move_file(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)


def move_file(source: Path, target: Path) -> None:
    _check_guard()
    source.replace(target)


def remove_file(path: Path) -> None:
    _check_guard()
    path.unlink(missing_ok=True)


def remove_folder(path: Path) -> None:
    _check_guard()
    shutil.rmtree(path, ignore_errors=True)


def _check_guard() -> None:
    check = _before_changing.get()
    check()


def copy_folder(source: Path, target: Path, *, without: Sequence[str] = ()) -> None:
    """Copy each file atomically, except hidden ones and those with the given names."""

    def copy_file(file: str, destination: str) -> None:
        with atomic_write(Path(destination)) as scratch:
            shutil.copy2(file, scratch)

    ignore = shutil.ignore_patterns(".*", *without)
    shutil.copytree(source, target, ignore=ignore, copy_function=copy_file, dirs_exist_ok=True)


def write_json(path: Path, document: Any) -> None:
    with atomic_write(path) as scratch:
        scratch.write_text(json.dumps(document, allow_nan=False), encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def storable_text(name: str) -> str:
    """Text from a file or its name that any database can store, even if it is not valid Unicode."""
    return name.encode(errors="replace").decode().replace("\0", "?")


def files_under(path: Path, suffixes: frozenset[str]) -> list[Path]:
    """The visible files of a folder tree that have one of the suffixes. For what is no folder, the path itself."""
    if not path.is_dir():
        return [path]
    return [file for file in visible_files(path) if file.suffix.lower() in suffixes]


def visible_files(folder: Path) -> list[Path]:
    """The files of a folder tree, without hidden ones and those in hidden folders."""
    files = []
    for file in folder.rglob("*"):
        if file.is_file() and not _is_hidden(file.relative_to(folder)):
            files.append(file)
    return sorted(files)


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)


def shortened_stem(stem: str) -> str:
    """A stem that leaves room for any ending, and is still told from others that begin alike."""
    start = stem.encode(errors="replace")[:SHORTENED_STEM_BYTES].decode(errors="ignore")
    digest = hashlib.sha256(stem.encode(errors="replace")).hexdigest()
    return f"{start}~{digest[:8]}"


def fitting_stem(stem: str, ending: str) -> str:
    """The stem itself, if a file's name has room for it and the ending."""
    fits = len(os.fsencode(stem + ending)) <= MAX_NAME_BYTES
    return stem if fits else shortened_stem(stem)


class OutputNames:
    """Gives each input a stem for its output files: its own, unless that is taken or leaves no room for the ending."""

    def __init__(self, longest_ending: str) -> None:
        self._longest_ending = longest_ending
        self._taken: set[str] = set()

    def stem_for(self, name: str) -> str:
        numbered = (f"{name} ({number})" for number in itertools.count(2))
        candidates = itertools.chain([Path(name).stem, name], numbered)
        stems = (fitting_stem(candidate, self._longest_ending) for candidate in candidates)
        free_stem = next(stem for stem in stems if stem.casefold() not in self._taken)
        self._taken.add(free_stem.casefold())
        return free_stem
