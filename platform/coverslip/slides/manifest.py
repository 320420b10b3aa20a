"""The table that says which case, split, label and scale each file has."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path, PureWindowsPath

from coverslip.errors import CoverslipError
from coverslip.imaging.reader import MPP_RANGE, plausible_mpp
from coverslip.projects.models import Split
from coverslip.tables import read_table

SPLIT_SPELLINGS = {"training": "train", "val": "validation", "valid": "validation", "testing": "test"}
LONGEST = {"case": 255, "lab": 100, "scanner": 100, "stain": 40, "stack": 240}


@dataclass(frozen=True)
class Row:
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
    """File names as people mean them: letter case and macOS's spelling of accents do not matter."""
    return unicodedata.normalize("NFC", name).casefold()


def check_mpp(mpp: float) -> float:
    if not plausible_mpp(mpp):
        low, high = MPP_RANGE
        raise CoverslipError(f"A pixel size of {mpp:g} is not between {low:g} and {high:g} micrometres.")
    return mpp


def read_manifest(path: Path, answers: Sequence[str]) -> dict[str, Row]:
    """Rows by `name_key` of their file. The whole table is checked before any slide is imported."""
    rows: dict[str, Row] = {}
    splits: dict[str, str] = {}
    for line, cells in read_table(path, key="file", columns=[field.name for field in fields(Row)]):
        try:
            row = _parse(cells, answers)
            if rows.setdefault(name_key(row.file), row) != row:
                raise CoverslipError(f"{row.file} is listed twice, with different values.")
            if row.case and row.split and splits.setdefault(name_key(row.case), row.split) != row.split:
                raise CoverslipError(f"Case {row.case} is in both {splits[name_key(row.case)]} and {row.split}.")
        except CoverslipError as error:
            raise CoverslipError(f"{path.name}, line {line}: {error}") from error
    if not rows:
        raise CoverslipError(f"{path.name} has no rows below its header.")
    return rows


def _parse(cells: dict[str, str], answers: Sequence[str]) -> Row:
    if not cells["file"]:
        raise CoverslipError("The row names no file.")
    for column, most in LONGEST.items():
        if len(cells[column]) > most:
            raise CoverslipError(f"The {column} is longer than {most} characters.")
    split = SPLIT_SPELLINGS.get(cells["split"].casefold(), cells["split"])
    row = Row(
        file=PureWindowsPath(cells["file"]).name,
        split=_one_of("split", split, Split.values),
        label=_one_of("label", cells["label"], answers),
        plane=_plane(cells["plane"]),
        **{column: unicodedata.normalize("NFC", cells[column]) for column in LONGEST},  # type: ignore[arg-type]
    )
    try:
        # No pixel size reaches 1,000, so a comma can only be a decimal comma.
        return replace(row, mpp=check_mpp(float(cells["mpp"].replace(",", ".")))) if cells["mpp"] else row
    except ValueError as error:
        raise CoverslipError(f"The mpp '{cells['mpp']}' is not a number.") from error


def _plane(cell: str) -> int | None:
    if not cell:
        return None
    if not (number := re.fullmatch(r"[zZ]?([+-]?[0-9]{1,6})([.,]0*)?", cell)):
        raise CoverslipError(f"The plane '{cell}' is not a whole number.")
    return int(number[1])


def _one_of(column: str, value: str, choices: Sequence[str]) -> str:
    for choice in ("", *choices):
        if choice.casefold() == value.casefold():
            return choice
    raise CoverslipError(f"The {column} '{value}' is not one of: {', '.join(choices)}.")
