"""What the labels teach, as pictures and masks for other tools."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from django.db.models import Q
from PIL import Image

from annotations.formats import geojson
from annotations.formats.items import BACKGROUND, IGNORE, Item
from annotations.shapes.models import Revision
from coverslip.accounts.models import User
from coverslip.audit.events import record
from coverslip.errors import CoverslipError
from coverslip.imaging.coordinates import Window
from coverslip.jobs.batches import Batch
from coverslip.jobs.models import Job
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.jobs.transfer import offer_download, output_folder
from coverslip.projects.models import Project
from coverslip.slides.embargoes import notes_on_hidden, slides_open_to
from coverslip.slides.models import DISPUTED, Slide
from coverslip.storage.disk_space import require_disk_space
from coverslip.storage.files import OutputNames, replacing
from coverslip.tables.writer import save_table
from coverslip.wording import counted
from training.import_export.jobs import EXPORT_TRAINING_SET
from training.methods.truth import FIRST_CLASS, Truth
from training.rounds.snapshots import current_classes, example_as_it_is

TILE_PX, TILE_RANGE, WHOLE_UP_TO_PX = 1024, (128, 4096), 4096
BACKGROUND_TILES = 100
BYTES_A_PIXEL = 4  # of an image and its mask, at most
UNKNOWN_VALUE = 255  # what most training code is told to ignore
UNASSIGNED = "unassigned"
INDEX_FILE = "images.csv"
HEADER = ["image", "mask", "objects", "split", "case", "slide", "label", "x", "y", "width", "height", "mpp"]


def start_training_set_export(
    *, project: Project, by: User | None, out: Path | None = None, tile_px: int = TILE_PX,
    background_tiles: int = BACKGROUND_TILES,
) -> Job:  # fmt: skip
    if out and out.is_dir() and any(out.iterdir()):
        raise CoverslipError(
            f"{out} is not empty, and files of an earlier export could be in the wrong split. Choose another."
        )
    if project.classes.count() >= UNKNOWN_VALUE:
        raise CoverslipError(f"A mask holds {UNKNOWN_VALUE - 1} classes at most.")
    record(by, "exported training set", project)
    arguments = {"out": out and str(out.absolute()), "tile_px": tile_px, "background_tiles": background_tiles}
    return submit(EXPORT_TRAINING_SET, project=project, title="Export a training set", arguments=arguments, by=by)


def run_export_training_set(run: Run, arguments: dict[str, Any]) -> dict[str, Any]:
    project, options = run.job.project, run.job.arguments
    labelled = Q(pk__in=Revision.objects.live().values("slide")) | ~Q(label__in=["", DISPUTED])
    if not (slides := list(slides_open_to(run.job.created_by, project).filter(labelled).select_related("case"))):
        raise CoverslipError("No slide has shapes or a label yet.")
    classes = current_classes(project)
    folder, batch, names, rows = output_folder(run.job), Batch(run, len(slides)), OutputNames(), []
    batch.notes += notes_on_hidden(run.job.created_by, project)
    colours = dict(project.classes.values_list("name", "colour"))
    tiles, written = Counter[str](), 0
    for slide in slides:
        with batch.item(slide.name, slide.pk):
            truth, stem = Truth(*example_as_it_is(slide, classes)), names.stem_for(slide.name)
            whole = max(slide.width, slide.height) <= WHOLE_UP_TO_PX
            grid = Window(0, 0, slide.width, slide.height)
            windows = [grid] if whole else _tiles(truth, grid, options["tile_px"], options["background_tiles"])
            if not options["out"]:  # the download is a second copy of all
                require_disk_space(written + 2 * BYTES_A_PIXEL * sum(each.width * each.height for each in windows))
            tiles["none" if not windows else "whole" if whole else "cut"] += 1
            index = shapely.STRtree([mark.geometry for mark in truth.example.marks])
            for done, window in enumerate(windows):
                batch.report(done / len(windows))
                name = stem if whole else f"{stem}_x{window.x:.0f}_y{window.y:.0f}"
                objects = _objects(truth, index, window, colours)
                rows.append(_write(folder, name, slide, window, truth, objects))
                written += sum((folder / file).stat().st_size for file in rows[-1][:3])
    if tiles["cut"]:
        most = options["background_tiles"]
        batch.notes.append(
            f"{counted(tiles['cut'], 'slide')} cut into tiles: all with a shape, and up to {most} of background each."
        )
    if tiles["none"]:
        batch.notes.append(
            f"{counted(tiles['none'], 'large slide')} left out, as a label alone says nothing about any one tile."
        )
    save_table(folder / INDEX_FILE, HEADER, rows)
    legend = [[value, each.name, "yes" if each.is_target else "no"] for value, each in enumerate(classes, 1)]
    save_table(
        folder / "classes.csv",
        ["value", "class", "target"],
        [[0, BACKGROUND, "no"], *legend, [UNKNOWN_VALUE, IGNORE, ""]],
    )
    splits = dict(Counter(row[HEADER.index("split")] for row in rows))
    shares = ", ".join(f"{number:,} {split}" for split, number in splits.items())
    summary = f"Exported {counted(len(rows), 'image')} with masks: {shares or 'none'}."
    return batch.result(summary, images=splits, **offer_download(run.job, "training-set"))


def _tiles(truth: Truth, grid: Window, size: int, background: int) -> list[Window]:
    """Boxes and points leave a mask unknown, but their tiles are what a detector learns from."""
    marked = (
        window
        for mark in truth.example.marks
        if mark.name
        for cell in grid.cells(size, mark.geometry.bounds)
        if mark.geometry.intersects((window := grid.cell(*cell, size)).box)
    )
    known = truth.cells(grid, size, most_plain=background, seed=0)
    return sorted({*known, *marked}, key=lambda window: (window.y, window.x))


def _write(folder: Path, name: str, slide: Slide, window: Window, truth: Truth, objects: Iterator[Item]) -> list[Any]:
    split = slide.case.split or UNASSIGNED
    files = [f"{split}/images/{name}.png", f"{split}/masks/{name}.png", f"{split}/objects/{name}.geojson"]
    codes = truth.codes(window)
    mask = np.where(codes < 0, UNKNOWN_VALUE, (codes - FIRST_CLASS + 1).clip(min=0)).astype(np.uint8)
    for file, pixels in zip(files, (truth.example.image.reader.read(window), mask), strict=False):
        with replacing(folder / file) as scratch:
            Image.fromarray(pixels).save(scratch, compress_level=3)
    geojson.write(folder / files[2], objects, stacked=slide.planes > 1)
    label = "" if slide.label == DISPUTED else slide.label
    return [
        *files,
        split,
        slide.case.name,
        slide.name,
        label,
        int(window.x),
        int(window.y),
        window.width,
        window.height,
        slide.mpp,
    ]


def _objects(truth: Truth, index: shapely.STRtree, window: Window, colours: dict[str, str]) -> Iterator[Item]:
    for place in sorted(index.query(window.box, "intersects")):
        if (mark := truth.example.marks[place]).name and not mark.tied:
            item = Item(mark.kind, mark.name, mark.geometry, colour=colours.get(mark.name, ""), plane=mark.plane)
            yield item.shifted(-window.x, -window.y)
