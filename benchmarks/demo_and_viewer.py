"""How long the demo takes to start, and how the viewer pans and zooms on a 100,000 x 60,000 px mosaic.

python -m benchmarks.demo_and_viewer SLIDES    (needs chromium)
"""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright

from benchmarks.harness import PROJECT, coverslip, demo, report
from benchmarks.whole_slide import SIZES, mosaic

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
RECORD_FRAMES = """() => {
    window.frameTimes = [];
    const tick = (time) => { frameTimes.push(time); requestAnimationFrame(tick); };
    requestAnimationFrame(tick);
}"""


def explore(page: Page) -> dict[str, float]:
    """From the whole slide down to 40x, dragging across half the view at every step."""
    page.evaluate(RECORD_FRAMES)
    for step in range(8):
        page.mouse.move(580, 400)
        page.mouse.wheel(0, -300)
        page.wait_for_timeout(300)
        page.mouse.down()
        for x in (830, 330, 580):
            page.mouse.move(x, 400 + 40 * (x != 580) * (-1) ** step, steps=20)
        page.mouse.up()
    gaps = np.diff(page.evaluate("frameTimes"))
    figures = {
        "frames": len(gaps),
        "median_ms": np.median(gaps),
        "p95_ms": np.percentile(gaps, 95),
        "worst_ms": gaps.max(),
    }
    return {name: round(float(value)) for name, value in figures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("slides", type=Path, help="a folder for the mosaics, which are kept")
    slide = mosaic(parser.parse_args().slides, *SIZES[-1])
    block = json.loads(slide.with_suffix(".json").read_text())
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        home = Path(folder)
        with demo(home) as first:
            pass
        project = coverslip(home, "create-project", PROJECT, "--template", "nail-histology").result["id"]
        imported = coverslip(home, "import-slides", PROJECT, slide)
        with demo(home) as second:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
            page = browser.new_page(base_url=second.result["url"], viewport={"width": 1366, "height": 768})
            page.goto("/")
            page.get_by_label("Username").fill("demo")
            page.get_by_label("Password").fill(second.result["password"])
            page.get_by_role("button", name="Sign in").click()
            page.wait_for_timeout(4000)  # the workers are still starting
            slide_id = page.request.get(f"/api/projects/{project}/slides/").json()["results"][0]["id"]
            x, y = block["left"] + block["width"] / 2, block["top"] + block["height"] / 2
            page.goto(f"/slides/{slide_id}/#x={x}&y={y}&scale=100")
            page.wait_for_load_state("networkidle")
            tiles = page.evaluate(
                "performance.getEntriesByType('resource').filter((each) => each.name.includes('/tiles/'))"
            )
            report(
                first_start_seconds=first.seconds,
                second_start_seconds=second.seconds,
                import_seconds=imported.seconds,
                whole_view_loaded_ms=round(max(tile["responseEnd"] for tile in tiles)),
                frames=explore(page),
            )


if __name__ == "__main__":
    main()
