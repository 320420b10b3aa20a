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

import cv2
import numpy as np
import pyvips
from numpy.typing import NDArray
from PIL import Image
from playwright.sync_api import Page

from benchmarks.browsing import chromium, signed_in_page
from benchmarks.harness import FUNGI, NOMINAL_MPP, PROJECT, coverslip, report
from benchmarks.served import serving

WIDTH, HEIGHT, PLANTED_AT = 40_000, 25_000, (27_311, 8_923)
HYPHA, BORDER_PX = 255, 6
Pixels = NDArray[np.uint8]


def held_out_tiles(label: str) -> list[str]:
    with (FUNGI / "manifest.csv").open(newline="") as manifest:
        return [row["file"] for row in csv.DictReader(manifest) if (row["split"], row["label"]) == ("test", label)]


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
    return sorted(hyphae, key=lambda each: each[0])[len(hyphae) // 2][1:]


def build(path: Path, hypha: Pixels, mask: Pixels) -> None:
    tiles = [pyvips.Image.new_from_file(str(FUNGI / "images" / name))[:3] for name in held_out_tiles("negative")]
    block = pyvips.Image.arrayjoin(tiles, across=len(tiles)).copy_memory()
    slide = block.replicate(1 + WIDTH // block.width, 1 + HEIGHT // block.height).crop(0, 0, WIDTH, HEIGHT)
    ground = slide.crop(*PLANTED_AT, *mask.shape[::-1]).numpy()
    opacity = cv2.GaussianBlur(cv2.dilate(mask, np.ones((5, 5), np.uint8)).astype(np.float32), (0, 0), 1.5)[..., None]
    planted = pyvips.Image.new_from_array((opacity * hypha + (1 - opacity) * ground).round().astype(np.uint8))
    path.parent.mkdir(parents=True, exist_ok=True)
    tiled = {"tile": True, "tile_width": 256, "tile_height": 256, "pyramid": True, "bigtiff": True}
    slide.insert(planted, *PLANTED_AT).tiffsave(str(path), compression="jpeg", Q=85, **tiled)


def marked_at_the_widest_zoom(page: Page, slide: int, x: float, y: float) -> int:
    """How many screen pixels within 6 px of the place change clearly when overlay and findings are switched off."""
    page.goto(f"/slides/{slide}/#x={x}&y={y}&scale=100000")
    box, pictures = page.locator("#map").bounding_box(), []
    assert box
    for keys in ("", "cd"):
        page.keyboard.type(keys)
        page.wait_for_timeout(3000)
        left, top = box["x"] + box["width"] / 2 - 6, box["y"] + box["height"] / 2 - 6
        shot = page.screenshot(clip={"x": left, "y": top, "width": 12, "height": 12})
        pictures.append(np.asarray(Image.open(io.BytesIO(shot)).convert("RGB"), int))
    return int((np.abs(pictures[0] - pictures[1]).max(axis=2) > 40).sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("slides", type=Path, help="a folder for the slide, which is kept")
    options = parser.parse_args()
    hypha, mask = median_hypha()
    if not (path := options.slides / "planted.tif").exists():
        build(path, hypha, mask)
    x, y = np.argwhere(mask).mean(axis=0)[::-1] + PLANTED_AT
    with tempfile.TemporaryDirectory() as scratch:
        home = shutil.copytree(options.home, Path(scratch) / "home")
        coverslip(home, "import-slides", PROJECT, path, "--mpp", NOMINAL_MPP)
        with serving(home) as site, chromium() as browser:
            page = signed_in_page(browser, site)
            started = time.perf_counter()
            while not (rows := page.request.get("/api/projects/1/worklist/").json()["results"]):
                time.sleep(2)
            seconds, row = time.perf_counter() - started, rows[0]
            frames = [spot["frame"] for spot in row["spots"]]
            on_it = [0 < x - frame["x"] < frame["side"] and 0 < y - frame["y"] < frame["side"] for frame in frames]
            report(
                hypha_px=int(mask.sum()),
                seconds_until_listed=round(seconds),
                **{key: row[key] for key in ("call", "reason", "counts")},
                scores=[round(spot["score"], 5) for spot in row["spots"]],
                place_among_the_spots=on_it.index(True) + 1 if any(on_it) else None,
                screen_pixels_marked=marked_at_the_widest_zoom(page, row["slide"], x, y),
            )


if __name__ == "__main__":
    main()
