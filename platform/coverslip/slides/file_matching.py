"""Finds the file that a cell of a table means: with or without its suffix, and with any of its folders."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path, PureWindowsPath

from coverslip.imaging.sources import Source
from coverslip.slides.manifest import name_key


class FileIndex:
    """The slides that a table may name. Each is known by the path of its main file."""

    def __init__(self, sources: Iterable[Source]) -> None:
        self.paths: list[Path] = []
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for source in sources:
            self.paths.append(source.path)
            for name in {name_key(file.name) for file in source.files}:
                self._by_name[name].append(source.path)
            stem = name_key(source.path.stem)
            for key in {stem, stem.removesuffix(".ome")}:
                self._by_stem[key].append(source.path)
        self._by_folder_and_name: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        for by_name in (self._by_name, self._by_stem):
            for name, paths in by_name.items():
                for path in paths:
                    self._by_folder_and_name[name_key(path.parent.name), name].append(path)

    def find_all(self, cells: Sequence[str], table_folder: Path | None = None) -> list[list[Path]]:
        """For each cell of a column, the files that fit it best. Several mean that the cell is ambiguous."""
        cell_parts = [_keys(PureWindowsPath(cell).parts) for cell in cells]  # it takes both kinds of slash
        named_folders = {parts[-2] for parts in cell_parts if len(parts) > 1}
        found = {parts: self._find(parts, named_folders, table_folder) for parts in set(cell_parts)}
        return [found[parts] for parts in cell_parts]

    def _find(self, parts: tuple[str, ...], named_folders: set[str], table_folder: Path | None) -> list[Path]:
        if not parts:
            return []
        *folders, name = parts
        paths = self._by_folder_and_name.get(parts[-2:], [])
        if not paths:
            paths = self._by_name.get(name) or self._by_stem.get(name, [])
            if folders:  # the folders may be those of another machine, unless the table knows the file's own
                paths = [path for path in paths if name_key(path.parent.name) not in named_folders]
        if len(paths) <= 1:
            return paths
        closeness = {path: _closeness(path, folders, table_folder) for path in paths}
        best = max(closeness.values())
        return [path for path in closeness if closeness[path] == best]

    def short_name(self, path: Path) -> str:
        """The file's name, with as many of its folders as tell it from its namesakes."""
        key = name_key(path.name)
        length = 1
        if len(self._by_name[key]) > 1:
            others = [other for other in self._by_folder_and_name[name_key(path.parent.name), key] if other != path]
            own_keys = _keys(path.parts)
            length += max((_shared_ending(own_keys, _keys(other.parts)) for other in others), default=1)
        return "/".join(path.parts[-length:])


def _keys(parts: Iterable[str]) -> tuple[str, ...]:
    return tuple(name_key(part) for part in parts if part != "..")


def _closeness(path: Path, folders: Sequence[str], table_folder: Path | None) -> tuple[int, bool, bool]:
    """How many of the cell's folders fit, whether the file lies under the table's folder, and whether just as named."""
    own_folders = _keys(path.parent.parts)
    fitting = _shared_ending(own_folders, folders)
    if table_folder is None or not path.is_relative_to(table_folder):
        return fitting, False, False
    return fitting, True, own_folders[len(table_folder.parts) :] == tuple(folders)


def _shared_ending(first: Sequence[str], second: Sequence[str]) -> int:
    length = 0
    for one, other in zip(reversed(first), reversed(second), strict=False):
        if one != other:
            break
        length += 1
    return length
