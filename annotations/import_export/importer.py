"""Importing annotation files into a project. It saves all of them or none, and a second time adds nothing."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from django.db import transaction
from django.utils import timezone
from shapely import Polygon

from annotations.formats import file_reader
from annotations.formats.records import REJECTED, AnnotationSet
from annotations.import_export.class_mapping import build_class_map, parse_mapping
from annotations.import_export.duplicates import sort_shapes
from annotations.import_export.file_search import find_files, may_hold_annotations
from annotations.import_export.jobs import IMPORT_ANNOTATIONS, AnnotationImportArguments, ImportIdArguments
from annotations.import_export.models import AnnotationImport, ImportState
from annotations.import_export.returning_shapes import Change, find_changes
from annotations.import_export.shape_building import IncomingShape, to_shapes, whole_slide_region
from annotations.import_export.slide_matching import (
    NoSuchSlide,
    SlideFinder,
    report_notes,
    slide_frame,
)
from annotations.import_export.staging import ConcurrentImport, StagedImport, discard_staged
from annotations.import_export.unread_files import slides_concerned
from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.jobs.batches import Batch
from coverslip.jobs.files import discard_uploads
from coverslip.jobs.interruptions import Postponed, Stopped
from coverslip.jobs.models import ACTIVE_STATES, Job
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.projects.access import lock_project
from coverslip.projects.models import Project
from coverslip.slides.models import Slide
from coverslip.slides.uploads import KEPT_FOR
from coverslip.storage.files import storable_text
from coverslip.wording import counted, listed


@transaction.atomic
def start_annotation_import(
    *, project: Project, paths: list[str], by: User | None, slide: str = "", mapping: str = "", **options: bool
) -> Job:
    """Import without a preview. `options` are those of `confirm_import`."""
    batch = create_import(project=project, paths=paths, by=by, slide=slide)
    return confirm_import(batch=batch, by=by, mapping=parse_mapping(mapping), **options)


def create_import(*, project: Project, paths: list[str], by: User | None, slide: str = "") -> AnnotationImport:
    try:
        SlideFinder(project, slide)
    except CoverslipError as error:
        raise CoverslipError(f"The slide was not found: {error}.") from error
    file_names = [Path(path).name for path in paths]
    title = storable_text(listed(file_names, 2))[:300]
    return project.annotation_imports.create(title=title, paths=paths, slide_name=slide, created_by=by)


@transaction.atomic
def confirm_import(
    *,
    batch: AnnotationImport,
    by: User | None,
    mapping: Mapping[str, str],
    complete: bool = False,
    skip_outside: bool = False,
    skip_bad: bool = False,
) -> Job:
    """Queue the job that saves a pending import. Files that its preview has shown to be bad are left out."""
    if batch.is_outlining:
        raise CoverslipError("This import has no files. Confirm it as an outlining.")
    require_idle(batch, ImportState.PENDING)
    arguments: AnnotationImportArguments = {
        "import": batch.pk,
        "meanings": build_class_map(batch.project, mapping),
        "complete": complete,
        "skip_outside": skip_outside,
        "skip_bad": skip_bad,
    }
    batch.job = submit(
        IMPORT_ANNOTATIONS, project=batch.project, title="Import annotations", arguments=arguments, by=by
    )
    batch.save(update_fields=["job"])
    return batch.job


def require_idle(batch: AnnotationImport, state: ImportState) -> None:
    """Lock the project, and refuse an import that has an active job or is in another state. Call in a transaction."""
    lock_project(batch.project)
    batch.refresh_from_db()
    if batch.busy:
        raise CoverslipError("This import is being worked on. Wait until that has ended.")
    if batch.state != state:
        raise CoverslipError(f"This import is {batch.get_state_display().lower()}.")


def fetch_import(run: Run, arguments: ImportIdArguments) -> AnnotationImport:
    """The import that the job works on, if the job is still its latest."""
    batch = AnnotationImport.objects.filter(pk=arguments["import"], job=run.job).first()
    if not batch:
        raise CoverslipError("This import has been discarded or started again since.")
    return batch


def discard_import(batch: AnnotationImport) -> None:
    """Delete an import that has not been saved, with its files."""
    with transaction.atomic():
        require_idle(batch, ImportState.PENDING)
        AnnotationImport.objects.filter(pk=batch.pk).update(job=None, paths=[], preview=None)
    discard_staged(batch)
    discard_uploads(batch.paths)
    batch.delete()


def _discard_abandoned_imports(project: Project) -> None:
    idle = project.annotation_imports.filter(state=ImportState.PENDING).exclude(job__state__in=ACTIVE_STATES)
    for batch in idle.filter(created_at__lt=timezone.now() - KEPT_FOR):
        discard_import(batch)


def run_import_annotations(run: Run, arguments: AnnotationImportArguments) -> dict[str, Any]:
    batch = fetch_import(run, arguments)
    if batch.state != ImportState.PENDING:  # its worker died just after saving
        return {"summary": f"Added {counted(batch.shapes, 'shape')}.", "shapes": batch.shapes, "import": batch.pk}
    _discard_abandoned_imports(batch.project)
    discard_staged(batch, run)
    try:
        result = _Importer(batch, run, arguments).import_files()
    except ConcurrentImport:
        raise Postponed from None
    except (Exception, Stopped, KeyboardInterrupt):
        discard_staged(batch, run)
        raise
    if batch.state == ImportState.SAVED:
        discard_uploads(batch.paths)
    else:
        discard_staged(batch, run)
    return result


@dataclass(frozen=True)
class _SlideContent:
    """What one file has for one slide."""

    slide: Slide
    shapes: list[IncomingShape]
    changes: list[Change]
    ignored: list[Polygon]


class _Importer:
    """One attempt to read an import's files, stage their shapes and publish them."""

    def __init__(self, batch: AnnotationImport, run: Run, arguments: AnnotationImportArguments) -> None:
        self._batch = batch
        self._run = run
        self._arguments = arguments
        self._bad_in_preview = {failure["file"] for failure in (batch.preview or {}).get("failed", ())}
        self._found = find_files(map(Path, batch.paths))
        self._files = [file for file in self._found.files if storable_text(file.name) not in self._bad_in_preview]
        self._unread = [*self._found.unread(), *sorted(set(self._found.files) - set(self._files))]
        self._staged = StagedImport(batch, run, run.job.created_by)
        self._finder = SlideFinder(batch.project, batch.slide_name)
        self._progress = Batch(run, len(self._files))
        self._ignored_areas: dict[Slide, list[Polygon]] = {}
        self._slides_themselves: list[str] = []
        self._good_files = 0
        self._files_without_slide = 0
        self._repeated_shapes = 0
        self._conflicts = 0
        self._other_classes = Counter[int | None]()

    @property
    def _bad_files(self) -> int:
        return len(self._progress.failed) - self._files_without_slide

    @property
    def _is_refused(self) -> bool:
        return self._bad_files > 0 and not self._arguments["skip_bad"]

    def import_files(self) -> dict[str, Any]:
        """Returns the job's result."""
        self._progress.notes += self._found.notes()
        for name in sorted(self._bad_in_preview):
            self._progress.notes.append(f"{name}: left out, as the preview said.")
        for index, file in enumerate(self._files):
            self._import_file(file, index)
        if self._slides_themselves:
            self._progress.notes.append(f"Not used, being the slides themselves: {', '.join(self._slides_themselves)}.")
        if self._is_refused:
            summary = f"Nothing was imported, because of {counted(self._bad_files, 'file')}."
            if self._good_files:
                summary += " To import the others as they are, skip bad files (--skip-bad)."
            return self._progress.result(summary, shapes=0)
        if not self._good_files:
            summary = "Nothing was imported: no file holds annotations of a slide in the project."
            return self._progress.result(summary, shapes=0)
        if self._arguments["complete"]:  # only now, as several files may be about one slide
            self._stage_whole_slide_regions()
        self._staged.publish()
        return self._saved_result()

    def _import_file(self, file: Path, index: int) -> None:
        contents = None
        with self._progress.item(file.name):
            contents = self._read_file(file)
        if contents is None:
            self._unread.append(file)
            return
        if contents:
            self._good_files += 1
        else:
            self._slides_themselves.append(storable_text(file.name))
        if self._is_refused:  # the remaining files are still read, so that the result names all causes
            return
        for content in contents:
            self._staged.add_changes(content.slide, content.changes)
            self._stage(content.slide, content.shapes, index)
            if self._arguments["complete"]:
                self._ignored_areas.setdefault(content.slide, []).extend(content.ignored)

    def _read_file(self, file: Path) -> list[_SlideContent]:
        try:
            matches = self._finder.read_file(file, self._arguments["meanings"], self._progress.notes)
        except NoSuchSlide:
            self._files_without_slide += 1
            raise
        if matches:
            members = [file / name for name in matches[0][1].unread]
            self._unread += filter(may_hold_annotations, members)
        contents = []
        for slide, annotation_set in matches:
            contents.append(self._build_shapes(file, slide, annotation_set))
            if not annotation_set.image:  # notes on a COCO file may name other slides, so no one slide owns them
                self._progress.slide_id = slide.pk
        return contents

    def _build_shapes(self, file: Path, slide: Slide, annotation_set: AnnotationSet) -> _SlideContent:
        skip_outside = self._arguments["skip_outside"]
        class_map = self._arguments["meanings"]
        try:
            annotation_set.items = file_reader.place_on_slide(
                annotation_set, slide_frame(slide), skip_outside=skip_outside
            )
            shapes, ignored = to_shapes(
                annotation_set.items, slide, class_map, annotation_set.report, of_mask=file_reader.is_mask(file)
            )
        except CoverslipError as error:
            prefix = f"{annotation_set.image}: " if annotation_set.image else ""
            raise CoverslipError(f"{prefix}{error}") from error
        returning = find_changes(shapes, slide, self._staged.changes.get(slide, {}), annotation_set.report)
        self._conflicts += returning.conflicts
        self._progress.notes += report_notes(file, annotation_set)
        return _SlideContent(slide, returning.others, returning.changes, ignored)

    def _stage(self, slide: Slide, shapes: list[IncomingShape], files_done: int) -> None:
        found = sort_shapes(shapes, slide, self._batch)
        self._staged.add_repeats(found.imported_before)
        for share_written in self._staged.add(slide, found.new):
            share_of_file = 0.5 + share_written / 2  # reading it was the first half
            self._run.report((files_done + share_of_file) / len(self._files))
        self._repeated_shapes += len(shapes) - len(found.new) - len(found.other_classes)
        self._other_classes.update(found.other_classes)

    def _stage_whole_slide_regions(self) -> None:
        unread_names: dict[Slide, list[str]] = defaultdict(list)
        for file in self._unread:
            for slide in slides_concerned(file, self._finder, self._ignored_areas):
                unread_names[slide].append(storable_text(file.name))
        for slide, ignored in self._ignored_areas.items():
            if slide in unread_names:
                names = listed(unread_names[slide])
                note = f"{slide.name} is not marked as fully annotated, as what was not read may be about it: {names}."
                self._progress.notes.append(note)
            else:
                self._stage(slide, whole_slide_region(slide, ignored), len(self._files) - 1)

    def _saved_result(self) -> dict[str, Any]:
        batch = self._batch
        changed = sum(map(len, self._staged.changes.values()))
        summary = "" if changed else "Nothing was added."
        if batch.shapes:
            summary = f"Added {counted(batch.shapes, 'shape')} to {counted(len(self._staged.added), 'slide')}."
        if changed:
            summary = f"{summary} Changed {counted(changed, 'shape')} that had been edited elsewhere.".strip()
        if self._conflicts:
            summary += f" Left out the edits of {counted(self._conflicts, 'shape')}, as they clash with others."
        if self._repeated_shapes:
            summary += f" {counted(self._repeated_shapes, 'shape')} had been there before."
        if self._other_classes:
            summary += f" {self._describe_other_classes()}"
        counts = {"repeated": self._repeated_shapes, "of_another_class": self._other_classes.total()}
        counts |= {"changed": changed, "conflicts": self._conflicts}
        return self._progress.result(summary, shapes=batch.shapes, **counts) | {"import": batch.pk}

    def _describe_other_classes(self) -> str:
        names: dict[int | None, str] = dict(self._batch.project.classes.values_list("pk", "name"))
        classes = listed(f"{count:,} as {names.get(pk, REJECTED)}" for pk, count in self._other_classes.most_common())
        return (
            f"Left out {counted(self._other_classes.total(), 'shape')} that the slides have under another class "
            f"({classes}). To replace those, undo the import that brought them, and then import this again."
        )
