"""Exporting the labels as a training set for other tools: images, masks and objects, in a folder for each split."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from django.db.models import Q
from numpy.typing import NDArray
from PIL import Image

from annotations.formats import geojson
from annotations.formats.records import BACKGROUND, IGNORE, AnnotationItem
from annotations.shapes.models import Revision
from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.imaging.coordinates import Window
from coverslip.jobs.batches import Batch
from coverslip.jobs.files import offer_download, output_folder
from coverslip.jobs.models import Job
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.projects.models import Project
from coverslip.slides.embargoes import hidden_slide_notes, slides_open_to
from coverslip.slides.models import DISPUTED, Slide
from coverslip.slides.windows import current_windows
from coverslip.storage.disk_space import require_disk_space
from coverslip.storage.files import OutputNames, atomic_write
from coverslip.tables.writer import save_table
from coverslip.wording import counted
from training.import_export.jobs import EXPORT_TRAINING_SET, TrainingSetArguments
from training.methods.data import Dataset, Example, Mark
from training.methods.inference.card import ClassRecord
from training.methods.interface import Method
from training.methods.registry import get_method
from training.methods.truth import FIRST_CLASS, Truth, counts_as_negative
from training.rounds.snapshots import current_classes, current_example

TILE_PX = 1024
TILE_RANGE = (128, 4096)
WHOLE_UP_TO_PX = 4096  # a larger slide is cut into tiles
BACKGROUND_TILES = 100
BYTES_PER_PIXEL = 4  # of an image and its mask, at most
UNKNOWN_VALUE = 255  # what most training code is told to ignore
UNASSIGNED = "unassigned"
INDEX_FILE = "images.csv"
HEADER = ["image", "mask", "objects", "split", "case", "slide", "label", "x", "y", "width", "height", "mpp"]


def start_training_set_export(
    *,
    project: Project,
    by: User | None,
    out: Path | None = None,
    tile_px: int = TILE_PX,
    background_tiles: int = BACKGROUND_TILES,
) -> Job:
    if out and out.is_dir() and any(out.iterdir()):
        raise CoverslipError(
            f"{out} is not empty, and files of an earlier export could be in the wrong split. Choose another."
        )
    if project.classes.count() >= UNKNOWN_VALUE:
        raise CoverslipError(f"A mask holds {UNKNOWN_VALUE - 1} classes at most.")
    record_event(by, "exported training set", project)
    arguments = TrainingSetArguments(
        out=str(out.absolute()) if out else None, tile_px=tile_px, background_tiles=background_tiles
    )
    return submit(EXPORT_TRAINING_SET, project=project, title="Export a training set", arguments=arguments, by=by)


def run_export_training_set(run: Run, arguments: TrainingSetArguments) -> dict[str, Any]:
    project = run.job.project
    labelled = Q(pk__in=Revision.objects.live().values("slide")) | ~Q(label__in=["", DISPUTED])
    slides = list(slides_open_to(run.job.created_by, project).filter(labelled).select_related("case"))
    if not slides:
        raise CoverslipError("No slide has shapes or a label yet.")
    writer = _TrainingSetWriter(project, output_folder(run.job), arguments)
    batch = Batch(run, len(slides))
    batch.notes += hidden_slide_notes(run.job.created_by, project)
    for slide in slides:
        with batch.item(slide.name, slide.pk):
            writer.write_slide(slide, batch)
    batch.notes += writer.notes()
    writer.write_tables()

    images_by_split = dict(Counter(row[HEADER.index("split")] for row in writer.rows))
    shares = ", ".join(f"{count:,} {split}" for split, count in images_by_split.items())
    summary = f"Exported {counted(len(writer.rows), 'image')} with masks: {shares or 'none'}."
    return batch.result(summary, images=images_by_split, **offer_download(run.job, "training-set"))


class _TrainingSetWriter:
    """Writes the files of one slide after another, and collects the `rows` of the index."""

    def __init__(self, project: Project, folder: Path, arguments: TrainingSetArguments) -> None:
        self.rows: list[list[Any]] = []
        self._folder = folder
        self._arguments = arguments
        self._classes = current_classes(project)
        self._method = get_method(project.method)
        self._colours = dict(project.classes.values_list("name", "colour"))
        self._windows = current_windows(project)
        self._names = OutputNames("_x1000000_y1000000.geojson")
        self._bytes_written = 0
        self._tiled_slides = 0
        self._skipped_slides = 0

    def write_slide(self, slide: Slide, batch: Batch) -> None:
        example, data = current_example(slide, self._classes)
        truth = _truth_of_learnt_classes(example, data, self._method)
        stem = self._names.stem_for(slide.name)
        grid = Window(0, 0, slide.width, slide.height)
        tiled = max(slide.width, slide.height) > WHOLE_UP_TO_PX
        windows = [grid]
        if tiled:
            windows = _tiles(truth, grid, self._arguments["tile_px"], self._arguments["background_tiles"])
        self._require_disk_space(windows)
        if not windows:
            self._skipped_slides += 1
        elif tiled:
            self._tiled_slides += 1

        mark_index = shapely.STRtree([mark.geometry for mark in example.marks])
        for done, window in enumerate(windows):
            batch.report(done / len(windows))
            name = f"{stem}_x{window.x:.0f}_y{window.y:.0f}" if tiled else stem
            self._write_window(slide, truth, window, name, _objects(example, mark_index, window, self._colours))

    def notes(self) -> list[str]:
        notes = []
        if self._tiled_slides:
            slides = counted(self._tiled_slides, "slide")
            limit = self._arguments["background_tiles"]
            notes.append(f"{slides} cut into tiles: all with a shape, and up to {limit} of background each.")
        if self._skipped_slides:
            slides = counted(self._skipped_slides, "large slide")
            notes.append(f"{slides} left out, as a label alone says nothing about any one tile.")
        return notes

    def write_tables(self) -> None:
        save_table(self._folder / INDEX_FILE, HEADER, self.rows)
        save_table(self._folder / "classes.csv", *_legend(self._classes))
        if self._windows:
            rows = [[window.key, window.low, window.high, window.colour] for window in self._windows if window.shown]
            save_table(self._folder / "windows.csv", ["channel", "low", "high", "colour"], rows)

    def _require_disk_space(self, windows: list[Window]) -> None:
        if self._arguments["out"]:
            return
        pixels = sum(window.width * window.height for window in windows)
        require_disk_space(self._bytes_written + 2 * BYTES_PER_PIXEL * pixels)  # the download is a second copy of all

    def _write_window(
        self, slide: Slide, truth: Truth, window: Window, name: str, objects: Iterator[AnnotationItem]
    ) -> None:
        split = slide.case.split or UNASSIGNED
        image_file = f"{split}/images/{name}.png"
        mask_file = f"{split}/masks/{name}.png"
        objects_file = f"{split}/objects/{name}.geojson"
        mask = _mask(truth, window)
        _save_png(self._folder / image_file, truth.example.image.reader.through(self._windows).read(window))
        _save_png(self._folder / mask_file, mask)
        geojson.write(self._folder / objects_file, objects, stacked=slide.planes > 1)

        files = [image_file, mask_file, objects_file]
        label = "" if slide.label == DISPUTED else slide.label
        bounds = [int(window.x), int(window.y), window.width, window.height]
        self.rows.append([*files, split, slide.case.name, slide.name, label, *bounds, slide.mpp])
        self._bytes_written += sum((self._folder / file).stat().st_size for file in files)


def _truth_of_learnt_classes(example: Example, data: Dataset, method: Method) -> Truth:
    """Every learnt class is treated as a target is: where its extent is open or disputed, pixels are unknown."""
    if not method.learns_further_classes:
        return Truth(example, data)
    marks = example.marks
    if method.annotation_style == "paint":
        marks = [_box_as_outline(mark) for mark in marks]
    truth = Truth(replace(example, load_marks=lambda: marks), replace(data, targets=data.learnt))
    # The label speaks of the true targets. Where all classes are found alike, it makes no background.
    truth.negative = method.needs_target and counts_as_negative(example, data.targets)
    return truth


def _box_as_outline(mark: Mark) -> Mark:
    return replace(mark, kind="outline") if mark.kind == "box" else mark


def _tiles(truth: Truth, grid: Window, size: int, background_tiles: int) -> list[Window]:
    """The tiles whose mask is partly known, and those with a box or point, which a detector learns from."""
    tiles = set(truth.cells(grid, size, most_plain=background_tiles, seed=0))
    for mark in truth.example.marks:
        if not mark.name:
            continue
        for cell in grid.cells(size, mark.geometry.bounds):
            tile = grid.cell(*cell, size)
            if mark.geometry.intersects(tile.box):
                tiles.add(tile)
    return sorted(tiles, key=lambda tile: (tile.y, tile.x))


def _mask(truth: Truth, window: Window) -> NDArray[np.uint8]:
    """0 is background, and the classes count from 1."""
    codes = truth.codes(window)
    class_values = (codes - FIRST_CLASS + 1).clip(min=0)
    return np.where(codes < 0, UNKNOWN_VALUE, class_values).astype(np.uint8)


def _legend(classes: list[ClassRecord]) -> tuple[list[str], list[list[Any]]]:
    """The header and rows of a table that says what each value in a mask stands for."""
    rows = [[0, BACKGROUND, "no", "no"]]
    for value, shape_class in enumerate(classes, 1):
        is_learnt = shape_class.is_target or shape_class.is_learnt
        rows.append([value, shape_class.name, "yes" if shape_class.is_target else "no", "yes" if is_learnt else "no"])
    rows.append([UNKNOWN_VALUE, IGNORE, "", ""])
    if any(shape_class.is_target for shape_class in classes):
        return ["value", "class", "target", "learnt"], rows
    return ["value", "class"], [row[:2] for row in rows]


def _save_png(path: Path, pixels: NDArray[np.uint8]) -> None:
    with atomic_write(path) as scratch:
        Image.fromarray(pixels).save(scratch, compress_level=3)


def _objects(
    example: Example, mark_index: shapely.STRtree, window: Window, colours: dict[str, str]
) -> Iterator[AnnotationItem]:
    """The marks in a window that have an undisputed class, in the window's coordinates."""
    for position in sorted(mark_index.query(window.box, "intersects")):
        mark = example.marks[position]
        if mark.name and not mark.tied:
            item = AnnotationItem(
                mark.kind, mark.name, mark.geometry, colour=colours.get(mark.name, ""), plane=mark.plane
            )
            yield item.shifted(-window.x, -window.y)
