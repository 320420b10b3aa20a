"""A model run over a whole slide, one region at a time. Memory does not grow with the slide, and it can resume."""

import heapq
import math
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import filelock
import numpy as np
from numpy.typing import NDArray

from coverslip.imaging.coordinates import Window
from coverslip.imaging.tissue import Tissue
from coverslip.storage.checksums import CACHE_FOLDER, CHECKSUMS_FILE, damaged_files, record_checksums
from coverslip.storage.files import copy_folder
from coverslip.storage.seals import write_sealed_json
from training.methods.calls.evidence import FIELD_PX, Coverage
from training.methods.data import SlideImage, overall_score
from training.methods.inference.joining import Joiner
from training.methods.inference.maps import store_map
from training.methods.inference.model import Model
from training.methods.inference.regions import Cell, RegionResult, read_region, region_path
from training.methods.inference.summary import Summary
from training.methods.inference.tracing import faint_spots, split_at_seams, trace_findings
from training.methods.interface import Found, Output

MAX_VERTICES = 100_000  # as for shapes, so that any finding can be accepted
SPOTS_AT_LEAST = 5  # a slide with fewer findings of targets also lists its most suspicious spots
STALLED_SECONDS = 60


@contextmanager
def _folder_lock(folder: Path) -> Iterator[None]:
    path = folder / CACHE_FOLDER / "storing.lock"
    try:
        lock = filelock.FileLock(path).acquire(timeout=STALLED_SECONDS)
    except filelock.Timeout:  # its holder has stalled and lost its job, so it will write nothing more
        path.unlink(missing_ok=True)
        lock = filelock.FileLock(path).acquire()
    with lock:
        yield


