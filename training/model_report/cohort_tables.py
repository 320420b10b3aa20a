"""Who and what is in each split: laboratories, scanners, stains, labels, pixel sizes and the cases' own columns."""

from collections import Counter, defaultdict
from collections.abc import Callable

import numpy as np

from coverslip.slides.case_details import details_by_case, private_titles
from coverslip.slides.detail_filters import numeric_span
from coverslip.tables.cells import title_key
from coverslip.wording import usual_spellings, written_number
from training.evaluation.grouping import FEW_NUMBERS, NUMERIC_SHARE
from training.methods.results import Table
from training.model_report.cohort import SPLIT_TITLES, Cohort, case_ids
from training.rounds.snapshot_records import SnapshotSlide

NOT_RECORDED = "not recorded"
MOST_CATEGORIES = 10

Row = list[object]
Columns = list[list[SnapshotSlide]]
"""The slides of each split, and then all of them."""


def cohort_tables(cohort: Cohort) -> list[Table]:
    columns = [*cohort.splits.values(), cohort.slides]
    titles = [*map(SPLIT_TITLES.__getitem__, cohort.splits), "All"]
    if not cohort.slides:
        return []
    return [_by_lab(columns, titles), _slide_properties(columns, titles), _case_properties(cohort, columns, titles)]


def _by_lab(columns: Columns, titles: list[str]) -> Table:
    header = ["Laboratory"]
    for title in titles:
        header += [f"{title}: cases", f"{title}: slides"]
    rows = []
    for lab in _values(columns, lambda slide: slide.lab):
        of_lab = [_having(slides, lambda slide: slide.lab, lab) for slides in columns]
        rows.append([lab or NOT_RECORDED, *_cases_and_slides(of_lab)])
    rows.append(["All", *_cases_and_slides(columns)])
    return Table("Cohort by split and laboratory", "A case is a patient or a specimen.", header, rows)


def _cases_and_slides(columns: Columns) -> Row:
    cells: Row = []
    for slides in columns:
        cells += [len(case_ids(slides)), len(slides)]
    return cells


def _values(columns: Columns, value_of: Callable[[SnapshotSlide], str]) -> list[str]:
    """In the order of the alphabet, with the empty one last."""
    return sorted(set(map(value_of, columns[-1])), key=lambda value: (not value, value.casefold()))


def _having(slides: list[SnapshotSlide], value_of: Callable[[SnapshotSlide], str], value: str) -> list[SnapshotSlide]:
    return [slide for slide in slides if value_of(slide) == value]


def _slide_properties(columns: Columns, titles: list[str]) -> Table:
    properties: dict[str, Callable[[SnapshotSlide], str]] = {
        "Label": lambda slide: slide.label,
        "Scanner": lambda slide: slide.scanner,
        "Stain": lambda slide: slide.stain,
    }
    rows: list[Row] = [["Slides", "", *map(len, columns)]]
    for title, value_of in properties.items():
        values = _values(columns, value_of)
        if title == "Label" and not any(values):
            continue
        for value in values:
            counts = [_with_share(len(_having(slides, value_of, value)), len(slides)) for slides in columns]
            rows.append([title, value or NOT_RECORDED, *counts])
    rows.append(["Pixel size", "µm", *map(_pixel_sizes, columns)])
    return Table(
        "Slides of each split", "Numbers of slides, and their share of the split.", ["Property", "Value", *titles], rows
    )


def _with_share(count: int, total: int) -> str:
    return f"{count:,} ({count / total:.1%})"


def _pixel_sizes(slides: list[SnapshotSlide]) -> str:
    sizes = sorted(slide.mpp for slide in slides if slide.mpp)
    if not sizes:
        return NOT_RECORDED
    text = " to ".join(dict.fromkeys([f"{sizes[0]:.4g}", f"{sizes[-1]:.4g}"]))
    unknown = len(slides) - len(sizes)
    return f"{text}; {NOT_RECORDED} for {unknown:,}" if unknown else text


def _case_properties(cohort: Cohort, columns: Columns, titles: list[str]) -> Table:
    """Without a user, no column is read that may identify a patient."""
    values_by_column = defaultdict[str, dict[int, str]](dict)
    column_titles: dict[str, str] = {}
    for case_id, details in details_by_case(None, cohort.project, case_ids(cohort.slides)).items():
        for detail in details:
            title = column_titles.setdefault(title_key(detail.title), detail.title)
            values_by_column[title][case_id] = "; ".join(detail.values)
    cases = list(map(case_ids, columns))
    rows = []
    private = private_titles(cohort.project)
    for title, values in values_by_column.items():
        if title_key(title) not in private:
            rows += [[title, *row] for row in _summarise_column(values, cases)]
    note = (
        "From the further columns of your manifests, as they are today. Columns that are kept for admins are left out, "
        "and a value that only one case has counts as other."
    )
    return Table("Cases of each split", note, ["Property", "Value", *titles], rows)


def _summarise_column(values: dict[int, str], cases: list[set[int]]) -> list[Row]:
    numbers = _numbers(values)
    rows: list[Row] = []
    if numbers:
        quartiles = [_quartiles([numbers[pk] for pk in split & numbers.keys()]) for split in cases]
        rows.append(["median (quartiles)", *quartiles])
    words = {case_id: value for case_id, value in values.items() if case_id not in numbers}
    for category, members in _categories(words).items():
        rows.append([category, *(_with_share(len(split & members), len(split)) for split in cases)])
    if missing := cases[-1] - values.keys():
        rows.append([NOT_RECORDED, *(_with_share(len(split & missing), len(split)) for split in cases)])
    return rows


def _numbers(values: dict[int, str]) -> dict[int, float]:
    """The cases' numbers, if the column is mostly one of measurements. A grade with a few steps is not."""
    numbers = {}
    for case_id, value in values.items():
        span = numeric_span(value)
        if span and span[0] == span[1]:
            numbers[case_id] = span[0]
    is_measured = len(set(numbers.values())) > FEW_NUMBERS and len(numbers) >= NUMERIC_SHARE * len(values)
    return numbers if is_measured else {}


def _quartiles(numbers: list[float]) -> str:
    if not numbers:
        return NOT_RECORDED
    low, median, high = map(written_number, np.percentile(numbers, [25, 50, 75]))
    return f"{median} ({low} to {high})"


def _categories(values: dict[int, str]) -> dict[str, set[int]]:
    """The cases of each common value. A value of one case alone, such as a remark, could tell who the patient is."""
    spellings = usual_spellings(values.values())
    counts = Counter(spellings[value] for value in values.values())
    categories: dict[str, set[int]] = {
        value: set() for value, count in counts.most_common(MOST_CATEGORIES) if count > 1
    }
    for case_id, value in values.items():
        category = spellings[value] if spellings[value] in categories else "other"
        categories.setdefault(category, set()).add(case_id)
    return categories
