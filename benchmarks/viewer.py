"""The viewer on a 100,000 x 60,000 px mosaic with 100,000 findings, their overlay and 5,000 shapes.

python -m benchmarks.viewer SLIDES [--home HOME] [--pictures DIR]    (needs chromium)
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import Browser, Page, expect

from benchmarks.browsing import chromium, signed_in_page
from benchmarks.harness import PROJECT, coverslip, environment_for, report
from benchmarks.served import Site, serving
from benchmarks.viewer_slide import write_shapes
from benchmarks.whole_slide import SIZES, mosaic

OPENINGS = 3
STEPS = 20
SCALES = (100, 25, 12, 6, 3, 1, 0.5)
MIDDLE = (580, 400)
RECORD_FRAMES = """() => {
    window.frameTimes = [];
    const tick = (time) => { frameTimes.push(time); requestAnimationFrame(tick); };
    requestAnimationFrame(tick);
}"""
# Each is noted in the first frame in which it holds, in milliseconds from the start of the navigation.
WATCH_ARRIVALS = """
    const probe = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
    const has = (selector) => document.querySelector(selector) !== null;
    const checks = {
        first_picture_ms() {
            const canvas = document.querySelector(".slide-pixels canvas");
            if (canvas?.width) probe.drawImage(canvas, canvas.width >> 1, canvas.height >> 1, 1, 1, 0, 0, 1, 1);
            return probe.getImageData(0, 0, 1, 1).data[3] > 0;
        },
        first_shapes_ms: () => has(".painted-shapes canvas"),
        all_shapes_ms: () => has(".painted-shapes[aria-busy=false] canvas") && has("#overlay-controls:not([hidden])"),
        all_findings_ms: () => has(".painted-findings canvas"),
    };
    window.arrivals = {};
    const watch = () => {
        for (const name in checks) {
            if (!arrivals[name] && checks[name]()) arrivals[name] = Math.round(performance.now());
        }
        window.arrived = Object.keys(arrivals).length === Object.keys(checks).length;
        if (!arrived) requestAnimationFrame(watch);
    };
    requestAnimationFrame(watch);
"""


def build(home: Path, slide: Path, block: dict[str, int]) -> None:
    classes = coverslip(home, "create-project", PROJECT, "--template", "nail-histology").result["classes"]
    coverslip(home, "import-slides", PROJECT, slide)
    shapes = home / f"{slide.stem}.geojson"
    write_shapes(shapes, block, classes)
    coverslip(home, "import-annotations", PROJECT, shapes)
    command = [sys.executable, "-m", "benchmarks.viewer_slide", json.dumps(block)]
    subprocess.run(command, env=environment_for(home), check=True)


def opened(browser: Browser, site: Site, place: str = "", slide_id: int = 1) -> Page:
    page = signed_in_page(browser, site)
    page.add_init_script(WATCH_ARRIVALS)
    page.goto(f"/slides/{slide_id}/{place}", wait_until="commit")
    return page


def until(page: Page, expression: str) -> None:
    deadline = time.monotonic() + 60
    while not page.evaluate(expression):
        assert time.monotonic() < deadline, expression
        page.wait_for_timeout(100)


def pan(page: Page) -> None:
    """Most of the view's width to either side, and back."""
    for direction in (1, -1, -1, 1):
        x, y = MIDDLE
        page.mouse.move(x - 350 * direction, y - 60 * direction)
        page.mouse.down()
        page.mouse.move(x + 350 * direction, y + 60 * direction, steps=20)
        page.mouse.up()


def frames_since(page: Page) -> dict[str, int]:
    gaps = np.diff(page.evaluate("frameTimes.splice(0, frameTimes.length, frameTimes.at(-1))"))
    figures = {
        "frames": len(gaps),
        "median_ms": np.median(gaps),
        "worst_ms": gaps.max(),
        "over_100_ms": sum(gaps > 100),
    }
    return {name: round(float(value)) for name, value in figures.items()}


def explore(browser: Browser, site: Site, block: dict[str, int], pictures: Path | None) -> dict[str, object]:
    """Each scale's frames begin with the jump to it, and end when all of the last view is painted."""
    middle = f"#x={block['left'] + block['width'] / 2}&y={block['top'] + block['height'] / 2}"
    page = opened(browser, site, f"{middle}&scale={SCALES[2]}")
    until(page, "window.arrivals?.first_picture_ms")
    page.evaluate(RECORD_FRAMES)
    while not page.evaluate("arrived"):
        pan(page)
    frames = {"while loading": frames_since(page)}
    for scale in SCALES:
        page.evaluate("(place) => { location.hash = place }", f"{middle}&scale={scale}")
        pan(page)
        page.wait_for_timeout(500)
        until(page, "!document.querySelector('#map [aria-busy=true]')")
        frames[f"scale {scale}"] = frames_since(page)
        if pictures:
            page.screenshot(path=pictures / f"scale-{scale}.png")
            frames_since(page)
    return {"panning": frames, "stepping_ms": step_through(page)}


def step_through(page: Page) -> dict[str, int]:
    """From the press of N until the next finding is named."""
    waits = []
    text = page.locator("#finding-text")
    for _ in range(STEPS):
        before = text.text_content() or ""
        started = time.perf_counter()
        page.keyboard.press("n")
        while (text.text_content() or "") == before:
            assert time.perf_counter() - started < 30
        waits.append(1000 * (time.perf_counter() - started))
        page.wait_for_timeout(300)
    expect(text).to_contain_text("of 100,000")
    return {"first": round(waits[0]), "median": round(np.median(waits)), "worst": round(max(waits))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("slides", type=Path, help="a folder for the mosaics, which are kept")
    parser.add_argument("--home", type=Path, help="a folder for the installation; an earlier run's is used again")
    parser.add_argument("--pictures", type=Path, help="a folder for a screenshot at each scale")
    options = parser.parse_args()
    slide = mosaic(options.slides, *SIZES[-1])
    block = json.loads(slide.with_suffix(".json").read_text())
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        home = options.home or Path(folder) / "home"
        if not home.exists():
            build(home, slide, block)
        with serving(home) as site:
            time.sleep(5)  # the workers are still starting
            openings = []
            for _ in range(OPENINGS):
                page = opened(browser, site)
                until(page, "window.arrived")
                openings.append(page.evaluate("arrivals"))
                page.close()
            report(openings=openings, **explore(browser, site, block, options.pictures))


if __name__ == "__main__":
    main()
