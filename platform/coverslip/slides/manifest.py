"""A row of a manifest: the table that gives the case, split, label and pixel size of each file."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from coverslip.errors import CoverslipError
from coverslip.imaging.reader import MPP_RANGE, plausible_mpp
from coverslip.projects.models import Split
from coverslip.stats import spelling

PATIENT_NAME = "Patient name"
"""The title of the private detail that has it, whatever the table called its columns."""
VALUE_COLUMNS = ("case", "split", "label", "lab", "scanner", "stain", "mpp", "plane", "stack")
SIGNS = ("+", "-", "–", "—")
MICROMETRES = re.compile(r"\s*([µμu]m|microns?)(\s*/\s*(px|pixel))?\Z", re.IGNORECASE)
PLANE_NUMBER = re.compile(r"[zZ]?([+-]?[0-9]{1,6})([.,]0*)?")
DITTO = re.compile(r"""["'“”„‘’′″〃,\s-]*["'“”„‘’′″〃][\s-]*|ditt?o|dto|idem|(same as|as|see) above|s\. ?o|同上""")
NOT_KNOWN = re.compile(r"\?+|unknown|not known|missing|unbekannt|inconnu|k\. ?a|n\. ?a")
SPLIT_SPELLINGS = {"training": "train", "val": "validation", "valid": "validation", "testing": "test"}
MAX_LENGTHS = {"case": 255, "lab": 100, "scanner": 100, "stain": 40, "stack": 240}
MAX_DETAIL_LENGTH = 10_000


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
    path: str = ""
    """Of the file that it was found to mean. Without one, `file` is what the table says."""
    details: dict[str, str] = field(default_factory=dict, hash=False)
    """Its further cells, by title."""
    private_details: dict[str, str] = field(default_factory=dict, hash=False)


def name_key(name: str) -> str:
    """The form in which names are compared: letter case and macOS's spelling of accents do not matter."""
    return unicodedata.normalize("NFC", name).casefold()


def check_mpp(mpp: float) -> float:
    if not plausible_mpp(mpp):
        low, high = MPP_RANGE
        raise CoverslipError(f"A pixel size of {mpp:g} is not between {low:g} and {high:g} micrometres.")
    return mpp


def parse_row(row: ManifestRow, cells: Mapping[str, str], answers: Sequence[str]) -> ManifestRow:
    """The row with the values of its cells, which are given by their use."""
    values = dict.fromkeys(VALUE_COLUMNS, "") | dict(cells)
    for column, max_length in MAX_LENGTHS.items():
        if len(values[column]) > max_length:
            raise CoverslipError(f"The {column} is longer than {max_length} characters.")
        if spelling.key(values[column]) in spelling.FAULTS:
            raise CoverslipError(f"The {column} is a spreadsheet's error, {values[column]}.")
        if DITTO.fullmatch(spelling.key(values[column])):
            raise CoverslipError(f"The {column} is a ditto mark, {values[column]}. Write it out in each row.")
    for title, value in (row.details | row.private_details).items():
        if len(value) > MAX_DETAIL_LENGTH:
            raise CoverslipError(f"The cell under '{title}' is longer than {MAX_DETAIL_LENGTH:,} characters.")
    return replace(
        row,
        split=_parse_split(stated(values["split"])),
        label=parse_label(values["label"], answers),
        plane=_parse_plane(stated(values["plane"])),
        mpp=_parse_mpp(stated(values["mpp"])),
        case=parse_case(values["case"]),
        lab=parse_text(values["lab"]),
        scanner=parse_text(values["scanner"]),
        stain=parse_text(values["stain"]),
        stack=parse_text(values["stack"]),
    )


def merge_rows(first: ManifestRow, second: ManifestRow) -> ManifestRow:
    """What two rows say about the same file or case. They must not contradict each other."""
    values = {}
    for column in VALUE_COLUMNS:
        earlier = getattr(first, column)
        later = getattr(second, column)
        if earlier in ("", None):
            values[column] = later
        elif later not in ("", None) and name_key(str(earlier)) != name_key(str(later)):
            raise CoverslipError(
                f"{first.file or first.case} is listed twice, with the {column} {earlier} and {later}."
            )
    return merge_details(replace(first, **values), second)


def merge_details(first: ManifestRow, second: ManifestRow) -> ManifestRow:
    """The first row with the further cells of both. Where they differ, it has both values."""
    return replace(
        first,
        details=_both(first.details, second.details),
        private_details=_both(first.private_details, second.private_details),
    )


def _both(first: dict[str, str], second: dict[str, str]) -> dict[str, str]:
    cells = dict(first)
    for title, value in second.items():
        earlier = cells.setdefault(title, value)
        if name_key(value) not in map(name_key, [earlier, *earlier.split("; ")]):
            cells[title] = f"{earlier}; {value}"
    return cells


def stated(cell: str) -> str:
    """Empty for a word such as N/A. Otherwise all the slides of unknown patients would become one case."""
    return "" if spelling.key(cell) in spelling.EMPTY else cell


def parse_text(cell: str) -> str:
    return " ".join(stated(cell).split())


def parse_case(cell: str) -> str:
    """Patients who are not known are not one patient."""
    return "" if NOT_KNOWN.fullmatch(spelling.key(cell)) else parse_text(cell)


def _parse_split(cell: str) -> str:
    split = SPLIT_SPELLINGS.get(spelling.key(cell), cell)
    return _one_of("split", split, Split.values)


def parse_label(cell: str, answers: Sequence[str]) -> str:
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
