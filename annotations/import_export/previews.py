"""What uploaded files hold and where it would lie, before anything is saved."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from django.db import transaction

from annotations.formats import file_reader
from annotations.formats.items import UNCLASSIFIED, Item, Sheet
from annotations.formats.repair import OUTSIDE
from annotations.import_export.class_mapping import key_of
from annotations.import_export.importer import import_of, new_import
from annotations.import_export.jobs import PREVIEW_ANNOTATIONS, ImportIdArguments
from annotations.import_export.models import AnnotationImport
from annotations.import_export.slide_matching import SlideFinder, annotation_files, frame_of, notes_on
from annotations.shapes.geometry import to_geojson
from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.jobs.batches import Batch
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.projects.models import Project
from coverslip.slides.models import Slide
from coverslip.storage.files import printable, write_json
from coverslip.wording import counted

# A browser draws about so many without lagging.
SHAPES_SHOWN, VERTICES_SHOWN = 20_000, 1_000_000


@transaction.atomic
def start_preview(*, project: Project, paths: list[str], by: User | None, slide: str = "") -> AnnotationImport:
    """`paths` are uploads, in one folder."""
    batch = new_import(project=project, paths=paths, by=by, slide=slide)
    arguments = ImportIdArguments({"import": batch.pk})
    batch.job = submit(PREVIEW_ANNOTATIONS, project=project, title="Preview annotations", arguments=arguments, by=by)
    batch.save(update_fields=["job"])
    return batch


def shown_path(batch: AnnotationImport, index: int) -> Path:
    """Among the uploads, so that it goes when they go."""
    return Path(batch.paths[0]).parent / ".preview" / f"{index}.json"


def has_preview(batch: AnnotationImport) -> bool:
    """Not if no file could be read, nor once its uploads have been cleared away as abandoned."""
    return bool(batch.preview) and shown_path(batch, 0).exists()


def run_preview_annotations(run: Run, arguments: ImportIdArguments) -> dict[str, Any]:
    batch = import_of(run)
    files, finder = annotation_files(map(Path, batch.paths)), SlideFinder(batch.project, batch.slide_name)
    progress, names = Batch(run, len(files)), _Names()
    views: list[dict[str, Any]] = []
    for file in files:
        with progress.item(file.name):
            sheets = finder.sheets_in(file, {}, progress.notes)
            if not sheets:
                raise CoverslipError("it is the slide itself")
            for slide, sheet, items in [(slide, sheet, _placed(slide, sheet)) for slide, sheet in sheets]:
                shown = _sample(items)
                write_json(shown_path(batch, len(views)), [_shown(item) for item in shown])
                names.add(items, of_mask=file_reader.is_mask(file))
                progress.notes += notes_on(file, sheet)
                figures = {"shapes": len(items), "shown": len(shown), "outside": sheet.report.counts[OUTSIDE]}
                views.append({"index": len(views), "file": printable(file.name), "slide_id": slide.pk, **figures})
    batch.preview = {"views": views, "names": names.rows(), "failed": progress.failed, "notes": progress.notes}
    with run.fenced():
        batch.save(update_fields=["preview"])
    return progress.result(f"Read {counted(sum(view['shapes'] for view in views), 'shape')}.", **{"import": batch.pk})


def _placed(slide: Slide, sheet: Sheet) -> list[Item]:
    return file_reader.place(sheet, frame_of(slide), skip_outside=True)


def _sample(items: list[Item]) -> list[Item]:
    vertices = shapely.get_num_coordinates([item.geometry for item in items]).sum()
    return items[:: int(np.ceil(max(1, len(items) / SHAPES_SHOWN, vertices / VERTICES_SHOWN)))]


def _shown(item: Item) -> dict[str, Any]:
    return {"key": key_of(item.name), "kind": item.kind, "geometry": to_geojson(item.geometry)}


class _Names:
    """The files' class names, the most used first. Spellings that differ only in letter case are one."""

    def __init__(self) -> None:
        self._rows: dict[str, dict[str, Any]] = {}
        self._kinds: dict[str, Counter[str]] = defaultdict(Counter)

    def add(self, items: list[Item], *, of_mask: bool) -> None:
        if of_mask:  # it has no outlines, being all the rest
            self._rows.setdefault("0", {"name": "0", "colour": "", "mask_value": True})
        for (name, colour, kind), count in Counter((item.name, item.colour, item.kind) for item in items).items():
            self._rows.setdefault(key_of(name), {"name": name or UNCLASSIFIED, "colour": colour, "mask_value": of_mask})
            self._kinds[key_of(name)][kind] += count

    def rows(self) -> list[dict[str, Any]]:
        rows = [{"key": key, **row, "kinds": dict(self._kinds[key])} for key, row in self._rows.items()]
        return sorted(rows, key=lambda row: (bool(row["kinds"]), -sum(row["kinds"].values())))
