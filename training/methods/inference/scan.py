"""A model run over a whole slide, one region at a time. Memory does not grow with the slide, and it can resume."""

import heapq
import math
import threading
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import shapely
from numpy.typing import NDArray

from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import simplified
from coverslip.imaging.tissue import Tissue
from coverslip.storage.checksums import CACHE, CHECKSUMS_FILE, damaged_files, record_checksums
from coverslip.storage.files import copy_folder
from coverslip.storage.seals import read_sealed_json, write_sealed_json
from training.methods.calls.evidence import FIELD_PX, Coverage, Evidence
from training.methods.data import SlideImage, overall_score
from training.methods.inference.maps import store_map
from training.methods.inference.tracing import MIN_FINDING_PX, faint_spots, join, objects_in
from training.methods.interface import Found, Output, Predictor

Cell = tuple[int, int]
SPOTS_AT_LEAST = 5
STALLED_SECONDS = 60


@dataclass(frozen=True)
class Model:
    """The loaded parts of a version, with its targets and the slides that it can judge.

    `maps` names the maps, where there is not one for each target. `namer` is the part that classifies objects.
    With a `field_px`, a slide is scored by its densest field of that many working pixels, and otherwise as a whole.
    """

    predictors: Sequence[Predictor]
    targets: Sequence[str]
    mpp: float | None = None
    stains: Sequence[str] = ()
    maps: Sequence[str] = ()
    namer: Predictor | None = None
    finds: bool = True
    field_px: int | None = None

    def name(self, slide: SlideImage, objects: Sequence[Found]) -> Sequence[Found]:
        return self.namer.classify(slide, objects) if self.namer and objects else objects

    def objection(self, slide: SlideImage) -> str:
        unable = "This version classifies objects that are marked, but finds none: it had no outlines to learn from."
        return self.mismatch(slide) or ("" if self.finds else unable)

    def mismatch(self, slide: SlideImage) -> str:
        if self.mpp and not slide.mpp:
            return "Its pixel size is unknown, and the model needs one."
        if slide.stain and self.stains and slide.stain.casefold() not in map(str.casefold, self.stains):
            return f"It is stained with {slide.stain}; the model has only seen {', '.join(self.stains)}."
        return next(filter(None, (each.objection(slide) for each in self.predictors)), "")


@dataclass
class Summary:
    """`score` is the share of a field or of all tissue that targets cover, unless the model gives class scores itself.

    `counts` has every class that was found. `flaws` are of all the tissue if `inspected`, or else of a sample.
    """

    score: float | None = None
    class_scores: dict[str, float] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    evidence: Evidence = field(default_factory=Evidence)
    uncertainty: float | None = None
    objection: str = ""
    has_map: bool = False
    flaws: list[str] = field(default_factory=list)
    inspected: bool = False

    @property
    def count(self) -> int:
        """The findings of targets."""
        return self.evidence.count

    def add(self, objects: Sequence[Found], targets: Sequence[str]) -> list[Found]:
        """Returns the findings of targets among them."""
        self.counts.update(found.name for found in objects if not found.faint)
        of_targets = [found for found in objects if found.name in targets]
        counted = [found for found in of_targets if not found.faint]
        confidence = max([self.evidence.confidence, *(found.score for found in of_targets)])
        self.evidence = replace(self.evidence, confidence=confidence, count=self.count + len(counted))
        return counted


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    path = folder / CACHE / "storing.lock"
    try:
        turn = filelock.FileLock(path).acquire(timeout=STALLED_SECONDS)
    except filelock.Timeout:  # its holder has stalled and lost its job, so it will write nothing more
        path.unlink(missing_ok=True)
        turn = filelock.FileLock(path).acquire()
    with turn:
        yield


