"""Reading a manifest: the table that gives the case, split, label and pixel size of each file."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from coverslip.errors import CoverslipError
from coverslip.imaging.reader import MPP_RANGE, plausible_mpp
from coverslip.projects.models import Split
from coverslip.stats import spelling
from coverslip.tables.reader import read_table

COLUMN_TITLES: dict[str, tuple[str, ...]] = {
    "file": ("file", "file name", "files", "slide", "slide name", "slide id", "image", "image name", "path"),
    "case": ("case", "case id", "case number", "case no", "patient", "patient id"),
    "split": ("split",),
    "label": ("label", "labels"),
    "lab": ("lab", "laboratory"),
    "scanner": ("scanner",),
    "stain": ("stain", "staining"),
    "mpp": ("mpp", "pixel size", "microns per pixel"),
    "plane": ("plane",),
    "stack": ("stack",),
}
SIGNS = ("+", "-", "–", "—")
MICROMETRES = re.compile(r"\s*([µμu]m|microns?)(\s*/\s*(px|pixel))?\Z", re.IGNORECASE)
PLANE_NUMBER = re.compile(r"[zZ]?([+-]?[0-9]{1,6})([.,]0*)?")
SPLIT_SPELLINGS = {"training": "train", "val": "validation", "valid": "validation", "testing": "test"}
MAX_LENGTHS = {"case": 255, "lab": 100, "scanner": 100, "stain": 40, "stack": 240}


@dataclass(frozen=True)
class ManifestRow:
    """What a manifest says about one file. Empty values say nothing."""

    file: str = ""
    case: str = ""
    split: str = ""
    label: str = ""
    lab: str = ""
    scanner: str = ""
    stain: str = ""
    mpp: float | None = None
    plane: int | None = None
    stack: str = ""


def name_key(name: str) -> str:
    """The form in which names are compared: letter case and macOS's spelling of accents do not matter."""
    return unicodedata.normalize("NFC", name).casefold()


def check_mpp(mpp: float) -> float:
    if not plausible_mpp(mpp):
        low, high = MPP_RANGE
        raise CoverslipError(f"A pixel size of {mpp:g} is not between {low:g} and {high:g} micrometres.")
    return mpp


def read_manifest(path: Path, answers: Sequence[str], *, ignoring: Sequence[str] = ()) -> dict[str, ManifestRow]:
    """Rows by `name_key` of their file. The whole table is checked before any slide is imported."""
    rows = read_rows(path, answers, ignoring=ignoring)
    return {name_key(row.file): row for row in rows.values()}


def read_rows(
    path: Path, answers: Sequence[str], *, by_case: bool = False, ignoring: Sequence[str] = ()
) -> dict[int, ManifestRow]:
    """Rows by their line, without repeats. With `by_case`, a row may name a case and no file."""
    key_titles = COLUMN_TITLES["file"]
    if by_case:
        key_titles += COLUMN_TITLES["case"]
    blank_cells = dict.fromkeys(ignoring, "")
    collector = _RowCollector()
    for line, cells in read_table(path, keys=key_titles, columns=COLUMN_TITLES):
        try:
            _require_subject(cells, by_case)
            collector.add(line, _parse_row(cells | blank_cells, answers))
        except CoverslipError as error:
            raise CoverslipError(f"{path.name}, line {line}: {error}") from error
    if not collector.rows_by_line:
        raise CoverslipError(f"{path.name} has no rows below its header.")
    return collector.rows_by_line


class _RowCollector:
    """Drops repeated rows, and refuses a row that contradicts an earlier one."""

    def __init__(self) -> None:
        self.rows_by_line: dict[int, ManifestRow] = {}
        self._rows_by_subject: dict[tuple[str, str], ManifestRow] = {}
        self._splits_by_case: dict[str, str] = {}

    def add(self, line: int, row: ManifestRow) -> None:
        subject = ("file", name_key(row.file)) if row.file else ("case", name_key(row.case))
        if subject not in self._rows_by_subject:
            self._rows_by_subject[subject] = row
            self.rows_by_line[line] = row
        elif self._rows_by_subject[subject] != row:
            raise CoverslipError(f"{row.file or row.case} is listed twice, with different values.")
        if row.case and row.split:
            first_split = self._splits_by_case.setdefault(name_key(row.case), row.split)
            if first_split != row.split:
                raise CoverslipError(f"Case {row.case} is in both {first_split} and {row.split}.")


def _require_subject(cells: dict[str, str], by_case: bool) -> None:
    if cells["file"]:
        return
    if not by_case:
        raise CoverslipError("The row names no file.")
    if not cells["case"]:
        raise CoverslipError("The row names no file or case.")


def _parse_row(cells: dict[str, str], answers: Sequence[str]) -> ManifestRow:
    for column, max_length in MAX_LENGTHS.items():
        if len(cells[column]) > max_length:
            raise CoverslipError(f"The {column} is longer than {max_length} characters.")
        if spelling.key(cells[column]) in spelling.FAULTS:
            raise CoverslipError(f"The {column} is a spreadsheet's error, {cells[column]}.")
    return ManifestRow(
        file=PureWindowsPath(cells["file"]).name,
        split=_parse_split(_stated(cells["split"])),
        label=_parse_label(cells["label"], answers),
        plane=_parse_plane(_stated(cells["plane"])),
        mpp=_parse_mpp(_stated(cells["mpp"])),
        case=_parse_text(cells["case"]),
        lab=_parse_text(cells["lab"]),
        scanner=_parse_text(cells["scanner"]),
        stain=_parse_text(cells["stain"]),
        stack=_parse_text(cells["stack"]),
    )


def _stated(cell: str) -> str:
    """Empty for a word such as N/A. Otherwise all the slides of unknown patients would become one case."""
    return "" if spelling.key(cell) in spelling.EMPTY else cell


def _parse_text(cell: str) -> str:
    return " ".join(_stated(cell).split())


def _parse_split(cell: str) -> str:
    split = SPLIT_SPELLINGS.get(spelling.key(cell), cell)
    return _one_of("split", split, Split.values)


def _parse_label(cell: str, answers: Sequence[str]) -> str:
    key = spelling.key(cell)
    answer_keys = set(map(spelling.key, answers))
    if key in answer_keys or key in SIGNS:  # a dash may mean negative or unknown
        return _one_of("label", cell, answers)
    if answer_keys == {"positive", "negative"} and key in spelling.YES | spelling.NO:
        cell = "positive" if key in spelling.YES else "negative"
    return "" if key in spelling.EMPTY else _one_of("label", cell, answers)


def _parse_mpp(cell: str) -> float | None:
    if not cell:
        return None
    # No pixel size reaches 1,000, so a comma can only be a decimal comma.
    mpp = spelling.number_in_cell(MICROMETRES.sub("", cell))
    if mpp is None or "%" in cell:
        raise CoverslipError(f"The mpp '{cell}' is not a number.")
    return check_mpp(mpp)


def _parse_plane(cell: str) -> int | None:
    if not cell:
        return None
    match = PLANE_NUMBER.fullmatch(cell)
    if not match:
        raise CoverslipError(f"The plane '{cell}' is not a whole number.")
    return int(match[1])


def _one_of(column: str, value: str, choices: Sequence[str]) -> str:
    for choice in ("", *choices):
        if spelling.key(choice) == spelling.key(value):
            return choice
    raise CoverslipError(f"The {column} '{value}' is not one of: {', '.join(choices)}.")
