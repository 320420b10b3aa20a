"""How long very many synthetic shapes take to import, how long others wait meanwhile, and how fast limits refuse.

python -m benchmarks.annotation_import [SHAPES ...] [--format geojson|asap|coco] [--limits]
"""

import argparse
import json
import resource
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyvips
import shapely

from annotations.formats import coco, file_writer
from annotations.formats.items import Item, Report, Sheet
from benchmarks.harness import coverslip, environment_for, report

PROJECT, SIDE_PX, VERTICES = "cells", 8000, 16
MEMORY_CAP = 2 * 10**9


def write_shapes(path: Path, file_format: str, count: int) -> None:
    random, angles = np.random.default_rng(0), np.linspace(0, 2 * np.pi, VERTICES, endpoint=False)
    rays = random.uniform(6, 12, (count, VERTICES, 1)) * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    rings = (rays + random.uniform(20, SIDE_PX - 20, (count, 1, 2))).round(2)
    items = [Item("outline", "tinea", each) for each in np.atleast_1d(shapely.polygons(rings))]
    if file_format == "coco":
        coco.write(path, [Sheet(items, "slide.png", (SIDE_PX, SIDE_PX))])
    else:
        file_writer.write(path, file_format, items, (0, 0), Report())


def write_slide(path: Path) -> None:
    (pyvips.Image.black(SIDE_PX, SIDE_PX, bands=3) + 200).cast("uchar").pngsave(str(path), compression=1)


@contextmanager
def waits_of_a_writer(home: Path) -> Iterator[list[float]]:
    """Takes the database's write lock five times a second, as somebody who draws very fast would."""
    waits: list[float] = []
    done = threading.Event()

    def draw() -> None:
        with closing(sqlite3.connect(home / "coverslip.sqlite3", timeout=600, isolation_level=None)) as database:
            while not done.wait(0.2):
                started = time.perf_counter()
                database.executescript("BEGIN IMMEDIATE; COMMIT")
                waits.append(time.perf_counter() - started)

    thread = threading.Thread(target=draw)
    thread.start()
    try:
        yield waits
    finally:
        done.set()
        thread.join()


def processor_seconds() -> float:
    """Of the commands so far. Unlike the clock, it hardly depends on what else the machine is doing."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(home: Path, *arguments: object) -> dict[str, Any]:
    before = processor_seconds()
    with waits_of_a_writer(home) as waits:
        done = coverslip(home, *arguments)
    figures = {"seconds": done.seconds, "peak_mb": done.peak_mb, "longest_wait_seconds": round(max(waits), 2)}
    figures["processor_seconds"] = round(processor_seconds() - before, 1)
    return figures | {key: done.result[key] for key in ("shapes", "removed", "import") if key in done.result}


def oversized(folder: Path) -> Iterator[tuple[str, Path]]:
    """One at a time. What is too much always comes last, after nearly as much as a file may hold."""

    def made(suffix: str, *parts: Iterable[str]) -> Path:
        with (path := folder / f"slide{suffix}").open("w") as file:
            for part in parts:
                file.writelines(part)
        return path

    def repeated(text: str, times: int) -> Iterator[str]:
        return (text * min(1000, times - start) for start in range(0, times, 1000))

    with (folder / "slide.json").open("wb") as file:
        file.truncate(501 * 10**6)
    yield "501 MB", folder / "slide.json"
    ring = "[1000.25, 1000.25], "
    start, end = '{"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [[', "[1, 1]]]}}"
    small = f"{start}{ring * 20}{end},"
    yield "1,000,001 shapes, GeoJSON", made(".json", "[", repeated(small, 10**6), small[:-1], "]")
    yield (
        "100,001 vertices, GeoJSON",
        made(".json", "[", repeated(small, 999_999), start, repeated(ring, 10**5), end, "]"),
    )
    yield "24 million vertices, GeoJSON", made(".json", start, repeated(ring, 24 * 10**6), end)
    head = (
        '{"images": [{"id": 1, "file_name": "slide.png"}], "categories": [{"id": 1, "name": "tinea"}], "annotations": ['
    )
    start, end, pair = '{"image_id": 1, "category_id": 1, "segmentation": [[', "1, 1]]}", "1000.25, 1000.25, "
    small = f"{start}{pair * 22}{end},"
    yield "1,000,001 shapes, COCO", made(".json", head, repeated(small, 10**6), small[:-1], "]}")
    yield (
        "100,001 vertices, COCO",
        made(".json", head, repeated(small, 999_999), start, repeated(pair, 10**5), end, "]}"),
    )
    head, tail = "<ASAP_Annotations><Annotations>", "</Annotations></ASAP_Annotations>"
    start, end = '<Annotation Type="Polygon"><Coordinates>', "</Coordinates></Annotation>"
    vertex = '<Coordinate Order="0" X="1000.25" Y="1000.25"/>'
    small = start + vertex * 8 + end
    yield "1,000,001 shapes, XML", made(".xml", head, repeated(small, 10**6 + 1), tail)
    yield (
        "100,001 vertices, XML",
        made(".xml", head, repeated(small, 999_999), start, repeated(vertex, 100_001), end, tail),
    )


def refusal(home: Path, path: Path) -> dict[str, Any]:
    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))

    command = [str(Path(sys.executable).with_name("coverslip")), "import-annotations", PROJECT, str(path), "--json"]
    started, before = time.perf_counter(), processor_seconds()
    done = subprocess.run(command, capture_output=True, env=environment_for(home), preexec_fn=cap, check=False)
    seconds, [failure] = round(time.perf_counter() - started, 1), json.loads(done.stdout)["failed"]
    times = {"seconds": seconds, "processor_seconds": round(processor_seconds() - before, 1)}
    return {"file_mb": path.stat().st_size // 10**6, **times, "cause": failure["cause"]}


def main() -> None:
    """Each time is the whole command, from its start, on SQLite."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", type=int)
    parser.add_argument("--format", choices=file_writer.SUFFIXES, default="geojson")
    parser.add_argument("--limits", action="store_true")
    options, figures = parser.parse_args(), dict[str, Any]()
    for count in (options.shapes or ([] if options.limits else [100_000, 1_000_000])) + [0] * options.limits:
        with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1) as writer:
            folder, home = Path(scratch), Path(scratch) / "home"
            writer.submit(write_slide, folder / "slide.png").result()  # a child's peak starts at its parent's
            coverslip(home, "create-project", PROJECT, "--template", "nail-histology")
            coverslip(home, "import-slides", PROJECT, folder / "slide.png")
            if not count:
                figures["refusals"] = {name: refusal(home, path) for name, path in oversized(folder)}
                continue
            path = folder / f"slide{file_writer.SUFFIXES[options.format]}"
            writer.submit(write_shapes, path, options.format, count).result()
            first, again = (timed(home, "import-annotations", PROJECT, path) for _ in range(2))
            undone = timed(home, "undo-import", PROJECT, first["import"])
            figures[str(count)] = {
                "file_mb": path.stat().st_size // 10**6,
                "first": first,
                "again": again,
                "undo": undone,
            }
    report(format=options.format, vertices=VERTICES, **figures)


if __name__ == "__main__":
    main()
