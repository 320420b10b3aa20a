"""Simulated people pan and draw: 25 on PostgreSQL, or ten on SQLite while a round trains and predicts.

python -m benchmarks.crowd FOLDER [--sqlite] [--people N] [--seconds 300]
"""

import argparse
import math
import random
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from benchmarks.harness import report
from coverslip.imaging.coordinates import Window
from tests.support.rig.browser import Browser, outline
from tests.support.rig.site import site_in
from training.methods.inference.maps import TILE_PX as MAP_TILE_PX

SCREEN_WIDTH = 1366
SCREEN_HEIGHT = 768
TILE_PX = 256
CONNECTIONS = 6
PAN_SECONDS = 2
DRAW_SECONDS = 4
POLL_SECONDS = 1.5
Bounds = tuple[float, float, float, float]


class Person:
    """Her browser keeps no tile but those on the screen, which asks more of the server than a real one does."""

    def __init__(self, browser: Browser, slide: dict[str, int], class_id: int, seed: int) -> None:
        self.browser = browser
        self.slide = slide
        self.class_id = class_id
        self.rng = random.Random(seed)
        self.x = slide["width"] / 2
        self.y = slide["height"] / 2
        self.level = 2
        self.shown_tiles: set[str] = set()
        self.edits = 0
        self.overlay: dict[str, Any] = {}
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self.errors = Counter[str]()
        self.connections = ThreadPoolExecutor(CONNECTIONS)

    def request(self, kind: str, method: str, path: str, body: object = None) -> Any:
        """Send a request and record its time. Returns None if it failed."""
        started = time.perf_counter()
        status, content = self.browser.send(method, path, body)
        self.seconds[kind].append(time.perf_counter() - started)
        if status not in (200, 204):
            self.errors[f"{kind}: {status}"] += 1
            return None
        return content

    def pan(self) -> None:
        """Move by half a screen, and one time in five to another magnification."""
        if self.rng.random() < 0.2:
            self.level = self.rng.randrange(4)
        angle = self.rng.uniform(0, math.tau)
        width = SCREEN_WIDTH * 2**self.level
        height = SCREEN_HEIGHT * 2**self.level
        self.x = min(max(self.x + math.cos(angle) * width / 2, 100), self.slide["width"] - 100)
        self.y = min(max(self.y + math.sin(angle) * height / 2, 100), self.slide["height"] - 100)
        view = (self.x - width / 2, self.y - height / 2, self.x + width / 2, self.y + height / 2)
        tiles = self._tiles_in(view, f"slides/{self.slide['id']}/tiles", self.level, 1, TILE_PX)
        if overlay := self.overlay:
            nearest_level = round(self.level - math.log2(overlay["scale"]))
            level = min(max(0, nearest_level), overlay["levels"] - 1)
            tiles |= self._tiles_in(view, f"predictions/{overlay['id']}/maps/0", level, overlay["scale"], MAP_TILE_PX)
        fetch = partial(self.request, "tile", "GET")
        list(self.connections.map(fetch, tiles - self.shown_tiles))
        self.shown_tiles = tiles

    def _tiles_in(self, view: Bounds, path: str, level: int, scale: float, tile_px: int) -> set[str]:
        grid = Window.covering(self.slide["width"], self.slide["height"], scale * 2**level)
        return {f"{path}/{level}/{column}/{row}/" for column, row in grid.cells(tile_px, view)}

    def draw(self) -> None:
        shape = {"kind": "outline", "class_id": self.class_id, "geometry": outline(self.x, self.y, 60)}
        body = shape | {"base_version": 0, "request_id": str(uuid.uuid4())}
        self.request("save", "PUT", f"slides/{self.slide['id']}/shapes/{uuid.uuid4()}/", body)

    def poll(self) -> None:
        live = self.request("poll", "POST", f"slides/{self.slide['id']}/live/", {"x": self.x, "y": self.y})
        if not live:
            return
        if live["edits"] != self.edits:
            self.request("colleagues' shapes", "GET", f"slides/{self.slide['id']}/shapes/?after={self.edits}")
        if live["overlay"] and live["overlay"] != self.overlay:
            self.request("findings", "GET", f"predictions/{live['overlay']['id']}/marks/")
        self.edits = live["edits"]
        self.overlay = live["overlay"]

    def repeat(self, action: Callable[[], None], every: float, until: float) -> None:
        while time.monotonic() < until:
            time.sleep(self.rng.uniform(0.5 * every, 1.5 * every))
            action()


def work(people: list[Person], until: float) -> None:
    """Everybody pans, draws and polls at the same time."""
    futures = []
    with ThreadPoolExecutor(3 * len(people)) as pool:
        for person in people:
            futures.append(pool.submit(person.repeat, person.pan, PAN_SECONDS, until))
            futures.append(pool.submit(person.repeat, person.draw, DRAW_SECONDS, until))
            futures.append(pool.submit(person.repeat, person.poll, POLL_SECONDS, until))
    for future in futures:
        future.result()


def timings(people: list[Person]) -> dict[str, Any]:
    seconds_by_kind = defaultdict(list)
    for person in people:
        for kind, seconds in person.seconds.items():
            seconds_by_kind[kind].extend(seconds)
    figures = {}
    for kind, seconds in seconds_by_kind.items():
        ms = 1000 * np.array(seconds)
        median, p95, worst = np.percentile(ms, [50, 95, 100]).round().tolist()
        figures[kind] = {"n": len(ms), "median_ms": median, "p95_ms": p95, "worst_ms": worst}
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sqlite", action="store_true")
    parser.add_argument("--people", type=int)
    parser.add_argument("--seconds", type=float, default=300)
    options = parser.parse_args()
    usual_people = 10 if options.sqlite else 25
    with site_in(options.folder, cluster=not options.sqlite) as site:
        seeded = site.seed(people=options.people or usual_people, slides=8, repeats=10, cases=0)
        admin = Browser(site.port, seeded["admin"])
        slides = seeded["slides"]
        site.start_web()
        site.start("worker")
        site.wait_until_ready()
        rounds = f"projects/{seeded['project']}/rounds/"
        admin.send("POST", rounds, {"preset": "quick"})
        site.wait_for_jobs(600)
        if options.sqlite:  # it trains for about half the time; predictions follow
            admin.send("POST", rounds, {"preset": "standard", "minutes": options.seconds / 120})
        people = []
        for number, account in enumerate(seeded["people"]):
            browser = Browser(site.port, account["session"])
            people.append(Person(browser, slides[number % len(slides)], seeded["class_id"], seed=number))
        until = time.monotonic() + options.seconds
        psutil.cpu_percent()  # the next call gives the load since this one
        work(people, until)
        report(
            people=len(people),
            processor_percent=psutil.cpu_percent(),
            **timings(people),
            errors=sum((person.errors for person in people), Counter[str]()),
            shapes_stored=len(site.rows("SELECT id FROM annotations_revision WHERE request_id IS NOT NULL")),
            jobs=Counter(f"{kind}: {state}" for kind, state in site.rows("SELECT kind, state FROM jobs_job")),
            jobs_interrupted=len(site.rows("SELECT id FROM jobs_job WHERE crashes + outages > 0")),
            database_locked=site.logs().count("SQLITE_BUSY"),
            lines_logged=site.logs().count('"level"'),
        )


if __name__ == "__main__":
    main()
