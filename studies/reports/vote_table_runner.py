"""The job that reads an uploaded table of votes, and either shows what it holds or makes its report."""

from dataclasses import asdict
from typing import Any

from coverslip.errors import CoverslipError
from coverslip.jobs.files import discard_uploads, offer_download, output_folder
from coverslip.jobs.models import Job
from coverslip.jobs.runner import Run
from coverslip.reports.document import write_text
from coverslip.slides.file_notes import store_file_notes
from coverslip.stats.layout import READER
from coverslip.stats.table_contents import TableContents
from coverslip.storage.files import write_json
from studies.reports.analysis_options import AnalysisOptions
from studies.reports.jobs import VoteTableArguments
from studies.reports.vote_table_analysis import VoteTableReport, read_tables
from studies.reports.vote_table_uploads import REPORT_FILE, options_of

MAX_SHOWN = 200
FIELD_LABELS = {
    "--order": "All answers, lowest first",
    "--positive": "The positive answer",
    "--threshold": "Lowest positive score",
    "--truth": "Truth",
    "--roles": "Readers and columns",
}
"""What the page calls the options that messages name."""


def run_analyse_vote_table(run: Run, arguments: VoteTableArguments) -> dict[str, Any]:
    options = options_of(run.job)
    try:
        loader = read_tables(options)
        shown = {"contents": _shown_part(loader.contents), "notes": list(map(_use_field_labels, loader.notes))}
        if arguments.get("confirm"):
            run.keep_arguments(arguments)
            return {"summary": "The table has been read, and waits for you to confirm what it holds.", **shown}
        try:
            report = VoteTableReport(loader, options)
        except CoverslipError:
            with run.fenced(exclusive=True):  # the form shows them again, with her choices
                Job.objects.filter(pk=run.job.pk).update(result=store_file_notes(run.job.project, shown, {}))
            raise
    except CoverslipError as error:
        raise CoverslipError(_use_field_labels(str(error))) from error
    return _offer_report(run, report, options)


def _offer_report(run: Run, report: VoteTableReport, options: AnalysisOptions) -> dict[str, Any]:
    report.notes = list(map(_use_field_labels, report.notes))
    folder = output_folder(run.job)
    write_text(folder / REPORT_FILE, report.document())
    write_json(folder / "results.json", report.as_json())
    report.write_figures(folder)
    download = offer_download(run.job, "report")
    run.when_done(lambda: discard_uploads(map(str, options.paths().values())))
    return {"summary": report.headline, "title": report.results.study.title, "notes": report.notes, **download}


def _shown_part(contents: TableContents) -> dict[str, Any]:
    """Of a crowd, the form shows the first readers and whoever needs a look."""
    columns = []
    for position, column in enumerate(contents.columns):
        if position < MAX_SHOWN or column.doubt or column.role != READER:
            columns.append(column)
    shown = TableContents(contents.file, columns[: 2 * MAX_SHOWN], contents.answers[: 2 * MAX_SHOWN])
    return {**asdict(shown), "more_readers": len(contents.columns) - len(shown.columns)}


def _use_field_labels(message: str) -> str:
    """Name the page's fields in place of the command's options."""
    for option, label in FIELD_LABELS.items():
        message = message.replace(f"({option})", f"(under “{label}”)")
    return message
