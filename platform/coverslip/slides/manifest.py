"""The table that says which case, split, label and scale each file has."""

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

TITLES = {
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


def read_manifest(path: Path, answers: Sequence[str], *, ignoring: Sequence[str] = ()) -> dict[str, Row]:
    """Rows by `name_key` of their file. The whole table is checked before any slide is imported."""
    return {name_key(row.file): row for row in read_rows(path, answers, ignoring=ignoring).values()}


def read_rows(
    path: Path, answers: Sequence[str], *, by_case: bool = False, ignoring: Sequence[str] = ()
) -> dict[int, Row]:
    """Rows by their line, without repeats. With `by_case`, a row may name a case and no file."""
    rows: dict[tuple[str, str], tuple[int, Row]] = {}
    splits: dict[str, str] = {}
    keys = (*TITLES["file"], *(TITLES["case"] if by_case else ()))
    for line, cells in read_table(path, keys=keys, columns=TITLES):
        try:
            if not cells["file"] and not (by_case and cells["case"]):
                raise CoverslipError(f"The row names no file{' or case' * by_case}.")
            row = _parse(cells | dict.fromkeys(ignoring, ""), answers)
            key = ("file", name_key(row.file)) if row.file else ("case", name_key(row.case))
            if rows.setdefault(key, (line, row))[1] != row:
                raise CoverslipError(f"{row.file or row.case} is listed twice, with different values.")
            if row.case and row.split and splits.setdefault(name_key(row.case), row.split) != row.split:
                raise CoverslipError(f"Case {row.case} is in both {splits[name_key(row.case)]} and {row.split}.")
        except CoverslipError as error:
            raise CoverslipError(f"{path.name}, line {line}: {error}") from error
    if not rows:
        raise CoverslipError(f"{path.name} has no rows below its header.")
    return dict(rows.values())


def _parse(cells: dict[str, str], answers: Sequence[str]) -> Row:
    for column, most in LONGEST.items():
        if len(cells[column]) > most:
            raise CoverslipError(f"The {column} is longer than {most} characters.")
        if spelling.key(cells[column]) in spelling.FAULTS:
            raise CoverslipError(f"The {column} is a spreadsheet's error, {cells[column]}.")
    # Otherwise all the slides of unknown patients would become one case named N/A.
    given = {column: "" if spelling.key(cell) in spelling.EMPTY else cell for column, cell in cells.items()}
    split = SPLIT_SPELLINGS.get(spelling.key(given["split"]), given["split"])
    return Row(
        file=PureWindowsPath(cells["file"]).name,
        split=_one_of("split", split, Split.values),
        label=_label(cells["label"], answers),
        plane=_plane(given["plane"]),
        mpp=_mpp(given["mpp"]),
        **{column: " ".join(given[column].split()) for column in LONGEST},
    )


def _label(cell: str, answers: Sequence[str]) -> str:
    key, keys = spelling.key(cell), set(map(spelling.key, answers))
    if key in keys or key in SIGNS:  # a dash may mean negative or unknown
        return _one_of("label", cell, answers)
    if keys == {"positive", "negative"} and key in spelling.YES | spelling.NO:
        cell = "positive" if key in spelling.YES else "negative"
    return "" if key in spelling.EMPTY else _one_of("label", cell, answers)


def _mpp(cell: str) -> float | None:
    if not cell:
        return None
    # No pixel size reaches 1,000, so a comma can only be a decimal comma.
    if "%" in cell or (mpp := spelling.number(MICROMETRES.sub("", cell))) is None:
        raise CoverslipError(f"The mpp '{cell}' is not a number.")
    return check_mpp(mpp)


def _plane(cell: str) -> int | None:
    if not cell:
        return None
    if not (number := re.fullmatch(r"[zZ]?([+-]?[0-9]{1,6})([.,]0*)?", cell)):
        raise CoverslipError(f"The plane '{cell}' is not a whole number.")
    return int(number[1])


def _one_of(column: str, value: str, choices: Sequence[str]) -> str:
    for choice in ("", *choices):
        if spelling.key(choice) == spelling.key(value):
            return choice
    raise CoverslipError(f"The {column} '{value}' is not one of: {', '.join(choices)}.")
