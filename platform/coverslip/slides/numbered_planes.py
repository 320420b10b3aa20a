"""Focal stacks whose planes are files of their own, which the manifest's `plane` column numbers."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from coverslip.errors import CoverslipError
from coverslip.imaging.sources import Source
from coverslip.slides.manifest import Row, name_key
from coverslip.wording import listed

PLANE_WORD = re.compile(r"([\W_]+(z|p|f|plane|slice|focus|layer)|(?<=\d)z)?[\W_]*$", re.IGNORECASE)
FACTS = ("case", "split", "label", "lab", "scanner", "stain", "mpp")


@dataclass(frozen=True)
class Stack:
    rows: list[Row]

    @property
    def name(self) -> str:
        """The manifest's, or the name of its files without their number: `a_z1.png` and `a_z2.png` make `a.png`."""
        first, stems = Path(self.rows[0].file), [Path(row.file).stem for row in self.rows]
        if stated := self.rows[0].stack:
            # Exports name their files after the slide, so its name must be no path.
            return re.sub(r"[/\\]", "-", stated).removesuffix(first.suffix) + first.suffix
        common, *others = {stem.rstrip("0123456789") for stem in stems}
        return first.name if others else (PLANE_WORD.sub("", common) or first.stem) + first.suffix

    @property
    def case(self) -> str:
        return next((row.case for row in self.rows if row.case), "")

    def is_among(self, paths: Mapping[str, list[Path]]) -> bool:
        """Whether any of its files was given."""
        return any(name_key(row.file) in paths for row in self.rows)

    def _row(self) -> Row:
        """A fact needs to stand in only one of the rows."""
        facts = {fact: {getattr(row, fact) for row in self.rows} - {"", None} for fact in FACTS}
        if unequal := [fact for fact, values in facts.items() if len(values) > 1]:
            raise CoverslipError(f"the rows of its planes differ in {listed(unequal)}")
        return replace(self.rows[0], **{fact: values.pop() for fact, values in facts.items() if values})

    def source_and_row(self, paths: Mapping[str, list[Path]]) -> tuple[Source, Row]:
        for earlier, row in zip(self.rows, self.rows[1:], strict=False):
            if row.plane == earlier.plane:
                raise CoverslipError(
                    f"{earlier.file} and {row.file} are both plane {row.plane}. "
                    "Add a column 'stack' to the manifest that says which files belong together"
                )
            if row.plane != (expected := (earlier.plane or 0) + 1):
                raise CoverslipError(f"plane {expected} is missing: the manifest lists no file for it")
        for row in self.rows:
            if not (found := paths.get(name_key(row.file))):
                raise CoverslipError(f"plane {row.plane} is missing: there is no file {row.file}")
            if len(found) > 1:
                raise CoverslipError(f"several files are named {row.file}, so its row could mean any of them")
        first, *others = (paths[name_key(row.file)][0] for row in self.rows)
        return Source(first, tuple(others), planes=(first, *others), title=self.name), self._row()


def paths_by_name(sources: Iterable[Source]) -> dict[str, list[Path]]:
    paths = defaultdict(list)
    for source in sources:
        paths[name_key(source.path.name)].append(source.path)
    return dict(paths)


def find_stacks(rows: Iterable[Row]) -> list[Stack]:
    """Files belong together by their `stack`; failing that by their case and, where it has several, their names."""
    numbered = [row for row in rows if row.plane is not None]
    cases: dict[Row, str] = {}
    for alike in _grouped(numbered, lambda row: name_key(row.stack or Path(row.file).stem.rstrip("0123456789"))):
        stated = {name_key(row.case) for row in alike if row.case}
        cases |= {row: name_key(row.case) or (min(stated) if len(stated) == 1 else "") for row in alike}
    groups = _grouped(numbered, lambda row: (cases[row], name_key(row.stack)))
    parts = [part for group in groups for part in ([group] if _distinct(group) or group[0].stack else _by_name(group))]
    return [Stack(sorted(part, key=lambda row: row.plane or 0)) for part in parts]


def _by_name(rows: list[Row]) -> list[list[Row]]:
    """Leave out one number in the names, last first, until each rest of a name has every plane only once."""
    pieces = {row: re.split(r"(\d+)", name_key(row.file)) for row in rows}
    for place in range(2, min(map(len, pieces.values())), 2):
        rests = {row: (*each[:-place], *each[1 - place :]) for row, each in pieces.items()}
        groups = _grouped(rows, rests.__getitem__)
        if len(groups) < len(rows) and all(map(_distinct, groups)):
            return groups
    return [rows]


def _grouped(rows: Iterable[Row], key: Callable[[Row], Hashable]) -> list[list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return list(groups.values())


def _distinct(rows: list[Row]) -> bool:
    return len({row.plane for row in rows}) == len(rows)
