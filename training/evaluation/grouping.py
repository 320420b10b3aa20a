"""Dividing an evaluation's slides by laboratory, scanner, stain and each open column of their cases."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from coverslip.projects.models import Project
from coverslip.slides.case_details import detail_columns, details_by_case, private_titles
from coverslip.slides.detail_filters import numeric_span
from coverslip.slides.manifest import name_key
from coverslip.stats.estimates import MIN_CASES_FOR_INTERVAL
from coverslip.tables.cells import title_key
from training.evaluation.records import Breakdown, Subgroup
from training.rounds.snapshot_records import SnapshotSlide

COLUMN = "column:"
NOT_GIVEN = "Not given"
MOST_VALUES = 20
MOST_BANDS = 4
FEW_NUMBERS = 5  # a column with no more different numbers, such as a grade, is not put into bands
NUMERIC_SHARE = 0.8

Values = dict[int, str]
"""A value for each slide, by its id. It is empty where none is given."""


def plan_breakdowns(project: Project, slides: Sequence[SnapshotSlide]) -> list[Breakdown]:
    """The subgroups, without metrics. They depend on no result. What no slide has a value for is left out."""
    columns = [
        ("lab", "Laboratory", {entry.id: entry.lab for entry in slides}),
        ("scanner", "Scanner", {entry.id: entry.scanner for entry in slides}),
        ("stain", "Stain", {entry.id: entry.stain for entry in slides}),
        *_case_columns(project, slides),
    ]
    case_ids = {entry.id: entry.case_id for entry in slides}
    return [_breakdown(key, title, values, case_ids) for key, title, values in columns if any(values.values())]


def _case_columns(project: Project, slides: Sequence[SnapshotSlide]) -> list[tuple[str, str, Values]]:
    cells = defaultdict[str, dict[int, str]](dict)
    for case_id, details in details_by_case(None, project, {entry.case_id for entry in slides}).items():
        for detail in details:
            cells[title_key(detail.title)][case_id] = " / ".join(sorted(detail.values))
    private = private_titles(project)
    columns = []
    for key, column in detail_columns(None, project).items():
        if key not in private:
            values = {entry.id: cells[key].get(entry.case_id, "") for entry in slides}
            columns.append((COLUMN + key, column.title, values))
    return columns


def _breakdown(key: str, title: str, values: Values, case_ids: Mapping[int, int]) -> Breakdown:
    bands = _bands(values, case_ids) if key.startswith(COLUMN) else {}
    groups = defaultdict[str, list[int]](list)
    spellings: dict[str, str] = {}
    for slide_id, value in sorted(values.items(), key=lambda item: _order(item[1])):
        name = bands.get(value, value) or NOT_GIVEN
        groups[spellings.setdefault(name_key(name), name)].append(slide_id)
    if key.startswith(COLUMN) and len(groups) > MOST_VALUES:
        return Breakdown(key, title, [], f"It has {len(groups):,} different values, which is too many for subgroups.")
    subgroups = [Subgroup(name, ids, len({case_ids[pk] for pk in ids})) for name, ids in groups.items()]
    note = "The bands hold about equally many cases, and were chosen without regard to any result." if bands else ""
    return Breakdown(key, title, subgroups, note)


def _order(value: str) -> tuple[bool, tuple[float, float], str]:
    """Numbers by size, then text, and last what is not given."""
    return not value, numeric_span(value) or (math.inf, math.inf), value.casefold()


def _bands(values: Values, case_ids: Mapping[int, int]) -> dict[str, str]:
    """For a column of many numbers, the name of each cell's band. Other cells, such as `unknown`, have none."""
    cells = list(filter(None, {case_ids[slide_id]: value for slide_id, value in values.items()}.values()))
    spans = {cell: span for cell in cells if (span := numeric_span(cell))}
    numbers = [spans[cell][0] for cell in cells if cell in spans and spans[cell][0] == spans[cell][1]]
    if len(set(numbers)) <= FEW_NUMBERS or len(numbers) < NUMERIC_SHARE * len(cells):
        return {}
    count = min(MOST_BANDS, max(2, len(numbers) // MIN_CASES_FOR_INTERVAL))
    quantiles = np.quantile(numbers, np.arange(1, count) / count, method="higher")
    edges = sorted(set(quantiles.tolist()) - {min(numbers)}) or [sorted(set(numbers))[1]]
    bands = {}
    for cell, span in spans.items():
        lowest, highest = np.searchsorted(edges, span, side="right")
        if lowest == highest:
            bands[cell] = _band_name(edges, lowest)
    return bands


def _band_name(edges: Sequence[float], band: int) -> str:
    if band == 0:
        return f"under {edges[0]:.15g}"
    if band == len(edges):
        return f"{edges[-1]:.15g} and over"
    return f"{edges[band - 1]:.15g} to under {edges[band]:.15g}"
