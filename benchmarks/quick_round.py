"""From pressing "Quick round" to the new overlay in the browser, with the data set's annotations and ten times those.

python -m benchmarks.quick_round HOME    (HOME as benchmarks.fungi_tissue left it, which stays as it is; needs chromium)
"""

import argparse
import csv
import itertools
import shutil
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from playwright.sync_api import Page, expect

from benchmarks.browsing import chromium, signed_in_page
from benchmarks.harness import FUNGI, NOMINAL_MPP, PROJECT, coverslip, report
from benchmarks.served import serving

ROUNDS = 5
COPIES = 9
SIZES = ["once", "tenfold"]
PATIENCE_MS = 300_000


def add_copies(home: Path, folder: Path) -> None:
    """Each training tile and its mask nine more times, moved sideways so that the bytes differ."""
    with (FUNGI / "manifest.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["split"] == "train"]
    copies = list(itertools.product(range(1, COPIES + 1), rows))
    for kind in ("images", "masks"):
        (folder / kind).mkdir()
        for copy, row in copies:
            pixels = np.roll(np.asarray(Image.open(FUNGI / kind / row["file"])), copy, axis=1)
            Image.fromarray(pixels).save(folder / kind / f"{copy}-{row['file']}", compress_level=1)
    manifest = folder / "manifest.csv"
    with manifest.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        for copy, row in copies:
            writer.writerow(row | {"file": f"{copy}-{row['file']}", "case": f"{copy}-{row['case']}"})
    coverslip(home, "import-slides", PROJECT, folder / "images", "--manifest", manifest, "--mpp", NOMINAL_MPP)
    coverslip(home, "import-annotations", PROJECT, folder / "masks", "--map", "0=background,128=tinea,255=tinea")


def correct_and_retrain(page: Page, number: int) -> float:
    """The clock stops when the overlay's tiles have been fetched. Other slides are being predicted all the while."""
    page.keyboard.press("b")
    page.keyboard.press("9")
    page.mouse.move(300 + 40 * number, 300)
    page.mouse.down()
    page.mouse.move(300 + 40 * number, 360, steps=5)
    page.mouse.up()
    expect(page.locator("#save-state")).to_have_text("Saved")
    started = time.perf_counter()
    with page.expect_response(lambda response: "/maps/" in response.url, timeout=PATIENCE_MS):
        page.get_by_role("button", name="Quick round").click()
    expect(page.locator("#overlay-controls")).to_have_attribute("data-version", str(number), timeout=PATIENCE_MS)
    seconds = time.perf_counter() - started
    page.wait_for_timeout(3000)
    return round(seconds, 1)


def newest_metrics(page: Page) -> list[dict[str, Any]]:
    """Waits until the newest round's version has been validated."""
    while True:
        newest_round = page.request.get("/api/projects/1/rounds/").json()["results"][0]
        metrics = newest_round["version"]["evaluation"]["metrics"]
        if metrics:
            return metrics
        page.wait_for_timeout(1000)


def measure(home: Path) -> dict[str, object]:
    with serving(home) as site, chromium() as browser:
        page = signed_in_page(browser, site)
        slides = page.request.get("/api/projects/1/slides/?split=train&page_size=2000").json()["results"]
        shown = next(slide for slide in slides if slide["label"] == "positive")
        page.goto(f"/slides/{shown['id']}/")
        expect(page.locator("#overlay-controls")).to_have_attribute("data-version", "1", timeout=PATIENCE_MS)
        page.wait_for_timeout(3000)
        seconds = [correct_and_retrain(page, number) for number in range(2, 2 + ROUNDS)]
        metrics = newest_metrics(page)
    return {
        "shapes": sum(slide["shape_count"] for slide in slides),
        "seconds": seconds,
        "median": statistics.median(seconds),
        "validation_dice_afterwards": metrics[0]["value"]["estimate"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    options = parser.parse_args()
    figures = {}
    with tempfile.TemporaryDirectory() as scratch:
        for size in options.sizes:
            home = shutil.copytree(options.home, Path(scratch) / size)
            if size == "tenfold":
                add_copies(home, Path(scratch))
            figures[size] = measure(home)
    report(**figures)


if __name__ == "__main__":
    main()
