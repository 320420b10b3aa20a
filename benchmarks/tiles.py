"""Uncached tiles over HTTP, signed in, against a bare DeepZoomGenerator view on the same server.

python -m benchmarks.tiles SLIDES [--no-round]
"""

import argparse
import http.client
import io
import itertools
import json
import math
import random
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyvips
from PIL import Image

from benchmarks.fungi_tissue import import_data
from benchmarks.harness import coverslip, report
from benchmarks.served import Site, serving
from benchmarks.whole_slide import SIZES, mosaic

CONNECTIONS = 6  # as many as a browser opens
TILE_PX = 256
LEVELS = 3
SCREEN_COLUMNS = 6
SCREEN_ROWS = 4
SCREENS = 61
TURNS = 4
CROP = (12_288, 8_192)
# What keeps each of these from being handed on as it is stored.
REWRITTEN = {
    "icc-profile": {"compression": "jpeg", "Q": 85, "profile": "p3"},
    "lossless": {"compression": "deflate", "predictor": "horizontal", "level": 1},
}
Tile = tuple[int, int, int]


class Connection:
    def __init__(self, site: Site) -> None:
        self.http = http.client.HTTPConnection("127.0.0.1", site.port)
        token = "b" * 32
        cookies = f"sessionid={site.session}; csrftoken={token}"
        self.headers = {"Cookie": cookies, "X-CSRFToken": token, "Content-Type": "application/json"}

    def send(self, url: str, body: object = None) -> bytes:
        headers = {} if url.startswith("/bare/") else self.headers  # with a cookie, Django would look up the session
        if body is None:
            self.http.request("GET", url, None, headers)
        else:
            self.http.request("POST", url, json.dumps(body), headers)
        response = self.http.getresponse()
        content = response.read()
        if response.status >= 300:
            raise SystemExit(f"{url} answered {response.status}: {content!r}")
        return content

    def api(self, path: str, body: object = None) -> Any:
        return json.loads(self.send(f"/api/{path}", body) or "null")


@dataclass
class Timings:
    seconds: float = 0
    server_seconds: float = 0
    waits: list[float] = field(default_factory=list)
    size: int = 0

    def fetch(self, site: Site, urls: list[str]) -> None:
        waiting = iter(urls)
        server = site.web_process()

        def keep_fetching(connection: Connection) -> bytes:
            content = b""
            for url in waiting:
                asked = time.perf_counter()
                content = connection.send(url)
                self.waits.append(time.perf_counter() - asked)
                self.size += len(content)
            connection.http.close()
            return content

        started = time.perf_counter()
        server_seconds_before = sum(server.cpu_times()[:2])
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            last = list(pool.map(keep_fetching, [Connection(site) for _ in range(CONNECTIONS)]))
        self.seconds += time.perf_counter() - started
        self.server_seconds += sum(server.cpu_times()[:2]) - server_seconds_before
        assert all(Image.open(io.BytesIO(content)).size == (TILE_PX, TILE_PX) for content in last if content)

    def figures(self) -> dict[str, float]:
        tiles = len(self.waits)
        return {
            "tiles": tiles,
            "tiles_a_second": round(tiles / self.seconds),
            "p95_ms": round(1000 * float(np.percentile(self.waits, 95)), 1),
            "server_cpu_ms_a_tile": round(1000 * self.server_seconds / tiles, 2),
            "kb_a_tile": round(self.size / tiles / 1000, 1),
        }


def slides_in(folder: Path) -> Iterator[tuple[str, Path, dict[str, int]]]:
    """Each kind of slide, with the box that its tissue fills."""
    scan = mosaic(folder, *SIZES[-1])
    block = json.loads(scan.with_suffix(".json").read_text())
    yield "jpeg", scan, block
    for name, options in REWRITTEN.items():
        path = folder / f"{scan.stem}-{name}.tif"
        if not path.exists():
            tissue = pyvips.Image.new_from_file(str(scan)).crop(block["left"], block["top"], *CROP)
            tiled = {"tile": True, "tile_width": TILE_PX, "tile_height": TILE_PX, "pyramid": True}
            scratch = path.with_suffix(".part")
            tissue.tiffsave(str(scratch), **tiled, **options)
            scratch.rename(path)
        yield name, path, {"left": 0, "top": 0, "width": CROP[0], "height": CROP[1]}


