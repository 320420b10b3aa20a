"""The job that indexes a project's training slides. It may be interrupted at any time, and goes on where it was."""

import math
import time
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from coverslip.imaging.coordinates import Window
from coverslip.imaging.errors import UnreadableSlide
from coverslip.imaging.reader import SlideReader
from coverslip.imaging.tissue import Tissue, detect_tissue
from coverslip.jobs.interruptions import Postponed
from coverslip.jobs.runner import Run
from coverslip.slides.models import Slide
from coverslip.wording import counted, duration
from training.assist.jobs import IndexArguments
from training.assist.similar.encoder import load_encoder
from training.assist.similar.index import MAX_PLACES, IndexFile, SlideIndex
from training.assist.similar.levels import CELL_PX, scale_at
from training.assist.similar.scheduling import lacking_index
from training.assist.similar.scope import training_slides
from training.assist.similar.thinning import places_to_keep
from training.assist.view import open_picture
from training.methods.arrays import Features, Values

REGION_PX = 1024
MARGIN_PX = 2 * CELL_PX  # so that the cells at a region's edge see their surroundings
SAVE_SECONDS = 10


class Progress:
    """Reports the share of slides that are done, and the time left at this attempt's pace."""

    def __init__(self, run: Run, level: int, slides: int, waiting: Sequence[Slide]) -> None:
        self._run = run
        self._level = level
        self._slides = slides
        self._slides_done: float = slides - len(waiting)
        self._pixels_left = sum(map(self._pixels, waiting))
        self._pixels_timed = 0.0
        self._started_at = time.monotonic()

    def advance(self, slide: Slide, share: float, *, timed: bool = True) -> None:
        pixels = share * self._pixels(slide)
        self._slides_done += share
        self._pixels_left -= pixels
        self._pixels_timed += pixels if timed else 0
        message = ""
        if self._pixels_timed:
            seconds_left = (time.monotonic() - self._started_at) * self._pixels_left / self._pixels_timed
            message = f"About {duration(seconds_left)} left."
        self._run.report(min(1, self._slides_done / self._slides), message)

    def _pixels(self, slide: Slide) -> float:
        return slide.width * slide.height / scale_at(slide, self._level) ** 2


def run_index(run: Run, arguments: IndexArguments) -> dict[str, Any]:
    """Slides that arrive meanwhile are indexed too."""
    level = arguments["level"]
    load_encoder()
    tried: set[int] = set()
    unreadable = 0
    while True:
        run.job.project.refresh_from_db()
        slides = list(training_slides(run.job.project))
        waiting = [slide for slide in lacking_index(slides, level) if slide.pk not in tried]
        if not waiting:
            break
        progress = Progress(run, level, len(slides), waiting)
        for slide in waiting:
            run.postpone_for_urgent_jobs()
            tried.add(slide.pk)
            try:
                _index_slide(run, slide, level, progress)
            except UnreadableSlide:
                unreadable += _exists(slide)
    summary = f"{counted(len(slides) - unreadable, 'slide')} can be searched for similar places."
    if unreadable:
        summary += f" {counted(unreadable, 'slide')} could not be read."
    return {"summary": summary, "unreadable": unreadable}


def _index_slide(run: Run, slide: Slide, level: int, progress: Progress) -> None:
    reader = open_picture(slide)
    tissue = detect_tissue(reader)
    grid = Window.covering(slide.width, slide.height, scale_at(slide, level))
    squares = [grid.cell(column, row, REGION_PX) for column, row in grid.cells(REGION_PX)]
    regions = [square for square in squares if tissue.touches(square)]
    file = IndexFile(slide, level)
    index = file.load()
    progress.advance(slide, index.regions_done / len(regions) if regions else 1, timed=not regions)
    saved_at = time.monotonic()
    for region in regions[index.regions_done :]:
        # Regions with little tissue leave some of their share to those that follow.
        share = (MAX_PLACES - len(index.centres)) // (len(regions) - index.regions_done)
        centres, vectors = _describe_tissue(reader, tissue, region, max(1, share))
        index = index.with_region(centres, vectors)
        progress.advance(slide, 1 / len(regions))
        try:
            run.postpone_for_urgent_jobs()
        except Postponed:
            _save(run, slide, file, index, complete=False)
            raise
        if time.monotonic() - saved_at > SAVE_SECONDS:
            _save(run, slide, file, index, complete=False)
            saved_at = time.monotonic()
    _save(run, slide, file, index, complete=True)


def _describe_tissue(reader: SlideReader, tissue: Tissue, region: Window, count: int) -> tuple[Values, Features]:
    """The centres and vectors of at most `count` of the region's cells that have tissue."""
    left, top, width, height = tissue.part_of(region)
    columns = max(1, math.ceil(width / CELL_PX - 0.5))
    rows = max(1, math.ceil(height / CELL_PX - 0.5))
    part = region.part(left, top, columns * CELL_PX, rows * CELL_PX)
    framed = part.part(-MARGIN_PX, -MARGIN_PX, part.width + 2 * MARGIN_PX, part.height + 2 * MARGIN_PX)
    margin = MARGIN_PX // CELL_PX
    encoder = load_encoder()
    cells = encoder.describe(reader.read(framed)[None])[0]
    vectors = encoder.shortened(cells[margin:-margin, margin:-margin])

    cell_rows, cell_columns = np.indices((rows, columns))
    centres = (np.stack([cell_columns, cell_rows], axis=-1) + 0.5) * CELL_PX * part.scale + (part.x, part.y)
    centres = np.minimum(centres, (reader.width - 1, reader.height - 1))
    mask = tissue.within(part).astype(np.float32)
    if not mask.size:
        mask = np.zeros((1, 1), np.float32)
    has_tissue = cv2.resize(mask, (columns, rows), interpolation=cv2.INTER_AREA) > 0
    kept = places_to_keep(vectors, has_tissue, count)
    return centres[kept], vectors[kept]


def _save(run: Run, slide: Slide, file: IndexFile, index: SlideIndex, *, complete: bool) -> None:
    """Under the project's lock, so that nothing is written into the folder of a slide that has been erased."""
    with run.fenced(exclusive=True):
        if not _exists(slide):
            raise UnreadableSlide("The slide has been erased.")
        file.save(index, complete=complete)


def _exists(slide: Slide) -> bool:
    return Slide.objects.filter(pk=slide.pk).exists()
