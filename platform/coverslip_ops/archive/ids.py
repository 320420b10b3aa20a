"""Translating an archive's ids into this installation's. No id stays, so none can reach a row of another project."""

import bisect
import uuid
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from coverslip.errors import DamagedFile
from coverslip.references import Reference, map_text, replace_references
from coverslip_ops.archive.contents import CASE, SHAPE, SLIDE, TAGGED, TAGS, UP_TO

REFERENCE_TABLES = {"slide": SLIDE, "case": CASE, "file": "slides.filenote"}


class IdMap:
    """`new_ids` has, for each table, the id of every stored row by its id in the archive."""

    def __init__(self) -> None:
        self.new_ids: dict[str, dict[Any, Any]] = defaultdict(dict)
        self.successor_cases: dict[int, int] = {}
        """By the id of a case that was renamed or joined, the case that its slides are in. Both are old ids."""
        self._placeholders: dict[str, dict[Any, Any]] = defaultdict(dict)
        self._sorted_old_ids: dict[str, list[int]] = {}

    def foreign_key(self, table: str, old_id: Any) -> Any:
        """The new id of a row that has to be there."""
        if old_id not in self.new_ids[table]:
            raise DamagedFile(f"it refers to a row that {table} lacks")
        return self.new_ids[table][old_id]

    def translate_json(self, value: Any, paths: Mapping[str, str]) -> Any:
        """The value with new ids at these paths, which are written as in `EMBEDDED_IDS`."""
        for path, table in paths.items():
            steps = path.split(".") if path else []
            value = _replace_at(value, steps, self._translator(table))
        return value

    def translate_references(self, value: Any) -> Any:
        return map_text(value, lambda text: replace_references(text, self._new_reference), in_keys=True)

    def _new_reference(self, old: Reference) -> str:
        old_id = self.successor_cases.get(old.id, old.id) if old.subject == "case" else old.id
        new_id = self._embedded_id(REFERENCE_TABLES[old.subject], old_id)
        return str(Reference(old.subject, new_id))

    def _translator(self, table: str) -> Callable[[Any], Any]:
        if table == TAGGED:
            return self._tagged_id
        if table.startswith(UP_TO):
            return partial(self._last_id_up_to, table.removeprefix(UP_TO))
        return partial(self._embedded_id, table)

    def _embedded_id(self, table: str, old_id: Any) -> Any:
        if not old_id:
            return old_id
        new_id = self.new_ids[table].get(old_id) or self._placeholder(table, old_id)
        return str(new_id) if table == SHAPE else new_id

    def _placeholder(self, table: str, old_id: Any) -> Any:
        """JSON may refer to a row that was deleted before the export. That gets an id which no row can have."""
        placeholders = self._placeholders[table]
        if old_id not in placeholders:
            placeholders[old_id] = uuid.uuid4() if table == SHAPE else -1 - len(placeholders)
        return placeholders[old_id]

    def _tagged_id(self, text: str) -> str:
        for tag, table in TAGS.items():
            if text.startswith(tag):
                id_text = text.removeprefix(tag)
                old_id = id_text if table == SHAPE else int(id_text)
                return f"{tag}{self._embedded_id(table, old_id)}"
        raise DamagedFile(f"it refers to something unknown, {text[:50]!r}")

    def _last_id_up_to(self, table: str, old_id: int) -> int:
        """The new id of the last row whose old id was at most this one, or 0 if there is none."""
        if table not in self._sorted_old_ids:
            self._sorted_old_ids[table] = sorted(self.new_ids[table])
        old_ids = self._sorted_old_ids[table]
        position = bisect.bisect_right(old_ids, old_id)
        if position == 0:
            return 0
        return self.new_ids[table][old_ids[position - 1]]


def _replace_at(value: Any, steps: list[str], change: Callable[[Any], Any]) -> Any:
    """Apply `change` to whatever the steps of a path lead to."""
    if value is None:
        return None
    if not steps:
        return change(value)
    step, *rest = steps
    expected: type[Any] = list if step == "*" or step.isdigit() else dict
    if not isinstance(value, expected):
        raise DamagedFile("a stored document has the wrong shape")
    if step == "*":
        return [_replace_at(item, rest, change) for item in value]
    if step == "{}":
        return {key: _replace_at(item, rest, change) for key, item in value.items()}
    if step == "{key}":
        return {change(key): item for key, item in value.items()}
    index = int(step) if step.isdigit() else step
    value[index] = _replace_at(value[index], rest, change)
    return value
