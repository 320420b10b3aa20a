"""Uncached tiles over HTTP, signed in, against a bare DeepZoomGenerator view on the same server.

python -m benchmarks.tiles SLIDES [--no-round]
"""

import argparse
import http.client
import io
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
import psutil
import pyvips
from PIL import Image

from benchmarks.fungi_tissue import import_data
from benchmarks.harness import coverslip, report
from benchmarks.served import Site, serving
from benchmarks.whole_slide import SIZES, mosaic

CONNECTIONS = 6  # as many as a browser opens
TILE_PX, LEVELS, SCREEN = 256, 3, (6, 4)
SCREENS, TURNS = 61, 4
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
        method, sent = ("GET", None) if body is None else ("POST", json.dumps(body))
        self.http.request(method, url, sent, headers)
        answer = self.http.getresponse()
        content = answer.read()
        if answer.status >= 300:
            raise SystemExit(f"{url} answered {answer.status}: {content!r}")
        return content

    def api(self, path: str, body: object = None) -> Any:
        return json.loads(self.send(f"/api/{path}", body) or "null")


@dataclass
class Tally:
    seconds: float = 0
    server_seconds: float = 0
    waits: list[float] = field(default_factory=list)
    size: int = 0

    def fetch(self, site: Site, urls: list[str]) -> None:
        waiting, server = iter(urls), psutil.Process(site.pid)

        def keep_fetching(connection: Connection) -> bytes:
            content = b""
            for url in waiting:
                asked = time.perf_counter()
                content = connection.send(url)
                self.waits.append(time.perf_counter() - asked)
                self.size += len(content)
            connection.http.close()
            return content

        started, used = time.perf_counter(), sum(server.cpu_times()[:2])
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            last = list(pool.map(keep_fetching, [Connection(site) for _ in range(CONNECTIONS)]))
        self.seconds += time.perf_counter() - started
        self.server_seconds += sum(server.cpu_times()[:2]) - used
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
        if not (path := folder / f"{scan.stem}-{name}.tif").exists():
            tissue = pyvips.Image.new_from_file(str(scan)).crop(block["left"], block["top"], *CROP)
            tiled = {"tile": True, "tile_width": TILE_PX, "tile_height": TILE_PX, "pyramid": True}
            tissue.tiffsave(str(scratch := path.with_suffix(".part")), **tiled, **options)
            scratch.rename(path)
        yield name, path, {"left": 0, "top": 0, "width": CROP[0], "height": CROP[1]}


def screens_of(block: dict[str, int]) -> list[list[Tile]]:
    """Screenfuls of tissue from the finest levels, in a random order. No tile comes twice."""
    screens = []
    for level in range(LEVELS):
        span = TILE_PX << level
        columns = range(math.ceil(block["left"] / span), (block["left"] + block["width"]) // span)
        rows = range(math.ceil(block["top"] / span), (block["top"] + block["height"]) // span)
        screens += [
            [(level, column, row) for row in rows[y : y + SCREEN[1]] for column in columns[x : x + SCREEN[0]]]
            for x in range(0, len(columns), SCREEN[0])
            for y in range(0, len(rows), SCREEN[1])
        ]
    random.Random(0).shuffle(screens)
    return screens[:SCREENS]


def urls_of(prefix: str, screens: list[list[Tile]]) -> list[str]:
    return [f"{prefix}/{level}/{column}/{row}/" for screen in screens for level, column, row in screen]


def compare(site: Site, slide_id: int, screens: list[list[Tile]]) -> dict[str, object]:
    """The two take turns, so that whatever else the machine does falls on both."""
    prefixes = {"coverslip": f"/api/slides/{slide_id}/tiles", "deep_zoom": f"/bare/{slide_id}/{TILE_PX}"}
    tallies = {name: Tally() for name in prefixes}
    for prefix in prefixes.values():  # opens the slide
        Tally().fetch(site, urls_of(prefix, screens[:1]))
    for turn in range(TURNS):
        for name in sorted(prefixes, reverse=bool(turn % 2)):
            tallies[name].fetch(site, urls_of(prefixes[name], screens[1 + turn :: TURNS]))
    ratio = round(tallies["deep_zoom"].seconds / tallies["coverslip"].seconds, 2)
    return {**{name: tally.figures() for name, tally in tallies.items()}, "ratio": ratio}


def while_training(site: Site, slides: dict[str, tuple[int, list[list[Tile]]]]) -> dict[str, object]:
    connection = Connection(site)
    project = next(each for each in connection.api("projects/")["results"] if each["name"] != "tiles")
    job = connection.api(f"projects/{project['id']}/rounds/", {"preset": "standard", "minutes": 5})["job"]
    while (job := connection.api(f"jobs/{job['id']}/"))["message"] != "Training" or job["progress"] < 0.03:
        assert job["state"] in ("queued", "running"), job
        time.sleep(1)
    tallies = {name: Tally() for name in slides}
    for name, (slide_id, screens) in slides.items():
        tallies[name].fetch(site, urls_of(f"/api/slides/{slide_id}/tiles", screens))
    after = connection.api(f"jobs/{job['id']}/")
    assert after["state"] == "running", after
    connection.api(f"jobs/{job['id']}/cancel/", {})
    around = [f"{each['progress']:.0%} {each['message']}" for each in (job, after)]
    return {**{name: tally.figures() for name, tally in tallies.items()}, "round_before_and_after": around}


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
            ids = {each["name"]: each["id"] for each in Connection(site).api(f"projects/{project}/slides/")["results"]}
            slides = {name: (ids[path.name], screens_of(block)) for name, path, block in files}
            time.sleep(5)  # the workers are still starting
            idle = {name: compare(site, *slide) for name, slide in slides.items()}
            report(**idle, while_a_round_trains=None if options.no_round else while_training(site, slides))


if __name__ == "__main__":
    main()
