"""Release 0.1.0 stored the names of slides and cases. This turns them into references, in databases and archives."""

from collections.abc import Iterable, Mapping
from typing import Any

from coverslip.references import case_reference, slide_reference
from coverslip.slides.name_matching import NameMatcher

KEYED_BY_CASE = ("counts", "cases")
CASE_NAMES = ("case", "learnt_from", "tuned_on")
SENTENCES = ("caveats", "caption", "notes", "message", "missing", "cause")
WITHOUT_NAMES = ("settings", "origin", "call_rule")


class LegacyNames:
    """The names of one project. `other_words`, such as its classes, are never taken for a slide or case."""

    def __init__(self, slide_ids: Mapping[str, int], case_ids: Mapping[str, int], other_words: Iterable[str]) -> None:
        self._slides = {name: slide_reference(pk) for name, pk in slide_ids.items()}
        self._cases = {name: case_reference(pk) for name, pk in case_ids.items()}
        self._matcher = NameMatcher(self._cases | self._slides, other_words)

    def link(self, value: Any, key: str = "") -> Any:
        """A copy of a column's JSON, or of a whole row, with references in place of names."""
        if key in WITHOUT_NAMES:
            return value
        if key == "snapshot":
            return _without_case_names(value)
        if isinstance(value, list):
            return [self.link(item, key) for item in value]
        if isinstance(value, dict):
            return self._link_members(value, key)
        if isinstance(value, str) and key in CASE_NAMES:
            return self._cases.get(value, value)
        if isinstance(value, str) and key in SENTENCES:
            return self._matcher.replace(value)
        return value

    def _link_members(self, members: dict[str, Any], key: str) -> dict[str, Any]:
        if key in KEYED_BY_CASE:
            return {self._cases.get(name, name): figures for name, figures in members.items()}
        if members.get("by_case") is True:
            return members | {"rows": [self._link_row(row) for row in members["rows"]]}
        return {name: self.link(value, name) for name, value in members.items()}

    def _link_row(self, row: list[Any]) -> list[Any]:
        """A table by case begins with the case, and may go on with a slide."""
        case_cells = [self._cases.get(cell, cell) for cell in row[:1]]
        other_cells = [self._slides.get(cell, cell) for cell in row[1:]]
        return case_cells + other_cells


def former_case_names(snapshots: Iterable[dict[str, Any]]) -> dict[str, int]:
    """The names under which rounds knew their cases, which may have been renamed since."""
    case_ids = {}
    for snapshot in snapshots:
        for entry in snapshot["slides"]:
            if "case" in entry:
                case_ids[entry["case"]] = entry["case_id"]
    return case_ids


def _without_case_names(snapshot: dict[str, Any]) -> dict[str, Any]:
    entries = []
    for entry in snapshot["slides"]:
        entries.append({name: value for name, value in entry.items() if name != "case"})
    return snapshot | {"slides": entries}
