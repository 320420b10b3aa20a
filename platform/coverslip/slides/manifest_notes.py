"""Sentences that say what an import has made of its tables' columns, and what it has not used."""

from coverslip.slides.manifest_columns import FURTHER_USES, Column
from coverslip.slides.manifest_plan import Plan
from coverslip.tables.cells import title_key
from coverslip.wording import counted, listed

FATES = {
    "keep": "Kept with the cases",
    "private": "Kept with the cases, for admins only",
    "skip": "Not used",
}
NOUNS = {"name": "patient's name", "mpp": "pixel size", "lab": "laboratory"}
NAMES_SHOWN = 20


def plan_notes(plan: Plan, *, by_case: bool) -> list[str]:
    notes = list(plan.table_notes)
    for table, columns in plan.columns.items():
        sentences = _fates(columns, plan.takes_labels)
        if sentences:
            notes.append(f"{table}: {' '.join(sentences)}")
    return notes + _nameless_row_notes(plan, by_case)


def _fates(columns: list[Column], takes_labels: bool) -> list[str]:
    """A column that has the very name of its use needs no word."""
    sentences = []
    for column in columns:
        if column.use not in (*FURTHER_USES, title_key(column.title)):
            sentences.append(f"'{column.title}' gives the {NOUNS.get(column.use, column.use)}.")
        if column.use in ("case", "label") and not column.examples:
            sentences.append(f"'{column.title}' is empty.")
    for use, fate in FATES.items():
        titles = [f"'{column.title}'" for column in columns if column.use == use]
        if titles:
            sentences.append(f"{fate}: {', '.join(titles)}.")
    uses = {column.use for column in columns}
    if uses.intersection(FURTHER_USES) and uses.isdisjoint({"case", "name"}):
        sentences.append("No column gives a case.")
    if takes_labels and uses.intersection(FURTHER_USES) and "label" not in uses:
        sentences.append("No column gives a label.")
    return sentences


def _nameless_row_notes(plan: Plan, by_case: bool) -> list[str]:
    """Rows that name neither a file nor, where that would do, a case."""
    places = []
    for planned in plan.rows:
        if not planned.row.file and not (by_case and planned.row.case):
            places.append(planned.place)
    if not places:
        return []
    return [f"Left out {counted(len(places), 'row')} without a file's name: {listed(places, NAMES_SHOWN)}."]