def screens_of(block: dict[str, int]) -> list[list[Tile]]:
    """Screenfuls of tissue from the finest levels, in a random order. No tile comes twice."""
    screens = []
    for level in range(LEVELS):
        span = TILE_PX << level
        columns = range(math.ceil(block["left"] / span), (block["left"] + block["width"]) // span)
        rows = range(math.ceil(block["top"] / span), (block["top"] + block["height"]) // span)
        for x in range(0, len(columns), SCREEN_COLUMNS):
            for y in range(0, len(rows), SCREEN_ROWS):
                cells = itertools.product(rows[y : y + SCREEN_ROWS], columns[x : x + SCREEN_COLUMNS])
                screens.append([(level, column, row) for row, column in cells])
    random.Random(0).shuffle(screens)
    return screens[:SCREENS]


def urls_of(prefix: str, screens: list[list[Tile]]) -> list[str]:
    tiles = itertools.chain.from_iterable(screens)
    return [f"{prefix}/{level}/{column}/{row}/" for level, column, row in tiles]


def compare(site: Site, slide_id: int, screens: list[list[Tile]]) -> dict[str, object]:
    """The two take turns, so that whatever else the machine does falls on both."""
    prefixes = {"coverslip": f"/api/slides/{slide_id}/tiles", "deep_zoom": f"/bare/{slide_id}/{TILE_PX}"}
    timings = {name: Timings() for name in prefixes}
    for prefix in prefixes.values():  # opens the slide
        Timings().fetch(site, urls_of(prefix, screens[:1]))
    order = list(prefixes)
    for turn in range(TURNS):
        for name in order:
            timings[name].fetch(site, urls_of(prefixes[name], screens[1 + turn :: TURNS]))
        order.reverse()
    figures = {name: timing.figures() for name, timing in timings.items()}
    ratio = round(timings["deep_zoom"].seconds / timings["coverslip"].seconds, 2)
    return {**figures, "ratio": ratio}


def wait_until_it_trains(connection: Connection, job_id: int) -> dict[str, Any]:
    while True:
        job = connection.api(f"jobs/{job_id}/")
        if job["message"] == "Training" and job["progress"] >= 0.03:
            return job
        assert job["state"] in ("queued", "running"), job
        time.sleep(1)


def while_training(site: Site, slides: dict[str, tuple[int, list[list[Tile]]]]) -> dict[str, object]:
    connection = Connection(site)
    projects = connection.api("projects/")["results"]
    project_id = next(project["id"] for project in projects if project["name"] != "tiles")
    job_id = connection.api(f"projects/{project_id}/rounds/", {"preset": "standard", "minutes": 5})["job"]["id"]
    before = wait_until_it_trains(connection, job_id)
    timings = {name: Timings() for name in slides}
    for name, (slide_id, screens) in slides.items():
        timings[name].fetch(site, urls_of(f"/api/slides/{slide_id}/tiles", screens))
    after = connection.api(f"jobs/{job_id}/")
    assert after["state"] == "running", after
    connection.api(f"jobs/{job_id}/cancel/", {})
    figures = {name: timing.figures() for name, timing in timings.items()}
    progress = [f"{job['progress']:.0%} {job['message']}" for job in (before, after)]
    return {**figures, "round_before_and_after": progress}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("slides", type=Path, help="a folder for the mosaics, which are kept")
    parser.add_argument("--no-round", action="store_true", help="leave out the part with a round in training")
    options = parser.parse_args()
    files = list(slides_in(options.slides))
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        project = coverslip(home, "create-project", "tiles", "--template", "nail-histology").result["id"]
        coverslip(home, "import-slides", "tiles", *(path for _, path, _ in files))
        if not options.no_round:
            import_data(home)
        with serving(home) as site:
            imported = Connection(site).api(f"projects/{project}/slides/")["results"]
            ids = {slide["name"]: slide["id"] for slide in imported}
            slides = {name: (ids[path.name], screens_of(block)) for name, path, block in files}
            time.sleep(5)  # the workers are still starting
            idle = {name: compare(site, *slide) for name, slide in slides.items()}
            busy = None if options.no_round else while_training(site, slides)
            report(**idle, while_a_round_trains=busy)


if __name__ == "__main__":
    main()
