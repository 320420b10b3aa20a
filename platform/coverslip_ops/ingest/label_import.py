"""Importing a table of labels, cases and splits for slides that are there already. It applies whole or not at all."""

from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any

from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.jobs.models import Job
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.projects.models import Project
from coverslip.slides.case_details import CaseCodes, store_details
from coverslip.slides.embargoes import slides_open_to
from coverslip.slides.manifest import PATIENT_NAME, ManifestRow, name_key
from coverslip.slides.manifest_choices import Choices
from coverslip.slides.manifest_notes import plan_notes
from coverslip.slides.manifest_plan import Plan
from coverslip.slides.models import Slide
from coverslip.slides.pixel_size import SharedNotes, choose_pixel_size
from coverslip.wording import counted, listed
from coverslip_ops.catalog.corrections import apply_row
from coverslip_ops.ingest.jobs import IMPORT_LABELS, ImportLabelsArguments
from coverslip_ops.ingest.planning import plan_label_import, slide_path
from training.methods.data import NEGATIVE
from training.predictions.scheduling import request_predictions


def start_label_import(*, project: Project, path: Path, by: User | None, choices: Choices | None = None) -> Job:
    """Check the table, and queue its import."""
    plan = plan_label_import(project, path, choices or Choices(), by)
    plan.check()
    return submit_label_import(project=project, name=path.name, plan=plan, by=by)


def submit_label_import(*, project: Project, name: str, plan: Plan, by: User | None) -> Job:
    if all(_only_names_its_subject(row) for _, row in plan.merged_rows):
        raise CoverslipError(f"{name} says nothing about its slides. Name the column with the answers 'label'.")
    codes = CaseCodes(project)
    rows = [(line, asdict(codes.without_name(row))) for line, row in plan.merged_rows]
    arguments = ImportLabelsArguments(name=name, rows=rows, notes=plan_notes(plan, by_case=True))
    return submit(IMPORT_LABELS, project=project, title="Import labels", arguments=arguments, by=by)


def _only_names_its_subject(row: ManifestRow) -> bool:
    return row in (ManifestRow(file=row.file, path=row.path), ManifestRow(case=row.case))


def run_import_labels(run: Run, arguments: ImportLabelsArguments) -> dict[str, Any]:
    project = run.job.project
    by = run.job.created_by
    name = arguments["name"]
    importer = _LabelImporter(project, by)
    with run.fenced(exclusive=True):
        for line, fields in arguments["rows"]:
            try:
                importer.apply(ManifestRow(**fields))
            except CoverslipError as error:
                cause = str(error).rstrip(".")
                raise CoverslipError(f"{name}, line {line}: {cause}. Nothing was changed.") from error
        if not importer.slide_ids:
            unmatched = listed(importer.unmatched)
            instead = f", but {unmatched}" if unmatched else ""
            raise CoverslipError(f"{name} names none of the project's slides or cases{instead}.")
        record_event(by, "imported labels", project, slides=len(importer.slide_ids))
        request_predictions(project, parent=run.job)
    return importer.result(arguments.get("notes", []))


class _LabelImporter:
    """Applies the rows of a table one by one, and keeps track of what they have done."""

    def __init__(self, project: Project, by: User | None) -> None:
        self._project = project
        self._by = by
        self._index = _SlideIndex(project, by)
        self._labels_by_slide_id: dict[int, str] = {}
        self._shared_notes = SharedNotes()
        self.slide_ids: set[int] = set()
        self.unmatched: list[str] = []

    def apply(self, row: ManifestRow) -> None:
        slides = self._index.find_slides(row)
        if not slides:
            self.unmatched.append(row.file or row.private_details.get(PATIENT_NAME) or row.case)
        for slide in slides:
            self._apply_to_slide(slide, row)

    def _apply_to_slide(self, slide: Slide, row: ManifestRow) -> None:
        if row.label:
            first_label = self._labels_by_slide_id.setdefault(slide.pk, row.label)
            if first_label != row.label:
                raise CoverslipError(f"{slide.name} is both {first_label} and {row.label}")
        pixel_size = choose_pixel_size(manifest=row.mpp, stored=slide.mpp, in_file=None, fallback=None)
        self._shared_notes.add(slide.name, pixel_size.note)
        apply_row(slide, row, self._by)
        self._shared_notes.add(slide.name, store_details(slide, row))
        self.slide_ids.add(slide.pk)

    def result(self, table_notes: list[str]) -> dict[str, Any]:
        slides = len(self.slide_ids)
        labelled = len(self._labels_by_slide_id)
        return {
            "summary": f"Applied the table to {counted(slides, 'slide')}, {labelled:,} of them with a label.",
            "notes": [*self._notes(), *table_notes],
            "slides": slides,
            "labelled": labelled,
            "unmatched": self.unmatched,
        }

    def _notes(self) -> list[str]:
        notes = []
        if self.unmatched:
            notes.append(f"No slide fits {counted(len(self.unmatched), 'row')}: {listed(self.unmatched, 20)}.")
        notes += self._shared_notes.sentences()
        differing = []
        for slide in self._project.slides.all():
            table_label = self._labels_by_slide_id.get(slide.pk)
            if table_label and table_label != slide.label:
                differing.append(slide.name)
        if differing:
            names = listed(differing, 20)
            notes.append(f"People have labelled {names} otherwise; the table counts as one more opinion.")
        return notes


class _SlideIndex:
    """Finds the slides that a row means, among those that are not hidden from the user."""

    def __init__(self, project: Project, by: User | None) -> None:
        self._by_name: dict[str, list[Slide]] = defaultdict(list)
        self._by_stem: dict[str, list[Slide]] = defaultdict(list)
        self._by_path: dict[str, list[Slide]] = {}
        self._by_case: dict[str, list[Slide]] = defaultdict(list)
        slides = slides_open_to(by, project)
        hidden_slides = project.slides.exclude(pk__in=slides)
        self._partly_hidden_case_ids = set(hidden_slides.values_list("case", flat=True))
        for slide in slides.select_related("case"):
            self._by_name[name_key(slide.name)].append(slide)
            self._by_stem[name_key(Path(slide.name).stem)].append(slide)
            self._by_path[str(slide_path(slide))] = [slide]
            self._by_case[slide.case.key].append(slide)

    def find_slides(self, row: ManifestRow) -> list[Slide]:
        return self._find_by_file(row) if row.file else self._find_by_case(row)

    def _find_by_file(self, row: ManifestRow) -> list[Slide]:
        key = name_key(row.file)
        slides = self._by_path.get(row.path) or self._by_name[key] or self._by_stem[key]
        if len(slides) > 1:
            names = listed(slide.name for slide in slides)
            raise CoverslipError(f"{row.file} fits several slides ({names})")
        return slides

    def _find_by_case(self, row: ManifestRow) -> list[Slide]:
        slides = self._by_case[name_key(row.case)]
        if slides and row.label and slides[0].case_id in self._partly_hidden_case_ids:
            raise CoverslipError(f"you are judging a slide of case {row.case} blind, so another admin has to label it")
        if len(slides) > 1 and row.label not in ("", NEGATIVE):
            raise CoverslipError(
                f"case {row.case} has {len(slides)} slides, and not each need be {row.label}. "
                "Say which in a column 'file'"
            )
        return slides
