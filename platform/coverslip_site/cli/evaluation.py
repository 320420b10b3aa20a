"""The command that scores a version on the test cases."""

from pathlib import Path

import click

from coverslip.errors import CoverslipError
from coverslip.projects.lifecycle import find_project
from coverslip.projects.models import Project, Split
from coverslip.wording import counted
from coverslip_site.cli.base import MODEL, Result, command, wait_for_result
from coverslip_site.cli.training import summary_with_metrics
from training.evaluation.comparison import Comparison, compare
from training.evaluation.models import VersionEvaluation
from training.evaluation.presentation import breakdown_table, left_out_table, look_sentence
from training.evaluation.results_document import results_document
from training.evaluation.showing import prepare_for
from training.evaluation.starting import SPLITS, start_evaluation
from training.model_report.export import check_report_path, write_model_report
from training.versions.cards import find_version


@command("evaluate")
@click.argument("project")
@MODEL
@click.option(
    "--split", type=click.Choice([split.value for split in SPLITS]), default=Split.TEST.value, show_default=True
)
@click.option("--against", type=click.IntRange(1, 2**31 - 1), help="Also score this version, and compare the two.")
@click.option(
    "--report",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the model report: .html, its tables as .xlsx, or a .zip of both and the figures.",
)
def evaluate(project: str, model: int | None, split: str, against: int | None, report: Path | None) -> Result:
    """Score a version on the test cases. It changes no version, gate or threshold."""
    found = find_project(project)
    if report:
        check_report_path(report)
    if against and find_version(found, against) == find_version(found, model):  # before a look is spent
        raise CoverslipError("--against names the version that is being scored. Choose another.")
    stored = _finished_evaluation(found, model, split)
    comparison = compare(stored, _finished_evaluation(found, against, split)) if against else None
    prepare_for(stored, None)
    result = results_document(stored, comparison)
    cases = counted(len({entry.case_id for entry in stored.snapshot.slides}), f"{split} case")
    result["summary"] = f"{stored.version} on {cases}. {look_sentence(stored, result['looks'])}".strip()
    lines = [summary_with_metrics(result, f"{split} case"), *_subgroup_lines(stored), *_left_out_lines(stored)]
    if comparison:
        lines += _comparison_lines(comparison)
    if report:
        write_model_report(stored=stored, path=report)
        lines.append(f"The report is in {report}.")
    return result | {"id": stored.pk, "summary": "\n".join(lines)}


def _finished_evaluation(project: Project, version: int | None, split: str) -> VersionEvaluation:
    stored = start_evaluation(project=project, by=None, version=version, split=split)
    if not stored.done:
        wait_for_result(stored.job)
        stored.refresh_from_db()
    return stored


def _subgroup_lines(stored: VersionEvaluation) -> list[str]:
    lines = []
    for breakdown in stored.breakdowns:
        table = breakdown_table(breakdown, stored)
        lines.append(f"{table.title}. {table.note}".strip())
        for name, _, *cells in table.rows:
            figures = ", ".join(f"{title} {cell}" for title, cell in zip(table.header[2:], cells, strict=True))
            lines.append(f"  {name}: {figures}")
    return lines


def _left_out_lines(stored: VersionEvaluation) -> list[str]:
    return [f"Left out: {names}. {why}" for why, *_, names in left_out_table(stored).rows]


def _comparison_lines(comparison: Comparison) -> list[str]:
    unpaired = f", without {comparison.unpaired:,} that cannot be paired" if comparison.unpaired else ""
    lines = [f"Against version {comparison.against}, on the same {counted(comparison.cases, 'case')}{unpaired}."]
    for figure in comparison.figures:
        gap = figure.difference
        interval = f"95% interval {gap.low:+.3f} to {gap.high:+.3f}, " if gap.low is not None else ""
        values = f"{figure.ours:.3f} against {figure.theirs:.3f} on {counted(gap.n, 'case')}"
        lines.append(f"  {figure.key}: {values} ({gap.estimate:+.3f}; {interval}{figure.finding})")
    return lines
