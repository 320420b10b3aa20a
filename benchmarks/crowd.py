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

SCREEN, TILE_PX, CONNECTIONS = (1366, 768), 256, 6
PAN_SECONDS, DRAW_SECONDS, POLL_SECONDS = 2, 4, 1.5


class Person:
    """Her browser keeps no tile but those on the screen, which asks more of the server than a real one does."""

    def __init__(self, browser: Browser, slide: dict[str, int], class_id: int, seed: int) -> None:
        self.browser, self.slide, self.class_id, self.dice = browser, slide, class_id, random.Random(seed)
        self.x, self.y, self.level = slide["width"] / 2, slide["height"] / 2, 2
        self.shown, self.edits, self.overlay = set[str](), 0, dict[str, Any]()
        self.seconds, self.errors = defaultdict[str, list[float]](list), Counter[str]()
        self.fetching = ThreadPoolExecutor(CONNECTIONS)

    def ask(self, kind: str, method: str, path: str, body: object = None) -> Any:
        began = time.perf_counter()
        status, answer = self.browser.send(method, path, body)
        self.seconds[kind].append(time.perf_counter() - began)
        if status not in (200, 204):
            self.errors[f"{kind}: {status}"] += 1
            return None
        return answer

    def pan(self) -> None:
        """By half a screen, and one time in five to another magnification."""
        if self.dice.random() < 0.2:
            self.level = self.dice.randrange(4)
        angle, (width, height) = self.dice.uniform(0, math.tau), (side * 2**self.level for side in SCREEN)
        self.x = min(max(self.x + math.cos(angle) * width / 2, 100), self.slide["width"] - 100)
        self.y = min(max(self.y + math.sin(angle) * height / 2, 100), self.slide["height"] - 100)
        view = (self.x - width / 2, self.y - height / 2, self.x + width / 2, self.y + height / 2)
        layers = [(f"slides/{self.slide['id']}/tiles", self.level, 1, TILE_PX)]
        if overlay := self.overlay:
            level = min(max(0, round(self.level - math.log2(overlay["scale"]))), overlay["levels"] - 1)
            layers.append((f"predictions/{overlay['id']}/maps/0", level, overlay["scale"], MAP_TILE_PX))
        wanted = {
            f"{path}/{level}/{column}/{row}/"
            for path, level, scale, px in layers
            for column, row in Window.covering(self.slide["width"], self.slide["height"], scale * 2**level).cells(
                px, view
            )
        }
        list(self.fetching.map(lambda path: self.ask("tile", "GET", path), wanted - self.shown))
        self.shown = wanted

    def draw(self) -> None:
        shape = {"kind": "outline", "class_id": self.class_id, "geometry": outline(self.x, self.y, 60)}
        body = shape | {"base_version": 0, "request_id": str(uuid.uuid4())}
        self.ask("save", "PUT", f"slides/{self.slide['id']}/shapes/{uuid.uuid4()}/", body)

    def poll(self) -> None:
        if not (live := self.ask("poll", "POST", f"slides/{self.slide['id']}/live/", {"x": self.x, "y": self.y})):
            return
        if live["edits"] != self.edits:
            self.ask("colleagues' shapes", "GET", f"slides/{self.slide['id']}/shapes/?after={self.edits}")
        if live["overlay"] and live["overlay"] != self.overlay:
            self.ask("findings", "GET", f"predictions/{live['overlay']['id']}/marks/")
        self.edits, self.overlay = live["edits"], live["overlay"]

    def keep(self, action: Callable[[], None], every: float, until: float) -> None:
        while time.monotonic() < until:
            time.sleep(self.dice.uniform(0.5 * every, 1.5 * every))
            action()


def timings(people: list[Person]) -> dict[str, Any]:
    figures = {}
    for kind in dict.fromkeys(kind for person in people for kind in person.seconds):
        ms = 1000 * np.concatenate([person.seconds[kind] for person in people])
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
    with site_in(options.folder, cluster=not options.sqlite) as site:
        seeded = site.seed(people=options.people or (10 if options.sqlite else 25), slides=8, repeats=10, cases=0)
        admin, slides = Browser(site.port, seeded["admin"]), seeded["slides"]
        site.start_web()
        site.start("worker")
        site.wait_until_ready()
        rounds = f"projects/{seeded['project']}/rounds/"
        admin.send("POST", rounds, {"preset": "quick"})
        site.wait_for_jobs(600)
        if options.sqlite:  # it trains for about half the time; predictions follow
            admin.send("POST", rounds, {"preset": "standard", "minutes": options.seconds / 120})
        people = [
            Person(Browser(site.port, each["session"]), slides[number % len(slides)], seeded["class_id"], number)
            for number, each in enumerate(seeded["people"])
        ]
        until = time.monotonic() + options.seconds
        psutil.cpu_percent()
        with ThreadPoolExecutor(3 * len(people)) as pool:
            habits = [(Person.pan, PAN_SECONDS), (Person.draw, DRAW_SECONDS), (Person.poll, POLL_SECONDS)]
            busy = [
                pool.submit(each.keep, partial(act, each), every, until) for each in people for act, every in habits
            ]
        for each in busy:
            each.result()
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
