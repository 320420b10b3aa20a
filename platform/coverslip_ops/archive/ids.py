"""From an archive's ids to this installation's. No id stays, so none can reach a row of another project."""

import bisect
import uuid
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from coverslip.errors import Damaged
from coverslip.references import Reference, map_text, replace_references
from coverslip_ops.archive.contents import CASE, SHAPE, SLIDE, TAGGED, TAGS, UP_TO


class Ids:
    def __init__(self) -> None:
        self.new: dict[str, dict[Any, Any]] = defaultdict(dict)
        self._gone: dict[str, dict[Any, Any]] = defaultdict(dict)
        self._sorted: dict[str, list[int]] = {}

    def of(self, table: str, old: Any) -> Any:
        """For a foreign key, whose row has to be there."""
        if old not in self.new[table]:
            raise Damaged(f"it refers to a row that {table} lacks")
        return self.new[table][old]

    def within(self, value: Any, paths: Mapping[str, str]) -> Any:
        for path, table in paths.items():
            value = _replaced(value, path.split(".") if path else [], self._translator(table))
        return value

    def in_references(self, value: Any) -> Any:
        return map_text(value, lambda text: replace_references(text, self._reference))

    def _reference(self, old: Reference) -> str:
        table = {"slide": SLIDE, "case": CASE, "file": "slides.filenote"}[old.subject]
        return str(Reference(old.subject, self._embedded(table, old.id)))

    def _translator(self, table: str) -> Callable[[Any], Any]:
        if table == TAGGED:
            return self._tagged
        if table.startswith(UP_TO):
            return lambda old: self._up_to(table.removeprefix(UP_TO), old)
        return lambda old: self._embedded(table, old)

    def _embedded(self, table: str, old: Any) -> Any:
        """JSON may speak of what has been deleted since. That gets an id of its own, which no row can have."""
        if not old:
            return old
        new, gone = self.new[table].get(old), self._gone[table]
        new = new or gone.setdefault(old, uuid.uuid4() if table == SHAPE else -1 - len(gone))
        return str(new) if table == SHAPE else new

    def _tagged(self, text: str) -> str:
        for tag, table in TAGS.items():
            if text.startswith(tag):
                old = text.removeprefix(tag)
                return f"{tag}{self._embedded(table, old if table == SHAPE else int(old))}"
        raise Damaged(f"it refers to something unknown, {text[:50]!r}")

    def _up_to(self, table: str, old: int) -> int:
        if table not in self._sorted:
            self._sorted[table] = sorted(self.new[table])
        place = bisect.bisect_right(self._sorted[table], old)
        return self.new[table][self._sorted[table][place - 1]] if place else 0


def _replaced(value: Any, steps: list[str], change: Callable[[Any], Any]) -> Any:
    if value is None or not steps:
        return value if value is None else change(value)
    step, *rest = steps
    expected: type[Any] = list if step == "*" or step.isdigit() else dict
    if not isinstance(value, expected):
        raise Damaged("a stored document has the wrong shape")
    if step == "*":
        return [_replaced(each, rest, change) for each in value]
    if step == "{}":
        return {key: _replaced(each, rest, change) for key, each in value.items()}
    if step == "{key}":
        return {change(key): each for key, each in value.items()}
    place = int(step) if step.isdigit() else step
    value[place] = _replaced(value[place], rest, change)
    return value