class Scan:
    def __init__(self, model: Model, slide: SlideImage, folder: Path) -> None:
        self.model, self.slide, self.folder = model, slide, folder
        self.objection = model.objection(slide)
        scale = 1.0 if self.objection else model.predictors[0].scale(slide)
        self.grid = slide.grid(scale)
        self.cells: list[Cell] = [] if self.objection else [(0, 0)]
        self._tissue_area = float(slide.width * slide.height)
        self._storing = threading.Lock()
        self._size = model.predictors[0].region_px or max(self.grid.width, self.grid.height)
        self._skips_glass = model.predictors[0].skips_glass
        if not self._skips_glass and not self.objection:
            self.cells = list(self.grid.cells(self._size))
        elif model.predictors[0].region_px and not self.objection:
            self._tissue_area = self._tissue.area_level0
            self.cells = [cell for cell in self.grid.cells(self._size) if self._tissue.touches(self.window(cell))]
            self.objection = "" if self.cells else "No tissue was found on it."

    @cached_property
    def _tissue(self) -> Tissue:
        return self.slide.tissue()

    def window(self, cell: Cell) -> Window:
        return self.grid.cell(*cell, self._size)

    def distance(self, cell: Cell, x: float, y: float) -> float:
        x0, y0, x1, y1 = self.window(cell).bounds
        return math.hypot((x0 + x1) / 2 - x, (y0 + y1) / 2 - y)

    def take_over(self, earlier: Path) -> None:
        """Start from a finished scan whose first part was the very same, so that only the naming is done again."""
        sources = {cell: earlier / self._path(cell).relative_to(self.folder) for cell in self.cells}
        waiting = [cell for cell in self.cells if not self._path(cell).exists()]
        if len(self.model.predictors) > 1 and waiting and all(path.exists() for path in sources.values()):
            with suppress(OSError):  # it has just been pruned; then the regions are predicted as usual
                if damaged_files(earlier):
                    return
                copy_folder(earlier, self.folder, without=["regions", CACHE])
                for cell in waiting:
                    if (stored := read_sealed_json(sources[cell])) is None:
                        continue
                    self._store(cell, stored | {"whole": _encode(self._classified(_decode(stored["whole"])))}, None)

    def region(self, cell: Cell) -> list[Found]:
        """Predict one region, unless that has been done, and return the objects that lie wholly inside it."""
        return _decode(self._stored(cell)["whole"])

    def _stored(self, cell: Cell) -> dict[str, Any]:
        """A region whose file is missing or damaged is predicted now."""
        return read_sealed_json(self._path(cell)) or self._store(cell, *self._predict(self.window(cell)))

    def regions(self, cells: Iterable[Cell]) -> Iterator[tuple[Cell, list[Found]]]:
        """`region` of each cell, in order, with the next ones already under way if the predictor allows."""
        threads = min(each.threads for each in self.model.predictors)
        if threads == 1 or len(self.cells) == 1:
            yield from ((cell, self.region(cell)) for cell in cells)
            return
        begun = deque[tuple[Cell, Future[list[Found]]]]()
        with ThreadPoolExecutor(threads) as pool:
            for cell in cells:
                begun.append((cell, pool.submit(copy_context().run, self.region, cell)))
                if len(begun) == threads:
                    yield begun[0][0], begun.popleft()[1].result()
            yield from ((cell, future.result()) for cell, future in begun)

    def finish(self) -> tuple[Summary, list[Found]]:
        """After all regions: the summary, and the remaining objects (joined across regions, or faint)."""
        summary = Summary(objection=self.objection)
        coverage = Coverage((self.model.field_px or FIELD_PX) * self.grid.scale)
        cut: list[Found] = []
        faint: list[Found] = []
        for cell in self.cells:
            stored = self._stored(cell)
            coverage.add(summary.add(_decode(stored["whole"]), self.model.targets))
            summary.has_map |= stored["has_map"]
            cut += _decode(stored["cut"])
            faint = heapq.nlargest(SPOTS_AT_LEAST, faint + _decode(stored["faint"]), key=lambda found: found.score)
            for name, score in stored["scores"].items():
                summary.class_scores[name] = max(score, summary.class_scores.get(name, 0.0))
            if stored["uncertainty"] is not None:
                summary.uncertainty = max(stored["uncertainty"], summary.uncertainty or 0.0)
        joined = self._classified(list(join(cut, self.grid.scale)))
        coverage.add(summary.add(joined + faint, self.model.targets))
        if self.cells:
            self._score(summary, coverage)
        return summary, joined + faint[: max(0, SPOTS_AT_LEAST - summary.count)]

    def _score(self, summary: Summary, coverage: Coverage) -> None:
        summary.evidence = replace(summary.evidence, area=coverage.area / self.grid.scale**2)
        if summary.class_scores:
            summary.score = overall_score(summary.class_scores)
            summary.evidence = replace(summary.evidence, confidence=summary.score)
        elif self.model.field_px:
            summary.score = coverage.share_of_densest_field
        else:
            summary.score = min(1.0, coverage.area / self._tissue_area)

    def _path(self, cell: Cell) -> Path:
        return self.folder / "regions" / f"{cell[0]}_{cell[1]}.json"

    def _store(self, cell: Cell, region: dict[str, Any], probabilities: NDArray[np.float32] | None) -> dict[str, Any]:
        """Regions share the tiles of coarser levels, and one worker may calibrate on a slide that another predicts."""
        # Its own threads queue first: they need not poll, and must never take each other for stalled.
        with self._storing, _alone_in(self.folder):
            if stored := read_sealed_json(self._path(cell)):
                return stored
            finished = (self.folder / CHECKSUMS_FILE).exists()  # then its map is complete, and has its hashes
            if probabilities is not None and not finished:
                store_map(self.folder, self.grid, self.window(cell), probabilities)
            write_sealed_json(self._path(cell), region)
            if finished:
                record_checksums(self.folder, self._path(cell).relative_to(self.folder).as_posix())
        return region

    def _predict(self, window: Window) -> tuple[dict[str, Any], NDArray[np.float32] | None]:
        output = self._on_tissue(window)
        whole, faint = ([found for found in output.findings if found.faint == side] for side in (False, True))
        cut = []
        if output.map is not None and not output.findings:
            on_slide, names = self.slide.grid().box, self.model.maps or self.model.targets
            seam = window.box.boundary.difference(self.grid.box.boundary.buffer(0.01)).buffer(0.01)
            for found in objects_in(output.map, names, window, on_slide):
                if found.geometry.intersects(seam):
                    cut.append(found)
                elif found.geometry.area >= MIN_FINDING_PX * window.scale**2:
                    whole.append(Found(found.name, simplified(found.geometry, window.scale), found.score))
            if len(whole) + len(cut) < SPOTS_AT_LEAST:
                faint = list(faint_spots(output.map, names, window, on_slide, SPOTS_AT_LEAST))
        return {
            "whole": _encode(self._classified(whole)),
            "cut": _encode(cut),
            "faint": _encode(faint),
            "scores": {name: float(score) for name, score in output.scores.items()},
            "uncertainty": output.uncertainty,
            "has_map": output.map is not None,
        }, output.map

    def _on_tissue(self, window: Window) -> Output:
        """The glass around a region's tissue is not predicted either."""
        first = self.model.predictors[0]
        if not (first.region_px and self._skips_glass):
            return first.predict(self.slide, window)
        left, top, width, height = self._tissue.part_of(window)
        output = first.predict(self.slide, window.part(left, top, width, height))
        glass = ((0, 0), (top, window.height - top - height), (left, window.width - left - width))
        return output if output.map is None else replace(output, map=np.pad(output.map, glass))

    def _classified(self, objects: Sequence[Found]) -> list[Found]:
        for predictor in self.model.predictors[1:]:
            objects = predictor.classify(self.slide, objects) if objects else objects
        return list(objects)


def _encode(objects: Sequence[Found]) -> list[list[Any]]:
    return [[found.name, found.geometry.wkb_hex, float(found.score), found.faint, found.sureness] for found in objects]


def _decode(rows: list[list[Any]]) -> list[Found]:
    return [Found(name, shapely.from_wkb(wkb), *rest) for name, wkb, *rest in rows]
