"""Previews of imports: what the uploaded files hold and where it would lie, before anything is saved."""

import math
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import shapely
from django.db import transaction

from annotations.formats import file_reader
from annotations.formats.records import UNCLASSIFIED, AnnotationItem, AnnotationSet
from annotations.formats.repair import OUTSIDE
from annotations.import_export.class_mapping import class_key
from annotations.import_export.file_search import find_files
from annotations.import_export.importer import create_import, fetch_import
from annotations.import_export.jobs import PREVIEW_ANNOTATIONS, ImportIdArguments
from annotations.import_export.models import AnnotationImport
from annotations.import_export.slide_matching import SlideFinder, report_notes, slide_frame
from annotations.shapes.geometry import to_geojson
from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.jobs.batches import Batch
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.projects.models import Project
from coverslip.slides.models import Slide
from coverslip.storage.files import storable_text, write_json
from coverslip.wording import counted

# A browser draws about so many without lagging.
SHAPES_SHOWN = 20_000
VERTICES_SHOWN = 1_000_000


@transaction.atomic
def start_preview(*, project: Project, paths: list[str], by: User | None, slide: str = "") -> AnnotationImport:
    """`paths` are uploads, in one folder."""
    batch = create_import(project=project, paths=paths, by=by, slide=slide)
    arguments = ImportIdArguments({"import": batch.pk})
    batch.job = submit(PREVIEW_ANNOTATIONS, project=project, title="Preview annotations", arguments=arguments, by=by)
    batch.save(update_fields=["job"])
    return batch


def preview_file(batch: AnnotationImport, index: int) -> Path:
    """The file with the shapes of one view. It lies among the uploads, so that it is deleted with them."""
    return Path(batch.paths[0]).parent / ".preview" / f"{index}.json"


def has_preview(batch: AnnotationImport) -> bool:
    """False if no file could be read, and once the uploads have been cleared away as abandoned."""
    return bool(batch.preview and batch.paths) and preview_file(batch, 0).exists()


def run_preview_annotations(run: Run, arguments: ImportIdArguments) -> dict[str, Any]:
    batch = fetch_import(run, arguments)
    found = find_files(map(Path, batch.paths))
    finder = SlideFinder(batch.project, batch.slide_name)
    progress = Batch(run, len(found.files))
    progress.notes += found.notes()
    class_names = _ClassNames()
    views: list[dict[str, Any]] = []
    for file in found.files:
        with progress.item(file.name):
            for slide, annotation_set in _read_and_place(file, finder, progress.notes):
                views.append(_write_view(batch, len(views), file, slide, annotation_set))
                class_names.add(annotation_set.items, of_mask=file_reader.is_mask(file))
                progress.notes += report_notes(file, annotation_set)
    batch.preview = {"views": views, "names": class_names.rows(), "failed": progress.failed, "notes": progress.notes}
    with run.fenced():
        batch.save(update_fields=["preview"])
    shape_count = sum(view["shapes"] for view in views)
    return progress.result(f"Read {counted(shape_count, 'shape')}.") | {"import": batch.pk}


def _read_and_place(file: Path, finder: SlideFinder, notes: list[str]) -> list[tuple[Slide, AnnotationSet]]:
    matches = finder.read_file(file, {}, notes)
    if not matches:
        raise CoverslipError("it is the slide itself")
    for slide, annotation_set in matches:
        annotation_set.items = file_reader.place_on_slide(annotation_set, slide_frame(slide), skip_outside=True)
    return matches


def _write_view(
    batch: AnnotationImport, index: int, file: Path, slide: Slide, annotation_set: AnnotationSet
) -> dict[str, Any]:
    """Store the shapes that the page draws for one file on one slide. Returns the view's entry in the preview."""
    sample = _sample(annotation_set.items)
    write_json(preview_file(batch, index), [_as_json(item) for item in sample])
    return {
        "index": index,
        "file": storable_text(file.name),
        "slide_id": slide.pk,
        "shapes": len(annotation_set.items),
        "shown": len(sample),
        "outside": annotation_set.report.counts[OUTSIDE],
    }


def _sample(items: list[AnnotationItem]) -> list[AnnotationItem]:
    """Every nth item, so that no more are left than a browser draws smoothly."""
    vertices = shapely.get_num_coordinates([item.geometry for item in items]).sum()
    step = math.ceil(max(1, len(items) / SHAPES_SHOWN, vertices / VERTICES_SHOWN))
    return items[::step]


def _as_json(item: AnnotationItem) -> dict[str, Any]:
    key = "" if item.is_measurement else class_key(item.flagged_name)
    return {"key": key, "kind": item.kind, "geometry": to_geojson(item.geometry)}


class _ClassNames:
    """Counts the files' class names. Spellings that differ only in letter case are one."""

    def __init__(self) -> None:
        self._rows: dict[str, dict[str, Any]] = {}
        self._kinds: dict[str, Counter[str]] = defaultdict(Counter)

    def add(self, items: list[AnnotationItem], *, of_mask: bool) -> None:
        if of_mask:  # the value 0 has no outlines, being all the rest
            self._rows.setdefault("0", {"name": "0", "colour": "", "mask_value": True})
        annotations = [item for item in items if not item.is_measurement]
        counts = Counter((item.flagged_name, item.flag, item.colour, item.kind) for item in annotations)
        for (name, flag, colour, kind), count in counts.items():
            key = class_key(name)
            row = {"name": name or UNCLASSIFIED, "colour": colour, "mask_value": of_mask, "flag": flag}
            self._rows.setdefault(key, row)
            self._kinds[key][kind] += count

    def rows(self) -> list[dict[str, Any]]:
        """A mask's value 0 comes first, and then the most used names."""
        rows = [{"key": key, **row, "kinds": dict(self._kinds[key])} for key, row in self._rows.items()]
        return sorted(rows, key=lambda row: (bool(row["kinds"]), -sum(row["kinds"].values())))
