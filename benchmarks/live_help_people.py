"""People who use the click tool and the live preview: one in a browser, and others as scripts that ask the same."""

import json
import threading
import time
import urllib.request
import uuid
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any
from urllib.error import HTTPError

from playwright.sync_api import Page, expect

from benchmarks.live_help_scene import XY, Place

PATIENCE_MS = 90_000
PAUSE_SECONDS = 1.5
CLICKS_IN_A_VIEW = 6
# Resolves with the milliseconds from the next such event until the frame in which the page shows the result.
WATCH = """([event, selector, busy]) => {
  window.watched = new Promise((resolve) => addEventListener(event, ({ timeStamp }) => {
    let hasBegun = false;
    const observer = new MutationObserver(() => {
      hasBegun ||= document.querySelector(busy) !== null;
      if (!hasBegun || !document.querySelector(selector)) return;
      observer.disconnect();
      requestAnimationFrame(() => resolve(performance.now() - timeStamp));
    });
    observer.observe(document.body, { attributes: true, subtree: true });
  }, { once: true, capture: true }));
}"""
RESULT = f"Promise.race([watched, new Promise((_, fail) => setTimeout(fail, {PATIENCE_MS}, 'No result came.'))])"
DRAFT_SHOWN = "body:has(#preview-bar[aria-busy=false]) .painted-preview[aria-busy=false]"
DRAFT_PICTURE = "document.querySelector('.painted-preview canvas')?.toDataURL()"
SAVES = """performance.getEntriesByType('resource')
  .filter(({ name }) => /shapes\\/[-\\w]{36}\\/$/.test(name)).map(({ duration }) => duration)"""


class PersonInBrowser:
    """Each method returns the milliseconds that she has waited, by the page's own clock."""

    def __init__(self, page: Page, slide_id: int, place: Place) -> None:
        self.page = page
        self.place = place
        page.add_init_script("performance.setResourceTimingBufferSize(100000)")
        page.goto(f"/slides/{slide_id}/{_address(place)}")
        expect(page.locator("#save-state")).to_have_text("Saved")
        page.keyboard.press("j")
        expect(page.locator("#click-state")).to_have_attribute("data-state", "ready", timeout=PATIENCE_MS)
        self.wait_for_draft()

    def go_to(self, place: Place) -> float:
        """Until the click tool is ready there. The live preview reads the same view meanwhile."""
        self.place = place
        self.page.keyboard.press("j")
        expect(self.page.locator("#click-state")).to_have_attribute("data-state", "ready", timeout=PATIENCE_MS)
        ready = "#click-state[data-state=ready]"
        self.page.evaluate(WATCH, ["hashchange", ready, "#click-state:not([data-state=ready])"])
        self.page.evaluate("(address) => { location.hash = address }", _address(place))
        return float(self.page.evaluate(RESULT))

    def click(self, point: XY) -> float:
        self.page.keyboard.press("1")
        self.page.keyboard.press("j")
        self.page.evaluate(WATCH, ["pointerup", "#map:not(.outlining)", "#map.outlining"])
        self.page.mouse.click(*self._on_screen(point))
        return float(self.page.evaluate(RESULT))

    def stroke(self, point: XY) -> tuple[float, bool]:
        """A short one, of a class that is no target. Also returns whether the preview's picture has changed."""
        self.wait_for_draft()
        before = self.page.evaluate(DRAFT_PICTURE)
        self.page.keyboard.press("b")
        self.page.keyboard.press("4")
        x, y = self._on_screen(point)
        self.page.evaluate(WATCH, ["pointerup", DRAFT_SHOWN, "#preview-bar[aria-busy=true]"])
        self.page.mouse.move(x - 10, y)
        self.page.mouse.down()
        self.page.mouse.move(x + 10, y, steps=3)
        self.page.mouse.up()
        waited = float(self.page.evaluate(RESULT))
        return waited, self.page.evaluate(DRAFT_PICTURE) != before

    def wait_for_draft(self) -> None:
        expect(self.page.locator("#save-state")).to_have_text("Saved", timeout=PATIENCE_MS)
        self.page.wait_for_selector(DRAFT_SHOWN, state="attached", timeout=PATIENCE_MS)

    def take_saves(self) -> list[float]:
        """How long each save has taken since the last call."""
        durations: list[float] = self.page.evaluate(SAVES)
        self.page.evaluate("performance.clearResourceTimings()")
        return durations

    def _on_screen(self, point: XY) -> XY:
        box = self.page.locator("#map").bounding_box()
        assert box
        x, y = self.place.centre
        return box["x"] + box["width"] / 2 + point[0] - x, box["y"] + box["height"] / 2 + point[1] - y


class ScriptedPerson:
    """Goes from view to view. In each she clicks a few fungi, saves their outlines, and fetches the preview."""

    def __init__(self, port: int, token: str, slide_id: int, class_id: int) -> None:
        self.root = f"http://127.0.0.1:{port}/api/slides/{slide_id}/"
        self.token = token
        self.class_id = class_id
        self.saves_ms: list[float] = []
        self.stop = threading.Event()

    def work(self, places: Iterator[Place]) -> None:
        while not self.stop.is_set():
            self._work_in(next(places))

    def _work_in(self, place: Place) -> None:
        view = {"bounds": place.bounds, "scale": 1}
        self._ask("POST", "outline/prepare/", {"view": view})
        for x, y in place.fungi[:CLICKS_IN_A_VIEW]:
            self._ask("POST", "live/", {"x": x, "y": y})
            self._ask("POST", "preview/", {"view": view})
            if self.stop.wait(PAUSE_SECONDS):
                return
            prompt = {"view": view, "class_id": self.class_id, "points": [{"x": x, "y": y, "inside": True}]}
            if geometry := self._ask("POST", "outline/", prompt).get("geometry"):
                self._save(geometry)

    def _save(self, geometry: object) -> None:
        shape = {"kind": "outline", "class_id": self.class_id, "geometry": geometry, "origin": "clicked"}
        started = time.perf_counter()
        self._ask("PUT", f"shapes/{uuid.uuid4()}/", shape | {"base_version": 0})
        self.saves_ms.append(1000 * (time.perf_counter() - started))

    def _ask(self, method: str, path: str, body: object) -> dict[str, Any]:
        headers = {"Authorization": f"Token {self.token}", "Content-Type": "application/json"}
        request = urllib.request.Request(self.root + path, json.dumps(body).encode(), headers, method=method)
        try:
            with urllib.request.urlopen(request) as response:
                return dict(json.load(response))
        except HTTPError as error:
            if error.code != HTTPStatus.TOO_MANY_REQUESTS or method == "PUT":
                raise
            return {}


def _address(place: Place) -> str:
    x, y = place.centre
    return f"#x={x}&y={y}&scale=1"
