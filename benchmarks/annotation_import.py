"""How long very many synthetic shapes take to import, how long others wait meanwhile, and how fast limits refuse.

python -m benchmarks.annotation_import [SHAPES ...] [--format geojson|asap|coco] [--limits]
"""

import argparse
import json
import sqlite3
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyvips
import shapely

from annotations.formats import coco, file_writer
from annotations.formats.records import AnnotationItem, AnnotationSet, ShapeReport
from benchmarks.harness import coverslip, coverslip_with_capped_memory, processor_seconds, report

PROJECT = "cells"
SIDE_PX = 8000
VERTICES = 16
USUAL_COUNTS = [100_000, 1_000_000]


def write_shapes(path: Path, file_format: str, count: int) -> None:
    rng = np.random.default_rng(0)
    angles = np.linspace(0, 2 * np.pi, VERTICES, endpoint=False)
    directions = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    radii = rng.uniform(6, 12, (count, VERTICES, 1))
    centres = rng.uniform(20, SIDE_PX - 20, (count, 1, 2))
    rings = (radii * directions + centres).round(2)
    items = [AnnotationItem("outline", "tinea", polygon) for polygon in np.atleast_1d(shapely.polygons(rings))]
    if file_format == "coco":
        coco.write(path, [AnnotationSet(items, "slide.png", (SIDE_PX, SIDE_PX))])
    else:
        file_writer.write(path, file_format, items, (0, 0), ShapeReport())


def write_slide(path: Path) -> None:
    grey = pyvips.Image.black(SIDE_PX, SIDE_PX, bands=3) + 200
    grey.cast("uchar").pngsave(str(path), compression=1)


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


def timed(home: Path, *arguments: object) -> dict[str, Any]:
    before = processor_seconds()
    with waits_of_a_writer(home) as waits:
        run = coverslip(home, *arguments)
    counts: dict[str, Any] = {key: run.result[key] for key in ("shapes", "removed", "import") if key in run.result}
    return {
        "seconds": run.seconds,
        "peak_mb": run.peak_mb,
        "longest_wait_seconds": round(max(waits), 2),
        "processor_seconds": round(processor_seconds() - before, 1),
        **counts,
    }


def write_parts(path: Path, *parts: Iterable[str]) -> Path:
    with path.open("w") as file:
        for part in parts:
            file.writelines(part)
    return path


def repeated(text: str, times: int) -> Iterator[str]:
    """`text * times` in pieces, so that it is never in memory whole."""
    for start in range(0, times, 1000):
        yield text * min(1000, times - start)


def oversized(folder: Path) -> Iterator[tuple[str, Path]]:
    """Files over a limit, written one at a time. The excess comes last, after nearly as much as a file may hold."""
    json_path = folder / "slide.json"
    with json_path.open("wb") as file:
        file.truncate(501 * 10**6)
    yield "501 MB", json_path
    yield from oversized_geojson(json_path)
    yield from oversized_coco(json_path)
    yield from oversized_xml(folder / "slide.xml")


def oversized_geojson(path: Path) -> Iterator[tuple[str, Path]]:
    start = '{"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [['
    vertex = "[1000.25, 1000.25], "
    end = "[1, 1]]]}}"
    shape = start + vertex * 20 + end
    write_parts(path, "[", repeated(f"{shape},", 10**6), shape, "]")
    yield "1,000,001 shapes, GeoJSON", path
    write_parts(path, "[", repeated(f"{shape},", 999_999), start, repeated(vertex, 10**5), end, "]")
    yield "100,001 vertices, GeoJSON", path
    write_parts(path, start, repeated(vertex, 24 * 10**6), end)
    yield "24 million vertices, GeoJSON", path


def oversized_coco(path: Path) -> Iterator[tuple[str, Path]]:
    head = (
        '{"images": [{"id": 1, "file_name": "slide.png"}], "categories": [{"id": 1, "name": "tinea"}], "annotations": ['
    )
    start = '{"image_id": 1, "category_id": 1, "segmentation": [['
    vertex = "1000.25, 1000.25, "
    end = "1, 1]]}"
    shape = start + vertex * 22 + end
    write_parts(path, head, repeated(f"{shape},", 10**6), shape, "]}")
    yield "1,000,001 shapes, COCO", path
    write_parts(path, head, repeated(f"{shape},", 999_999), start, repeated(vertex, 10**5), end, "]}")
    yield "100,001 vertices, COCO", path


def oversized_xml(path: Path) -> Iterator[tuple[str, Path]]:
    head = "<ASAP_Annotations><Annotations>"
    start = '<Annotation Type="Polygon"><Coordinates>'
    vertex = '<Coordinate Order="0" X="1000.25" Y="1000.25"/>'
    end = "</Coordinates></Annotation>"
    tail = "</Annotations></ASAP_Annotations>"
    shape = start + vertex * 8 + end
    write_parts(path, head, repeated(shape, 10**6 + 1), tail)
    yield "1,000,001 shapes, XML", path
    write_parts(path, head, repeated(shape, 999_999), start, repeated(vertex, 100_001), end, tail)
    yield "100,001 vertices, XML", path


def refusal(home: Path, path: Path) -> dict[str, Any]:
    started = time.perf_counter()
    before = processor_seconds()
    process = coverslip_with_capped_memory(home, "import-annotations", PROJECT, path, "--json")
    seconds = time.perf_counter() - started
    [failure] = json.loads(process.stdout)["failed"]
    return {
        "file_mb": path.stat().st_size // 10**6,
        "seconds": round(seconds, 1),
        "processor_seconds": round(processor_seconds() - before, 1),
        "cause": failure["cause"],
    }


def write_in_a_child(write: Callable[..., None], *arguments: object) -> None:
    """A command's peak memory starts at its parent's, so this process must stay small."""
    with ProcessPoolExecutor(1) as pool:
        pool.submit(write, *arguments).result()


@contextmanager
def project_with_a_slide() -> Iterator[tuple[Path, Path]]:
    """A temporary folder, and the home of an installation in it."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        home = folder / "home"
        write_in_a_child(write_slide, folder / "slide.png")
        coverslip(home, "create-project", PROJECT, "--template", "nail-histology")
        coverslip(home, "import-slides", PROJECT, folder / "slide.png")
        yield folder, home


def measure_import(count: int, file_format: str) -> dict[str, Any]:
    with project_with_a_slide() as (folder, home):
        path = folder / f"slide{file_writer.SUFFIXES[file_format]}"
        write_in_a_child(write_shapes, path, file_format, count)
        first = timed(home, "import-annotations", PROJECT, path)
        again = timed(home, "import-annotations", PROJECT, path)
        undo = timed(home, "undo-import", PROJECT, first["import"])
        return {"file_mb": path.stat().st_size // 10**6, "first": first, "again": again, "undo": undo}


def measure_refusals() -> dict[str, Any]:
    with project_with_a_slide() as (folder, home):
        return {name: refusal(home, path) for name, path in oversized(folder)}


def main() -> None:
    """Each time is the whole command, from its start, on SQLite."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", type=int)
    parser.add_argument("--format", choices=file_writer.SUFFIXES, default="geojson")
    parser.add_argument("--limits", action="store_true")
    options = parser.parse_args()
    counts = options.shapes
    if not counts and not options.limits:
        counts = USUAL_COUNTS
    figures = {str(count): measure_import(count, options.format) for count in counts}
    if options.limits:
        figures["refusals"] = measure_refusals()
    report(format=options.format, vertices=VERTICES, **figures)


if __name__ == "__main__":
    main()
