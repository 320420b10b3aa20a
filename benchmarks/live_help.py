"""How long the click tool and the live preview make her wait in a real browser, idle and while a round trains.

python -m benchmarks.live_help    (needs chromium and fungi-tissue)
"""

import itertools
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from playwright.sync_api import Page

from benchmarks.browsing import chromium, signed_in_page
from benchmarks.harness import report
from benchmarks.live_help_people import PersonInBrowser, ScriptedPerson
from benchmarks.live_help_scene import Place, Scene
from benchmarks.served import Site, serving

VIEWS = 3
CLICKS = 4
STROKES = 3
SCRIPTED_PEOPLE = 4
TOGETHER_SECONDS = 25
FIRST_TILES = 5


def summary(milliseconds: Sequence[float]) -> dict[str, float]:
    return {
        "n": len(milliseconds),
        "median_ms": round(statistics.median(milliseconds)),
        "p95_ms": round(float(np.percentile(milliseconds, 95))),
        "longest_ms": round(max(milliseconds)),
    }


def get(page: Page, path: str) -> list[dict[str, Any]]:
    return list(page.request.get(f"/api/projects/1/{path}").json()["results"])


def serving_mb(site: Site) -> float:
    """The web server's and the assistant's memory, without the workers'. Pages that they share count once."""
    total = 0
    for process in psutil.Process(site.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if {"coverslip_site.processes.gunicorn", "coverslip_site.processes.assistant"} & set(process.cmdline()):
                total += process.memory_full_info().pss
    return total / 1e6


class Benchmark:
    def __init__(self, site: Site, page: Page, places: Iterator[Place], tokens: list[str]) -> None:
        self.site = site
        self.page = page
        self.places = places
        self.tokens = tokens
        self.slide_id = get(page, "slides/?q=mosaic")[0]["id"]
        # What the web server takes alone. All of the assistant counts as added.
        self.web_mb = site.web_process().memory_full_info().pss / 1e6
        self.person = PersonInBrowser(page, self.slide_id, next(places))

    def alone(self) -> dict[str, object]:
        shapes = sum(slide["shape_count"] for slide in get(self.page, "slides/?page_size=200"))
        preparations = []
        clicks = []
        strokes = []
        for place in itertools.islice(self.places, VIEWS):
            preparations.append(self.person.go_to(place))
            clicks += [self.person.click(point) for point in place.fungi[:CLICKS]]
            strokes += [self.person.stroke(point) for point in place.tissue[1::3][:STROKES]]
        return {
            "shapes_in_project": shapes,
            "preparing_a_view": summary(preparations),
            "click_to_outline": summary(clicks),
            "stroke_to_preview": summary([waited for waited, _ in strokes]),
            "strokes_that_changed_the_picture": sum(changed for _, changed in strokes),
        }

    def together(self) -> dict[str, object]:
        class_id = get(self.page, "classes/")[0]["id"]
        others = [ScriptedPerson(self.site.port, token, self.slide_id, class_id) for token in self.tokens]
        self.person.take_saves()
        with ThreadPoolExecutor(len(others)) as pool:
            runs = [pool.submit(other.work, self.places) for other in others]
            try:
                clicks, memory = self._click_for_a_while()
            finally:
                for other in others:
                    other.stop.set()
            for run in runs:
                run.result()
        saves = self.person.take_saves()
        for other in others:
            saves += other.saves_ms
        return {
            "saving": summary(saves),
            "click_to_outline_in_a_new_view": summary(clicks),
            "added_memory_mb": round(max(memory) - self.web_mb),
        }

    def _click_for_a_while(self) -> tuple[list[float], list[float]]:
        clicks = []
        memory = []
        deadline = time.monotonic() + TOGETHER_SECONDS
        while time.monotonic() < deadline:
            place = next(self.places)
            self.person.go_to(place)
            for point in place.fungi[:CLICKS]:
                clicks.append(self.person.click(point))
                memory.append(serving_mb(self.site))
                self.page.wait_for_timeout(1000)
        return clicks, memory

    def start_round(self) -> None:
        self.page.get_by_role("button", name="Standard round").click()
        self.page.locator("#model-state progress[value]:not([value='0'])").wait_for(timeout=90_000)

    def is_training(self) -> bool:
        return bool(get(self.page, "rounds/")[0]["job"]["state"] == "running")


def main() -> None:
    figures: dict[str, object] = {}

    def note(name: str, value: object) -> None:
        figures[name] = value
        print(name, value, file=sys.stderr, flush=True)

    with tempfile.TemporaryDirectory() as folder:
        scene = Scene(Path(folder))
        scene.import_slides()
        scene.annotate(scene.positive_files[:FIRST_TILES])
        tokens = scene.add_people(SCRIPTED_PEOPLE)
        with serving(scene.home) as site, chromium() as browser:
            places = itertools.cycle([place for place in scene.places if place.fungi])
            benchmark = Benchmark(site, signed_in_page(browser, site), places, tokens)
            note("idle", benchmark.alone())
            scene.annotate(scene.positive_files[FIRST_TILES:])
            note("idle_with_tenfold_annotations", benchmark.alone())
            note("five_people", benchmark.together())
            benchmark.start_round()
            note("while_training", benchmark.alone())
            note("five_people_while_training", benchmark.together())
            note("round_trained_throughout", benchmark.is_training())
    report(**figures)


if __name__ == "__main__":
    main()
