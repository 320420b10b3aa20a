"""The key of a study that was run in Coverslip: with the votes, it holds all that the study's report was made from."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from coverslip.errors import CoverslipError
from coverslip.stats.case_tables import read_by_case
from coverslip.stats.study import Study
from coverslip.tables.cells import as_typed
from coverslip.tables.reader import open_table

MARK = "seen_by_model"
"""The column by which a key is known."""


@dataclass
class StudyKey:
    cases: list[str] = field(default_factory=list)
    adjudications: dict[str, tuple[str, str]] = field(default_factory=dict)
    """For a case, where the adjudicator's answer stands and its text."""
    design: Study | None = None
    """The study without its cases and votes. Keys from version 0.1.0 have none."""


def encode_design(study: Study) -> str:
    """The text of the key's cell `design`: all that no other cell of the key or the votes says."""
    models = [replace(model, answers={}, scores={}, left_out=()) for model in study.models]
    design = replace(study, votes=(), assisted=(), cases=(), patients={}, truth={}, adjudications={}, models=models)
    return msgspec.json.encode(design).decode()


def read_key(path: Path) -> StudyKey | None:
    """None for any other table of truth or scores."""
    if not _is_key(path):
        return None
    key = StudyKey()
    for row in read_by_case(path, needs=(MARK,), optional=("adjudication", "design")):
        key.cases.append(row.case)
        if row.cells["adjudication"]:
            key.adjudications[row.case] = (row.location, row.cells["adjudication"])
        if row.cells["design"]:
            try:
                key.design = msgspec.json.decode(as_typed(row.cells["design"]), type=Study)
            except msgspec.DecodeError as error:
                raise CoverslipError(f"{row.location}: the design was changed. Download the key again.") from error
    return key


def _is_key(path: Path) -> bool:
    try:
        with open_table(path, MARK) as table:
            return table.column("model answer") is not None
    except CoverslipError:  # it has no such column, or another fault that reading it as truth or scores will name
        return False
