"""Annotation files into a project: all of them or none, and a second time adds nothing."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from django.db import transaction
from django.utils import timezone
from shapely import Polygon

from annotations.formats import file_reader
from annotations.import_export.class_mapping import Incoming, interpret, meanings_in, parse_pairs, reviewed_all_over
from annotations.import_export.duplicates import new_among
from annotations.import_export.jobs import IMPORT_ANNOTATIONS
from annotations.import_export.models import AnnotationImport, ImportState
from annotations.import_export.slide_matching import NoSuchSlide, SlideFinder, annotation_files, frame_of, notes_on
from annotations.import_export.staging import Overtaken, StagedImport, discard_staged
from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.jobs.batches import Batch
from coverslip.jobs.models import ACTIVE, Job
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Postponed, Run, Stopped
from coverslip.jobs.transfer import discard_uploads
from coverslip.projects.access import lock
from coverslip.projects.models import Project
from coverslip.slides.models import Slide
from coverslip.slides.uploads import KEPT_FOR
from coverslip.storage.files import printable
from coverslip.wording import counted, listed

# Of one file: each slide that it is about, with its shapes and the ground that it ignores.
Checked = list[tuple[Slide, list[Incoming], list[Polygon]]]


@transaction.atomic
def start_annotation_import(
    *, project: Project, paths: list[str], by: User | None, slide: str = "", mapping: str = "", **options: bool
) -> Job:
    """`options` are those of `confirm_import`."""
    batch = new_import(project=project, paths=paths, by=by, slide=slide)
    return confirm_import(batch=batch, by=by, meanings=parse_pairs(mapping), **options)


def new_import(*, project: Project, paths: list[str], by: User | None, slide: str = "") -> AnnotationImport:
    try:
        SlideFinder(project, slide)
    except CoverslipError as error:
        raise CoverslipError(f"The slide was not found: {error}.") from error
    title = printable(listed((Path(path).name for path in paths), 2))[:300]
    return project.annotation_imports.create(title=title, paths=paths, slide_name=slide, created_by=by)


@transaction.atomic
def confirm_import(
    *, batch: AnnotationImport, by: User | None, meanings: Mapping[str, str], complete: bool = False,
    skip_outside: bool = False, skip_bad: bool = False,
) -> Job:  # fmt: skip
    """Files that its preview has shown to be bad are left out."""
    require_idle(batch, ImportState.PENDING)
    options = {"complete": complete, "skip_outside": skip_outside, "skip_bad": skip_bad}
    arguments = {"import": batch.pk, "meanings": meanings_in(batch.project, meanings), **options}
    batch.job = submit(
        IMPORT_ANNOTATIONS, project=batch.project, title="Import annotations", arguments=arguments, by=by
    )
    batch.save(update_fields=["job"])
    return batch.job


def require_idle(batch: AnnotationImport, state: ImportState) -> None:
    """Call in a transaction, which this makes exclusive."""
    lock(batch.project)
    batch.refresh_from_db()
    if batch.busy:
        raise CoverslipError("This import is being worked on. Wait until that has ended.")
    if batch.state != state:
        raise CoverslipError(f"This import is {batch.get_state_display().lower()}.")


def import_of(run: Run) -> AnnotationImport:
    if not (batch := AnnotationImport.objects.filter(pk=run.job.arguments["import"], job=run.job).first()):
        raise CoverslipError("This import has been discarded or started again since.")
    return batch


def discard_imports(batches: Iterable[AnnotationImport]) -> None:
    for batch in batches:
        with transaction.atomic():
            require_idle(batch, ImportState.PENDING)
            AnnotationImport.objects.filter(pk=batch.pk).update(job=None, paths=[], preview=None)
        discard_staged(batch)
        discard_uploads(batch.paths)
        batch.delete()


def run_import_annotations(run: Run, arguments: dict[str, Any]) -> dict[str, Any]:
    batch = import_of(run)
    if batch.state != ImportState.PENDING:  # its worker died just after saving
        return {"summary": f"Added {counted(batch.shapes, 'shape')}.", "shapes": batch.shapes, "import": batch.pk}
    unsaved = batch.project.annotation_imports.filter(state=ImportState.PENDING).exclude(job__state__in=ACTIVE)
    discard_imports(unsaved.filter(created_at__lt=timezone.now() - KEPT_FOR))
    discard_staged(batch, run)
    try:
        result = _import(batch, run)
    except Overtaken:
        raise Postponed from None
    except (Exception, Stopped, KeyboardInterrupt):
        discard_staged(batch, run)
        raise
    if batch.state == ImportState.SAVED:
        discard_uploads(batch.paths)
    else:
        discard_staged(batch, run)
    return result


def _import(batch: AnnotationImport, run: Run) -> dict[str, Any]:
    options = run.job.arguments
    seen_to_be_bad = {each["file"] for each in (batch.preview or {}).get("failed", ())}
    files = [file for file in annotation_files(map(Path, batch.paths)) if printable(file.name) not in seen_to_be_bad]
    stage, finder = StagedImport(batch, run, run.job.created_by), SlideFinder(batch.project, batch.slide_name)
    progress, strangers, repeated, good = Batch(run, len(files)), 0, 0, 0
    progress.notes += [f"{name}: left out, as the preview said." for name in sorted(seen_to_be_bad)]

    ignored_on: dict[Slide, list[Polygon]] = {}

    def is_refused() -> bool:
        return len(progress.failed) > strangers and not options["skip_bad"]

    def add(slide: Slide, incoming: list[Incoming], files_done: int) -> int:
        """Returns how many had been there before."""
        new = new_among(incoming, slide, batch)
        for done in stage.add(slide, new):
            run.report((files_done + 0.5 + done / 2) / len(files))
        return len(incoming) - len(new)

    for index, file in enumerate(files):
        checked: Checked = []
        with progress.item(file.name):
            try:
                checked = _checked(file, finder, options, progress.notes)
            except NoSuchSlide:
                strangers += 1
                raise
            if len(checked) == 1:
                progress.slide_id = checked[0][0].pk
        good += bool(checked)
        for slide, incoming, ignored in () if is_refused() else checked:  # the rest is checked to name all causes
            repeated += add(slide, incoming, index)
            if options["complete"]:
                ignored_on.setdefault(slide, []).extend(ignored)

    if is_refused():
        bad = counted(len(progress.failed) - strangers, "file")
        way_out = " To import the others as they are, skip bad files (--skip-bad)." if good else ""
        return progress.result(f"Nothing was imported, because of {bad}.{way_out}", shapes=0)
    if not good:
        return progress.result("Nothing was imported: no file holds annotations of a slide in the project.", shapes=0)
    left_out = seen_to_be_bad | {each["file"] for each in progress.failed}
    incomplete = {slide for name in left_out for slide in finder.named_by(Path(name))}
    for slide, ignored in ignored_on.items():  # only now, as several files may be about one slide
        if slide in incomplete:
            progress.notes.append(f"{slide.name} is not marked as reviewed all over, as one of its files is left out.")
        else:
            repeated += add(slide, reviewed_all_over(slide, ignored), len(files) - 1)
    stage.publish()
    added = f"Added {counted(batch.shapes, 'shape')} to {counted(len(stage.added), 'slide')}."
    summary = added if batch.shapes else "Nothing was added."
    if repeated:
        summary += f" {counted(repeated, 'shape')} had been there before."
    return progress.result(summary, shapes=batch.shapes, repeated=repeated, **{"import": batch.pk})


def _checked(file: Path, finder: SlideFinder, options: dict[str, Any], notes: list[str]) -> Checked:
    checked, meanings = [], options["meanings"]
    for slide, sheet in finder.sheets_in(file, meanings, notes):
        try:
            sheet.items = file_reader.place(sheet, frame_of(slide), skip_outside=options["skip_outside"])
            incoming, ignored = interpret(sheet.items, slide, meanings, sheet.report, of_mask=file_reader.is_mask(file))
            checked.append((slide, incoming, ignored))
        except CoverslipError as error:
            raise CoverslipError(f"{sheet.image}: {error}" if sheet.image else str(error)) from error
        notes += notes_on(file, sheet)
    return checked
