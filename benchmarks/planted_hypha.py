"""One real hypha on a gigapixel of negative tissue: does the worklist show it, and the overlay at the widest zoom?

python -m benchmarks.planted_hypha HOME SLIDES    (HOME as benchmarks.fungi_tissue left it; needs chromium)
"""

import argparse
import csv
import io
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pyvips
from numpy.typing import NDArray
from PIL import Image
from playwright.sync_api import Page

from benchmarks.browsing import chromium, signed_in_page
from benchmarks.harness import FUNGI, NOMINAL_MPP, PROJECT, coverslip, report
from benchmarks.served import serving

WIDTH = 40_000
HEIGHT = 25_000
PLANTED_AT = (27_311, 8_923)
HYPHA = 255
BORDER_PX = 6
Pixels = NDArray[np.uint8]


def held_out_tiles(label: str) -> list[str]:
    with (FUNGI / "manifest.csv").open(newline="") as manifest:
        rows = list(csv.DictReader(manifest))
    return [row["file"] for row in rows if row["split"] == "test" and row["label"] == label]


def median_hypha() -> tuple[Pixels, Pixels]:
    """The pixels and mask of the test split's hypha of median area, among those that no tile's edge cuts."""
    hyphae = []
    for name in held_out_tiles("positive"):
        mask = np.asarray(Image.open(FUNGI / "masks" / name).convert("L"))
        pixels = np.asarray(Image.open(FUNGI / "images" / name).convert("RGB"))
        _, blobs, stats, _ = cv2.connectedComponentsWithStats((mask == HYPHA).astype(np.uint8))
        for index, (x, y, width, height, area) in enumerate(stats[1:], 1):
            box = np.s_[y - BORDER_PX : y + height + BORDER_PX, x - BORDER_PX : x + width + BORDER_PX]
            if mask[box].shape == (height + 2 * BORDER_PX, width + 2 * BORDER_PX):
                hyphae.append((area, pixels[box], (blobs[box] == index).astype(np.uint8)))
    hyphae.sort(key=lambda hypha: hypha[0])
    _, hypha_pixels, hypha_mask = hyphae[len(hyphae) // 2]
    return hypha_pixels, hypha_mask


def build(path: Path, hypha: Pixels, mask: Pixels) -> None:
    tiles = [pyvips.Image.new_from_file(str(FUNGI / "images" / name))[:3] for name in held_out_tiles("negative")]
    block = pyvips.Image.arrayjoin(tiles, across=len(tiles)).copy_memory()
    slide = block.replicate(1 + WIDTH // block.width, 1 + HEIGHT // block.height).crop(0, 0, WIDTH, HEIGHT)
    height, width = mask.shape
    background = slide.crop(*PLANTED_AT, width, height).numpy()
    widened = cv2.dilate(mask, np.ones((5, 5), np.uint8))
    opacity = cv2.GaussianBlur(widened.astype(np.float32), (0, 0), 1.5)[..., None]
    blended = opacity * hypha + (1 - opacity) * background
    planted = pyvips.Image.new_from_array(blended.round().astype(np.uint8))
    path.parent.mkdir(parents=True, exist_ok=True)
    tiled = {"tile": True, "tile_width": 256, "tile_height": 256, "pyramid": True, "bigtiff": True}
    slide.insert(planted, *PLANTED_AT).tiffsave(str(path), compression="jpeg", Q=85, **tiled)


def marked_at_the_widest_zoom(page: Page, slide: int, x: float, y: float) -> int:
    """How many screen pixels within 6 px of the place change clearly when overlay and findings are switched off."""
    page.goto(f"/slides/{slide}/#x={x}&y={y}&scale=100000")
    box = page.locator("#map").bounding_box()
    assert box
    left = box["x"] + box["width"] / 2 - 6
    top = box["y"] + box["height"] / 2 - 6
    pictures = []
    for keys in ("", "cd"):
        page.keyboard.type(keys)
        page.wait_for_timeout(3000)
        shot = page.screenshot(clip={"x": left, "y": top, "width": 12, "height": 12})
        pictures.append(np.asarray(Image.open(io.BytesIO(shot)).convert("RGB"), int))
    change = np.abs(pictures[0] - pictures[1]).max(axis=2)
    return int(np.count_nonzero(change > 40))


def first_on_the_worklist(page: Page) -> dict[str, Any]:
    """Waits until the worklist has a row."""
    while True:
        rows = page.request.get("/api/projects/1/worklist/").json()["results"]
        if rows:
            return rows[0]
        time.sleep(2)


def place_among(spots: list[dict[str, Any]], x: float, y: float) -> int | None:
    """The place, from 1, of the first spot whose frame holds the point."""
    for place, spot in enumerate(spots, 1):
        frame = spot["frame"]
        if 0 < x - frame["x"] < frame["side"] and 0 < y - frame["y"] < frame["side"]:
            return place
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("slides", type=Path, help="a folder for the slide, which is kept")
    options = parser.parse_args()
    hypha, mask = median_hypha()
    path = options.slides / "planted.tif"
    if not path.exists():
        build(path, hypha, mask)
    x, y = np.argwhere(mask).mean(axis=0)[::-1] + PLANTED_AT
    with tempfile.TemporaryDirectory() as scratch:
        home = shutil.copytree(options.home, Path(scratch) / "home")
        coverslip(home, "import-slides", PROJECT, path, "--mpp", NOMINAL_MPP)
        with serving(home) as site, chromium() as browser:
            page = signed_in_page(browser, site)
            started = time.perf_counter()
            row = first_on_the_worklist(page)
            seconds = time.perf_counter() - started
            report(
                hypha_px=int(mask.sum()),
                seconds_until_listed=round(seconds),
                call=row["call"],
                reason=row["reason"],
                counts=row["counts"],
                scores=[round(spot["score"], 5) for spot in row["spots"]],
                place_among_the_spots=place_among(row["spots"], x, y),
                screen_pixels_marked=marked_at_the_widest_zoom(page, row["slide"], x, y),
            )


if __name__ == "__main__":
    main()
