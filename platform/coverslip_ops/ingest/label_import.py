"""A table's labels, cases and splits for slides that are there already. It goes in whole or not at all."""

from collections import defaultdict
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from coverslip.accounts.models import User
from coverslip.audit.events import record
from coverslip.errors import CoverslipError
from coverslip.jobs.models import Job
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.projects.models import Project
from coverslip.slides.embargoes import slides_open_to
from coverslip.slides.manifest import Row, name_key, read_rows
from coverslip.slides.models import Slide
from coverslip.slides.pixel_size import SharedNotes, choose_pixel_size
from coverslip.wording import counted, listed
from coverslip_ops.catalog.corrections import apply_row
from coverslip_ops.ingest.jobs import IMPORT_LABELS
from training.methods.data import NEGATIVE
from training.predictions.scheduling import request_predictions


def start_label_import(*, project: Project, path: Path, by: User | None) -> Job:
    rows = read_rows(path, project.answers, by_case=True)
    if all(replace(row, file="", case=row.case if row.file else "") == Row() for row in rows.values()):
        raise CoverslipError(f"{path.name} says nothing about its slides. Name the column with the answers 'label'.")
    arguments = {"name": path.name, "rows": [[line, asdict(row)] for line, row in rows.items()]}
    return submit(IMPORT_LABELS, project=project, title="Import labels", arguments=arguments, by=by)


def run_import_labels(run: Run, arguments: dict[str, Any]) -> dict[str, Any]:
    project, by, name = run.job.project, run.job.created_by, arguments["name"]
    index, unmatched, done = _Index(project, by), [], dict[Slide, Row]()
    pixel_size_notes = SharedNotes()
    with run.fenced(exclusive=True):
        for line, cells in arguments["rows"]:
            row = Row(**cells)
            try:
                if not (slides := index.slides_of(row)):
                    unmatched.append(row.file or row.case)
                for slide in slides:
                    if row.label and (before := done.get(slide, row).label) not in ("", row.label):
                        raise CoverslipError(f"{slide.name} is both {before} and {row.label}")
                    pixel_size = choose_pixel_size(manifest=row.mpp, stored=slide.mpp, in_file=None, fallback=None)
                    pixel_size_notes.add(slide.name, pixel_size.note)
                    apply_row(slide, row, by)
                    done[slide] = replace(row, label=row.label or done.get(slide, row).label)
            except CoverslipError as error:
                raise CoverslipError(f"{name}, line {line}: {str(error).rstrip('.')}. Nothing was changed.") from error
        if not done:
            raise CoverslipError(f"{name} names none of the project's slides or cases, but {listed(unmatched)}.")
        record(by, "imported labels", project, slides=len(done))
        request_predictions(project, parent=run.job)
    labelled = {slide.pk: row.label for slide, row in done.items() if row.label}
    notes = [f"No slide fits {counted(len(unmatched), 'row')}: {listed(unmatched, 20)}."] if unmatched else []
    notes += pixel_size_notes.sentences()
    if others := [each.name for each in project.slides.all() if labelled.get(each.pk, each.label) != each.label]:
        notes.append(f"People have labelled {listed(others, 20)} otherwise; the table counts as one more opinion.")
    summary = f"Applied the table to {counted(len(done), 'slide')}, {len(labelled):,} of them with a label."
    return {"summary": summary, "notes": notes, "slides": len(done), "labelled": len(labelled), "unmatched": unmatched}


class _Index:
    def __init__(self, project: Project, by: User | None) -> None:
        self._names, self._stems, self._cases = (defaultdict[str, list[Slide]](list) for _ in range(3))
        slides = slides_open_to(by, project)
        self._partly_hidden = set(project.slides.exclude(pk__in=slides).values_list("case", flat=True))
        for slide in slides.select_related("case"):
            self._names[name_key(slide.name)].append(slide)
            self._stems[name_key(Path(slide.name).stem)].append(slide)
            self._cases[slide.case.key].append(slide)

    def slides_of(self, row: Row) -> list[Slide]:
        if row.file:
            found = self._names[name_key(row.file)] or self._stems[name_key(row.file)]
            if len(found) > 1:
                raise CoverslipError(f"{row.file} fits several slides ({listed(each.name for each in found)})")
            return found
        found = self._cases[name_key(row.case)]
        if found and row.label and found[0].case_id in self._partly_hidden:
            raise CoverslipError(f"you are judging a slide of case {row.case} blind, so another admin has to label it")
        if len(found) > 1 and row.label not in ("", NEGATIVE):
            raise CoverslipError(
                f"case {row.case} has {len(found)} slides, and not each need be {row.label}. "
                "Say which in a column 'file'"
            )
        return found
