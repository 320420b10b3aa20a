"""The method `cells` on a synthetic slide with 500,000 cells and on one with a tenth, and the viewer on the larger.

python -m benchmarks.many_cells [--cells N] [--home HOME] [--pictures DIR]    (needs chromium)
"""

import argparse
import json
import multiprocessing
import resource
import sqlite3
import tempfile
import time
from concurrent.futures import Future, ProcessPoolExecutor, wait
from contextlib import closing
from os import environ
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser

from benchmarks.browsing import chromium
from benchmarks.harness import coverslip, environment_for, report
from benchmarks.many_cells_slide import write_mosaic, write_training_fields
from benchmarks.served import Site, serving
from benchmarks.viewer import RECORD_FRAMES, frames_since, opened, pan, until
from coverslip_site.demo.cells import CLASSES, MPP
from coverslip_site.startup import set_up_django

PROJECT = "cells"
# Level-0 pixels to a pixel of the screen, for dots and for outlines. The whole slide, in specks, comes before them.
CLOSER_SCALES = (1, 0.25)
VIEW_PX = 700
PROBE_SECONDS = 0.25


def teach(home: Path, folder: Path) -> None:
    write_training_fields(folder)
    coverslip(home, "create-project", PROJECT, "--template", "cells", "--classes", ",".join(CLASSES))
    coverslip(home, "import-slides", PROJECT, folder, "--manifest", folder / "manifest.csv")
    coverslip(home, "import-annotations", PROJECT, folder / "shapes")
    coverslip(home, "train", PROJECT, "--preset", "quick")
    with new_worker() as worker:  # it predicts the fields, so that they are not measured with a mosaic
        worker.submit(work, home).result()


def new_worker() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def work(home: Path) -> dict[str, Any]:
    """Run the waiting jobs as a worker does, and describe the newest slide's prediction. Call in a new process."""
    environ.update(environment_for(home))
    set_up_django()
    from coverslip.jobs.claiming import claim
    from coverslip.jobs.models import Job
    from coverslip.jobs.runner import Run
    from training.predictions.models import Prediction

    started = time.perf_counter()
    while job := claim(Job.objects.all()):
        Run(job).execute()
    usage = resource.getrusage(resource.RUSAGE_SELF)
    prediction = Prediction.objects.finished().latest("slide_id")
    return {
        "slide": prediction.slide_id,
        "side_px": prediction.slide.width,
        "found": sum(prediction.counts.values()),
        "seconds": round(time.perf_counter() - started, 1),
        "processor_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_mb": round(usage.ru_maxrss / 1024),
    }


def longest_wait_to_write(home: Path, running: Future[Any]) -> float:
    """The most seconds for which somebody who saves would have waited for the database meanwhile."""
    longest = 0.0
    with closing(sqlite3.connect(home / "coverslip.sqlite3", timeout=600, isolation_level=None)) as database:
        while wait([running], PROBE_SECONDS).not_done:
            started = time.perf_counter()
            database.execute("BEGIN IMMEDIATE")
            longest = max(longest, time.perf_counter() - started)
            database.execute("ROLLBACK")
    return round(longest, 2)


def predict(home: Path, path: Path, cells: int) -> dict[str, Any]:
    drawn = write_mosaic(path, cells)
    coverslip(home, "import-slides", PROJECT, path, "--mpp", MPP)
    with new_worker() as worker:
        running = worker.submit(work, home)
        longest_wait = longest_wait_to_write(home, running)
        return {"cells": drawn, **running.result(), "longest_wait_to_write_s": longest_wait}


def explore(browser: Browser, site: Site, slide: dict[str, Any], pictures: Path | None) -> dict[str, Any]:
    """Each scale's frames begin with the jump to it, and end when all of the last view is painted."""
    page = opened(browser, site, slide_id=slide["slide"])
    until(page, "window.arrivals?.first_picture_ms")
    page.evaluate(RECORD_FRAMES)
    deadline = time.monotonic() + 120
    while not page.evaluate("arrivals.all_findings_ms"):
        assert time.monotonic() < deadline, "No findings were drawn."
        pan(page)
    frames = {"while loading": frames_since(page)}
    middle = slide["side_px"] / 2
    for scale in (round(slide["side_px"] / VIEW_PX, 1), *CLOSER_SCALES):
        page.evaluate("(place) => { location.hash = place }", f"#x={middle}&y={middle}&scale={scale}")
        pan(page)
        page.wait_for_timeout(1500)  # for the outlines
        until(page, "!document.querySelector('#map [aria-busy=true]')")
        frames[f"scale {scale}"] = frames_since(page)
        if pictures:
            page.screenshot(path=pictures / f"scale-{scale}.png")
            frames_since(page)
    return {"opening": page.evaluate("arrivals"), "panning": frames}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=500_000)
    parser.add_argument("--home", type=Path, help="a folder to keep; with an earlier run's, only the viewer is timed")
    parser.add_argument("--pictures", type=Path, help="a folder for a screenshot at each scale")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        home = options.home or folder / "home"
        record = home / "many-cells.json"
        if not record.exists():
            teach(home, folder / "fields")
            sizes = (options.cells // 10, options.cells)
            record.write_text(json.dumps([predict(home, folder / f"{cells}-cells.tif", cells) for cells in sizes]))
        small, large = json.loads(record.read_text())
        with chromium() as browser, serving(home) as site:
            time.sleep(5)  # the workers are still starting
            viewing = explore(browser, site, large, options.pictures)
    report(small=small, large=large, memory_ratio=round(large["peak_mb"] / small["peak_mb"], 3), **viewing)


if __name__ == "__main__":
    main()