class Scan:
    """One model on one slide. `cells` are the regions to predict; each one's result is stored in `folder`."""

    def __init__(self, model: Model, slide: SlideImage, folder: Path, max_vertices: int = MAX_VERTICES) -> None:
        self.model = model
        self._max_vertices = max_vertices
        self.slide = slide.seen_through(model.model_input)
        self.folder = folder
        self.objection = model.objection(slide)
        self._finder = model.finder
        self.grid = slide.grid(1.0 if self.objection else self._finder.map_scale(self.slide))
        self._region_px = self._finder.region_px or max(self.grid.width, self.grid.height)
        self._tissue_only = bool(self._finder.region_px and self._finder.skips_glass)
        self._thread_lock = threading.Lock()
        self.cells = [] if self.objection else self._cells_to_predict()
        if not self.cells and not self.objection:
            self.objection = "No tissue was found on it."

    @cached_property
    def _tissue(self) -> Tissue:
        return self.slide.tissue()

    def _cells_to_predict(self) -> list[Cell]:
        cells = list(self.grid.cells(self._region_px))
        if self._tissue_only:
            return [cell for cell in cells if self._tissue.touches(self.window(cell))]
        return cells

    def window(self, cell: Cell) -> Window:
        return self.grid.cell(*cell, self._region_px)

    def distance(self, cell: Cell, x: float, y: float) -> float:
        """From the region's centre to a point, in level-0 pixels."""
        x0, y0, x1, y1 = self.window(cell).bounds
        return math.hypot((x0 + x1) / 2 - x, (y0 + y1) / 2 - y)

    def take_over(self, earlier: Path) -> None:
        """Start from a finished scan whose first part was the very same, so that only the classifying is done again."""
        waiting = [cell for cell in self.cells if not region_path(self.folder, cell).exists()]
        if len(self.model.predictors) == 1 or not waiting:
            return
        if not all(region_path(earlier, cell).exists() for cell in self.cells):
            return
        with suppress(OSError):  # it has just been pruned; then the regions are predicted as usual
            if damaged_files(earlier):
                return
            copy_folder(earlier, self.folder, without=["regions", CACHE_FOLDER])
            for cell in waiting:
                if result := read_region(earlier, cell):
                    self._store(cell, replace(result, whole=self._classify(result.whole)), None)

    def region(self, cell: Cell) -> list[Found]:
        """Predict one region, unless that has been done, and return the objects that lie wholly inside it."""
        return self._result(cell).whole

    def regions(self, cells: Iterable[Cell]) -> Iterator[tuple[Cell, list[Found]]]:
        """`region` of each cell, in order, with the next ones already under way if the predictor allows."""
        threads = min(predictor.threads for predictor in self.model.predictors)
        if threads == 1 or len(self.cells) == 1:
            for cell in cells:
                yield cell, self.region(cell)
            return
        running = deque[tuple[Cell, Future[list[Found]]]]()
        with ThreadPoolExecutor(threads) as pool:
            for cell in cells:
                running.append((cell, pool.submit(copy_context().run, self.region, cell)))
                if len(running) == threads:
                    oldest, future = running.popleft()
                    yield oldest, future.result()
            for cell, future in running:
                yield cell, future.result()

    def finish(self) -> tuple[Summary, list[Found]]:
        """After all regions: the summary, and the remaining objects (joined across regions, or faint)."""
        summary = Summary(objection=self.objection)
        coverage = Coverage((self.model.field_px or FIELD_PX) * self.grid.scale)
        joiner = Joiner(self.grid.scale, self._max_vertices)
        faint: list[Found] = []
        for cell in self.cells:
            result = self._result(cell)
            coverage.add(summary.add(self._objects(result.whole), self.model.targets))
            summary.add_scores(result)
            joiner.add(result.cut, self.window(cell))
            faint = heapq.nlargest(SPOTS_AT_LEAST, faint + result.faint, key=lambda found: found.score)
        joined = self._classify(joiner.finish())
        coverage.add(summary.add(self._objects(joined + faint), self.model.targets))
        if self.cells:
            self._set_score(summary, coverage)
        sought_count = sum(count for name, count in summary.counts.items() if self.model.seeks(name))
        faint_shown = max(0, SPOTS_AT_LEAST - sought_count)
        return summary, joined + faint[:faint_shown]

    def _objects(self, findings: Sequence[Found]) -> list[Found]:
        return [found for found in findings if found.name not in self.model.map_only]

    def _set_score(self, summary: Summary, coverage: Coverage) -> None:
        summary.evidence = replace(summary.evidence, area=coverage.area / self.grid.scale**2)
        if summary.class_scores:
            summary.score = overall_score(summary.class_scores)
            summary.evidence = replace(summary.evidence, confidence=summary.score)
        elif self.model.field_px:
            summary.score = coverage.share_of_densest_field
        else:
            searched_area = self._tissue.area_level0 if self._tissue_only else self.slide.width * self.slide.height
            summary.score = min(1.0, coverage.area / searched_area)

    def _result(self, cell: Cell) -> RegionResult:
        """A region whose file is missing or damaged is predicted now."""
        if stored := read_region(self.folder, cell):
            return stored
        window = self.window(cell)
        output = self._predict(window)
        return self._store(cell, self._collect_findings(output, window), output.map)

    def _store(self, cell: Cell, result: RegionResult, probabilities: NDArray[np.float32] | None) -> RegionResult:
        """Returns what is stored in the end, which is another worker's result if that came first."""
        path = region_path(self.folder, cell)
        record = result.to_json()
        # Regions share the tiles of coarser levels, and one worker may calibrate on a slide that another predicts.
        # Its own threads queue first: they need not poll, and must never take each other for stalled.
        with self._thread_lock, _folder_lock(self.folder):
            if stored := read_region(self.folder, cell):
                return stored
            finished = (self.folder / CHECKSUMS_FILE).exists()  # then its map is complete, and has its hashes
            if probabilities is not None and not finished:
                sampled = [index for index, name in enumerate(self.model.maps) if name in self.model.map_only]
                store_map(self.folder, self.grid, self.window(cell), probabilities, sampled)
            write_sealed_json(path, record)
            if finished:
                record_checksums(self.folder, path.relative_to(self.folder).as_posix())
        return RegionResult.from_json(record)  # with the same types as when it is read from the file

    def _predict(self, window: Window) -> Output:
        """The glass around a region's tissue is not predicted either."""
        if not self._tissue_only:
            return self._finder.predict(self.slide, window)
        left, top, width, height = self._tissue.part_of(window)
        output = self._finder.predict(self.slide, window.part(left, top, width, height))
        if output.map is None:
            return output
        glass = ((0, 0), (top, window.height - top - height), (left, window.width - left - width))
        return replace(output, map=np.pad(output.map, glass))

    def _collect_findings(self, output: Output, window: Window) -> RegionResult:
        if output.map is not None and not output.findings:
            whole, cut, faint = self._trace_map(output.map, window)
        else:
            whole = [found for found in output.findings if not found.faint]
            faint = [found for found in output.findings if found.faint and self.model.seeks(found.name)]
            cut = []
        scores = {name: float(score) for name, score in output.scores.items()}
        has_map = output.map is not None
        return RegionResult(self._classify(whole), cut, faint, scores, output.uncertainty, has_map)

    def _trace_map(
        self, probabilities: NDArray[np.float32], window: Window
    ) -> tuple[list[Found], list[Found], list[Found]]:
        """The whole findings, those that the region's edge cuts, and faint spots. Only targets have faint spots."""
        slide_box = self.slide.grid().box
        names = self.model.map_names
        traced = trace_findings(probabilities, names, window, slide_box)
        whole, cut = split_at_seams(traced, window, self.grid, self._max_vertices)
        planes = [index for index, name in enumerate(names) if name not in self.model.map_only]
        if not (self.model.targets and planes) or len(self._objects(whole + cut)) >= SPOTS_AT_LEAST:
            return whole, cut, []
        sought = [names[index] for index in planes]
        return whole, cut, list(faint_spots(probabilities[planes], sought, window, slide_box, SPOTS_AT_LEAST))

    def _classify(self, objects: Sequence[Found]) -> list[Found]:
        if objects:
            for predictor in self.model.predictors[1:]:
                objects = predictor.classify(self.slide, objects)
        return list(objects)
