"""How long preparing a view and a click take on a served installation, and the assistant's memory with five users.

python -m benchmarks.click_outline_speed HOME [--training]

It uses fungi-tissue's training tiles, and a mosaic of them in which each view of 1,050 x 700 pixels is a new one.
"""

import argparse
import json
import signal
import statistics
import subprocess
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from PIL import Image

from benchmarks.click_outline import SCREEN, scenes
from benchmarks.fungi_tissue import import_data
from benchmarks.harness import COVERSLIP, NOMINAL_MPP, PROJECT, coverslip, environment_for, report
from benchmarks.served import Site, serving

COLUMNS = 6
ROWS = 6
CLICKS_IN_A_VIEW = 10
USERS = 5
CSRF_TOKEN = "a" * 32
TRAINING_STARTS_SECONDS = 20


def add_mosaic(home: Path) -> list[tuple[float, float]]:
    """Returns a point in each object."""
    tiles = list(scenes("fungi-tissue", "train"))[: COLUMNS * ROWS]
    width, height = Image.open(tiles[0].path).size
    mosaic = Image.new("RGB", (COLUMNS * width, ROWS * height))
    points = []
    for index, tile in enumerate(tiles):
        row, column = divmod(index, COLUMNS)
        mosaic.paste(Image.open(tile.path), (column * width, row * height))
        points += [(column * width + target.click.x, row * height + target.click.y) for target in tile.targets]
    mosaic.save(home / "mosaic.png", compress_level=1)
    coverslip(home, "import-slides", PROJECT, home / "mosaic.png", "--mpp", NOMINAL_MPP)
    return points


def call(site: Site, path: str, body: object = None) -> Any:
    cookies = f"sessionid={site.session}; csrftoken={CSRF_TOKEN}"
    headers = {"Cookie": cookies, "X-CSRFToken": CSRF_TOKEN, "Content-Type": "application/json"}
    data = None if body is None else json.dumps(body).encode()
    with urllib.request.urlopen(urllib.request.Request(f"http://127.0.0.1:{site.port}{path}", data, headers)) as answer:
        return json.load(answer)


def view_at(index: int) -> dict[str, Any]:
    row, column = divmod(index, 3)
    x = column * 1300
    y = row * 730
    return {"bounds": [x, y, x + SCREEN[0], y + SCREEN[1]], "scale": 1}


def prepare(site: Site, address: str, view: dict[str, Any]) -> float:
    started = time.perf_counter()
    while not call(site, f"{address}prepare/", {"view": view})["ready"]:
        time.sleep(0.1)
    return time.perf_counter() - started


def click(site: Site, address: str, view: dict[str, Any], points: list[tuple[float, float]]) -> list[float]:
    x0, y0, x1, y1 = view["bounds"]
    in_view = [(x, y) for x, y in points if x0 < x < x1 and y0 < y < y1]
    seconds = []
    for x, y in in_view[:CLICKS_IN_A_VIEW]:
        started = time.perf_counter()
        call(site, address, {"view": view, "points": [{"x": x, "y": y, "inside": True}]})
        seconds.append(time.perf_counter() - started)
    return seconds


def assistant_of(site: Site) -> psutil.Process:
    children = psutil.Process(site.pid).children()
    return next(child for child in children if "coverslip_site.processes.assistant" in child.cmdline())


def measure(site: Site, points: list[tuple[float, float]]) -> dict[str, object]:
    [project] = call(site, "/api/projects/")["results"]
    slides = call(site, f"/api/projects/{project['id']}/slides/?page_size=200")["results"]
    address = next(f"/api/slides/{slide['id']}/outline/" for slide in slides if slide["name"] == "mosaic.png")
    first = prepare(site, address, view_at(0))
    preparations = []
    clicks = []
    for index in range(1, 7):
        preparations.append(prepare(site, address, view_at(index)))
        clicks += click(site, address, view_at(index), points)
    with ThreadPoolExecutor(USERS) as users:
        list(users.map(lambda index: click(site, address, view_at(index), points), range(7, 7 + USERS)))
    status = Path(f"/proc/{assistant_of(site).pid}/status").read_text()
    return {
        "first_view_s": round(first, 1),
        "view_median_s": round(statistics.median(preparations), 2),
        "view_longest_s": round(max(preparations), 2),
        "clicks": len(clicks),
        "click_median_ms": round(1000 * statistics.median(clicks)),
        "click_p95_ms": round(1000 * np.percentile(clicks, 95)),
        "assistant_peak_mb": int(status.partition("VmHWM:")[2].split()[0]) // 1024,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path, help="a folder for the installation; an earlier run's is used again")
    parser.add_argument("--training", action="store_true", help="while a standard round trains")
    options = parser.parse_args()
    if not options.home.exists():
        import_data(options.home)
    points = add_mosaic(options.home)
    with serving(options.home) as site:
        if not options.training:
            report(**measure(site, points))
            return
        command = [COVERSLIP, "train", PROJECT, "--preset", "standard"]
        with subprocess.Popen(command, env=environment_for(options.home), stderr=subprocess.DEVNULL) as training:
            try:
                time.sleep(TRAINING_STARTS_SECONDS)
                report(**measure(site, points), still_training=training.poll() is None)
            finally:
                training.send_signal(signal.SIGINT)


if __name__ == "__main__":
    main()
