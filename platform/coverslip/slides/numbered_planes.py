"""Focal stacks whose planes are files of their own, which the manifest's `plane` column numbers."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import pairwise
from pathlib import Path

from coverslip.errors import CoverslipError
from coverslip.imaging.sources import Source
from coverslip.slides.manifest import ManifestRow, merge_details, name_key
from coverslip.wording import listed

PLANE_WORD = re.compile(r"([\W_]+(z|p|f|plane|slice|focus|layer)|(?<=\d)z)?[\W_]*$", re.IGNORECASE)
NUMBER = re.compile(r"(\d+)")
SHARED_COLUMNS = ("case", "split", "label", "lab", "scanner", "stain", "mpp")


@dataclass(frozen=True)
class Stack:
    """The manifest's rows for one focal stack, in the order of their planes."""

    rows: list[ManifestRow]

    @property
    def name(self) -> str:
        """The manifest's, or the name of its files without their number: `a_z1.png` and `a_z2.png` make `a.png`."""
        first_file = Path(self.rows[0].file)
        stated_name = self.rows[0].stack
        if stated_name:
            # Exports name their files after the slide, so its name must be no path.
            flat_name = re.sub(r"[/\\]", "-", stated_name)
            return flat_name.removesuffix(first_file.suffix) + first_file.suffix
        stems = set(map(_stem_without_number, self.rows))
        if len(stems) > 1:
            return first_file.name
        stem = PLANE_WORD.sub("", stems.pop()) or first_file.stem
        return stem + first_file.suffix

    @property
    def case(self) -> str:
        return next((row.case for row in self.rows if row.case), "")

    @property
    def has_files(self) -> bool:
        return any(row.path for row in self.rows)

    def source_and_row(self) -> tuple[Source, ManifestRow]:
        """Its files as one source, and one row for all of them. Raises if a plane is missing."""
        self._require_consecutive_planes()
        files = tuple(map(_plane_file, self.rows))
        source = Source(files[0], files[1:], planes=files, title=self.name)
        return source, self._merged_row()

    def _require_consecutive_planes(self) -> None:
        for previous, row in pairwise(self.rows):
            if row.plane == previous.plane:
                raise CoverslipError(
                    f"{previous.file} and {row.file} are both plane {row.plane}. "
                    "Add a column 'stack' to the manifest that says which files belong together"
                )
            expected = (previous.plane or 0) + 1
            if row.plane != expected:
                raise CoverslipError(f"plane {expected} is missing: the manifest lists no file for it")

    def _merged_row(self) -> ManifestRow:
        """A value needs to stand in only one of the rows."""
        merged = {}
        conflicting = []
        for column in SHARED_COLUMNS:
            values = {getattr(row, column) for row in self.rows} - {"", None}
            if len(values) > 1:
                conflicting.append(column)
            elif values:
                merged[column] = values.pop()
        if conflicting:
            raise CoverslipError(f"the rows of its planes differ in {listed(conflicting)}")
        return replace(reduce(merge_details, self.rows), **merged)


def _plane_file(row: ManifestRow) -> Path:
    if not row.path:
        raise CoverslipError(f"plane {row.plane} is missing: there is no file {row.file}")
    return Path(row.path)


def _stem_without_number(row: ManifestRow) -> str:
    return Path(row.file).stem.rstrip("0123456789")


def find_stacks(rows: Iterable[ManifestRow]) -> list[Stack]:
    """Files belong together by their `stack`; failing that by their case and, where it has several, their names."""
    numbered = [row for row in rows if row.plane is not None]
    case_keys = _infer_case_keys(numbered)
    groups = []
    for group in _group_by(numbered, lambda row: (case_keys[row], name_key(row.stack))):
        if group[0].stack or _has_distinct_planes(group):
            groups.append(group)
        else:
            groups += _split_by_name(group)
    return [Stack(sorted(group, key=lambda row: row.plane or 0)) for group in groups]


def _infer_case_keys(rows: list[ManifestRow]) -> dict[ManifestRow, str]:
    """The key of each row's case. A row that names none takes it from rows of a like name, if those agree."""
    case_keys = {}
    for similar_rows in _group_by(rows, lambda row: name_key(row.stack or _stem_without_number(row))):
        stated_keys = {name_key(row.case) for row in similar_rows if row.case}
        agreed_key = stated_keys.pop() if len(stated_keys) == 1 else ""
        for row in similar_rows:
            case_keys[row] = name_key(row.case) or agreed_key
    return case_keys


def _split_by_name(rows: list[ManifestRow]) -> list[list[ManifestRow]]:
    """Group rows whose file names differ in one number only, so that each group has every plane once.

    The last number in the names is tried first.
    """
    numbers_in_every_name = min(len(NUMBER.findall(name_key(row.file))) for row in rows)
    for position in range(1, numbers_in_every_name + 1):
        groups = _group_by(rows, partial(_name_without_number, position_from_end=position))
        if len(groups) < len(rows) and all(map(_has_distinct_planes, groups)):
            return groups
    return [rows]


def _name_without_number(row: ManifestRow, position_from_end: int) -> tuple[str, ...]:
    parts = NUMBER.split(name_key(row.file))  # text and numbers by turns, with text at both ends
    del parts[-2 * position_from_end]
    return tuple(parts)


def _group_by(rows: Iterable[ManifestRow], key: Callable[[ManifestRow], Hashable]) -> list[list[ManifestRow]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return list(groups.values())


def _has_distinct_planes(rows: list[ManifestRow]) -> bool:
    return len({row.plane for row in rows}) == len(rows)
