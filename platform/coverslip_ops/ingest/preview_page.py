"""What the preview of an import says about its plan."""

from typing import Any

from coverslip.slides.case_details import needs_code
from coverslip.slides.manifest import name_key, parse_case
from coverslip.slides.manifest_columns import USES
from coverslip.slides.manifest_plan import CHOICE_ADVICE, LABEL_ADVICE, Plan, PlannedRow
from coverslip.slides.models import ImportPreview
from coverslip.wording import counted
from coverslip_ops.ingest.planning import NO_MANIFEST_ADVICE

PROBLEMS_SHOWN = 3
LABELS_SHOWN = 60
NO_FILE = "No such file"
NO_ROW = "No row"
NO_CASE = "Counts as another patient"
ADVICE_ON_THE_PAGE = {
    CHOICE_ADVICE: "Choose below.",
    LABEL_ADVICE: "Say what it means.",
    NO_MANIFEST_ADVICE: "If it is no manifest, leave out the tables at the end of this page.",
}


def shown_rows(plan: Plan, labels_only: bool) -> list[tuple[int, PlannedRow, str]]:
    """Each row's number and remark. Those that need a look come first."""
    rows = []
    for number, planned in enumerate(plan.rows):
        if planned.table or not labels_only:
            rows.append((number, planned, _remark(planned, labels_only)))
    return sorted(rows, key=lambda shown: (not shown[1].problem, not shown[2]))


def _remark(planned: PlannedRow, labels_only: bool) -> str:
    if planned.problem:
        return _for_the_page(planned.problem)
    if labels_only:
        return NO_FILE if planned.cells["file"] and not planned.file else ""
    if not planned.file:
        return NO_FILE
    if not planned.table:
        return NO_ROW
    return "" if planned.row.case else NO_CASE


def _for_the_page(problem: str) -> str:
    """The problem without its advice on the options of commands."""
    for advice, on_the_page in ADVICE_ON_THE_PAGE.items():
        problem = problem.replace(advice, on_the_page)
    return problem


def plan_context(preview: ImportPreview, plan: Plan) -> dict[str, Any]:
    first_rows = {planned.problem: planned for planned in reversed(plan.rows) if planned.problem}
    row_problems = [f"{planned.place}: {problem}" for problem, planned in reversed(first_rows.items())]
    problems = list(map(_for_the_page, [*plan.questions, *row_problems]))
    return {
        "plan": plan,
        "problems": problems[:PROBLEMS_SHOWN],
        "more_problems": len(problems[PROBLEMS_SHOWN:]),
        "summary": _summary(plan, preview.labels_only),
        "warnings": _warnings(plan, preview.labels_only),
        "uses": [(use, text) for use, text in USES.items() if use != "label" or plan.takes_labels],
        "labels": sorted(plan.labels.items(), key=lambda item: item[1] is not None)[:LABELS_SHOWN],
        "files_without_row": [planned.file for planned in plan.rows if not planned.table],
    }


def _summary(plan: Plan, labels_only: bool) -> str:
    rows = [row for _, row in plan.merged_rows if row.path or (labels_only and not row.file)]
    labelled = sum(bool(row.label) for row in rows)
    if labels_only:
        with_label = f", {labelled:,} of them with a label" if plan.takes_labels else ""
        return f"{counted(len(rows), 'row')} will be applied{with_label}."
    files = {planned.file for planned in plan.rows if planned.file}
    cases = {name_key(row.case) for row in rows if row.case}
    with_label = f", {labelled:,} with a label" if plan.takes_labels else ""
    return f"{counted(len(files), 'file')}{with_label}. The rows name {counted(len(cases), 'case')}."


def _warnings(plan: Plan, labels_only: bool) -> list[str]:
    warnings = []
    without_file = sum(_remark(planned, labels_only) == NO_FILE for planned in plan.rows)
    if without_file:
        warnings.append(f"No file was found for {counted(without_file, 'row')}.")
    in_a_case = {planned.file for planned in plan.rows if parse_case(planned.cells["case"])}
    without_case = {planned.file for planned in plan.rows if planned.file} - in_a_case
    if without_case and not labels_only:
        warnings.append(
            f"No case is named for {counted(len(without_case), 'file')}, so each counts as another patient."
        )
    if any(needs_code(planned.row) for planned in plan.rows):
        warnings.append("Each patient's case gets a code. Only admins will see her name, on the page Cases.")
    return warnings
