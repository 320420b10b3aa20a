"""The command that analyses a table of votes."""

from pathlib import Path
from typing import Any, get_args

import click

from coverslip.errors import CoverslipError
from coverslip.reports.document import write_text
from coverslip.stats.study import ConsensusMethod, Endpoint, Reference
from coverslip_site.cli.base import Result, command
from studies.reports.analysis_options import AnalysisOptions


def _choice(*choices: str) -> click.Choice[str]:
    return click.Choice(choices, case_sensitive=False)


@command("agreement")
@click.argument("votes", type=click.Path())
@click.option("--scale", type=_choice("nominal", "ordinal"), help="Whether answers are grades.  [default: nominal]")
@click.option("--order", default="", help="All answers, lowest first: a,b,c. Any other is then an error.")
@click.option("--truth", type=click.Path(), help="A table of case, truth.")
@click.option("--scores", type=click.Path(), help="A table of case, model, score and optionally answer.")
@click.option("--assisted", type=click.Path(), help="A table of the second arm's votes.")
@click.option("--adjudications", type=click.Path(), help="A table of the adjudicator's votes.")
@click.option(
    "--roles", multiple=True, help="NAME=ROLE,...: a column is a reader, truth, model, patient, or to ignore."
)
@click.option(
    "--meanings", multiple=True, help="TEXT=MEANING,...: missing, not classifiable, answer, or the answer meant."
)
@click.option("--report", type=click.Path(dir_okay=False, path_type=Path), help="Write the report as one HTML file.")
@click.option("--figures", type=click.Path(file_okay=False, path_type=Path), help="A folder for the figures as SVG.")
@click.option("--title", default="", help="Of the report.")
@click.option("--positive", default="", help="The answer looked for; of grades, the lowest that counts as positive.")
@click.option("--unordered", default="", help="Answers that stand outside the order: debris,artifact.")
@click.option("--not-classifiable", default="", help="Other words for 'not classifiable': unsure,nc.")
@click.option("--ratings", is_flag=True, help="Answers rate how likely a case is positive; the truth is yes or no.")
@click.option("--groups", default="", help="NAME=GROUP,... for readers who are not experts.")
@click.option("--flagged", default="", help="The readers who supplied the model's training labels.")
@click.option("--consensus", type=_choice(*get_args(ConsensusMethod)), help="[default: majority; for grades, median]")
@click.option("--reference", type=_choice(*get_args(Reference)), help="[default: the truth, if there is one]")
@click.option("--threshold", type=float, help="The lowest positive score.  [default: 0.5, for scores from 0 to 1]")
@click.option("--endpoint", type=_choice(*get_args(Endpoint)), help="[default: both]")
@click.option("--margin", type=float, help="For non-inferiority, as a share.  [default: 0.05]")
@click.option("--prevalence", type=float, help="The share of positives in practice, for PPV, NPV and saved time.")
@click.option("--balanced", is_flag=True, help="Cases were picked by their label, so PPV and NPV need --prevalence.")
def agreement(
    report: Path | None, figures: Path | None, roles: tuple[str, ...], meanings: tuple[str, ...], **options: Any
) -> Result:
    """Agreement, consensus and accuracy from a CSV or xlsx table of votes.

    VOTES has the columns case, reader and answer, or case and a column for each reader. A column patient is optional.
    """
    # SciPy would add a third of a second to the start of every command.
    from studies.reports.vote_table_analysis import build_report

    analysis = AnalysisOptions(roles=",".join(roles), meanings=",".join(meanings), **options)
    if report:
        _refuse_to_overwrite_input(report, analysis)
    built_report = build_report(analysis)
    if report:
        write_text(report, built_report.document())
    if figures:
        built_report.write_figures(figures)
    if click.get_current_context().params["as_json"]:
        return {**built_report.as_json(), "summary": built_report.headline, "notes": built_report.notes}
    return {"summary": built_report.text(), "notes": built_report.notes}


def _refuse_to_overwrite_input(report: Path, analysis: AnalysisOptions) -> None:
    for table in analysis.paths().values():
        if table.resolve() == report.resolve():
            raise CoverslipError(f"The report would replace the table {report.name}. Give it another name.")
