"""Bringing slides in: a large upload that is cut twice, the limits, and a wide focal stack. All files are synthetic.

python -m benchmarks.intake FOLDER upload|limits|stack
"""

import argparse
import hashlib
import http.client
import itertools
import json
import math
import tempfile
import threading
import time
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import cv2
import imagecodecs
import numpy as np
import psutil
import tifffile

from benchmarks.harness import coverslip, coverslip_with_capped_memory, report
from benchmarks.served import Site, serving
from coverslip.storage.files import file_sha256

PIECE = 8 * 2**20  # as much as the browser sends at once
TILE = 256
APERIO = "Aperio Image Library|MPP = 0.25"


class Client:
    def __init__(self, site: Site, token: str) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", site.port)
        self.headers = {"Authorization": f"Token {token}", "Tus-Resumable": "1.0.0"}

    def ask(self, method: str, path: str, body: bytes = b"", headers: dict[str, str] | None = None) -> Any:
        self.connection.request(method, f"/api/{path}", body, self.headers | (headers or {}))
        response = self.connection.getresponse()
        content = response.read()
        assert response.status < 300, content
        return json.loads(content or b"null")

    def send(self, scan: Path, key: str, until: float) -> None:
        """Resume an upload, up to the share `until` of the file. If that is not all, break off within a piece."""
        size = scan.stat().st_size
        with scan.open("rb") as file:
            file.seek(self.ask("GET", f"uploads/{key}/")["received"])
            while piece := file.read(PIECE):
                checksum = b64encode(hashlib.sha256(piece).digest()).decode()
                headers = {
                    "Upload-Offset": str(file.tell() - len(piece)),
                    "Upload-Checksum": f"sha256 {checksum}",
                    "Content-Type": "application/offset+octet-stream",
                    "Content-Length": str(len(piece)),
                }
                if file.tell() > until * size:
                    self.connection.request("PATCH", f"/api/uploads/{key}/", piece[::2], self.headers | headers)
                    return
                self.ask("PATCH", f"uploads/{key}/", piece, headers)


@contextmanager
def watched(home: Path, samples: list[tuple[int, int]]) -> Iterator[Site]:
    """Samples the web process's resident memory, and that of all processes with what they share counted once."""
    done = threading.Event()

    def sample(command: psutil.Process, web: psutil.Process) -> None:
        while not done.wait(0.5):
            with suppress(psutil.Error):
                processes = [command, *command.children(recursive=True)]
                together = sum(process.memory_full_info().pss for process in processes)
                samples.append((web.memory_info().rss // 10**6, together // 10**6))

    with serving(home) as site:
        threading.Thread(target=sample, args=[psutil.Process(site.pid), site.web_process()], daemon=True).start()
        yield site
        done.set()


def save_scan(path: Path, gigabytes: float) -> None:
    side = math.ceil(math.sqrt(gigabytes * 1e9 / 3) / TILE) * TILE
    noise = np.random.default_rng(0).integers(0, 255, (TILE * 2, TILE, 3), np.uint8)

    def tiles(count: int) -> Iterator[Any]:
        for number in range(count):
            brightness, top = divmod(number, TILE)
            yield noise[top : top + TILE] + np.uint8(brightness % 256)

    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for level in (side, side // 16):
            options: dict[str, Any] = {"shape": (level, level, 3), "dtype": np.uint8, "tile": (TILE, TILE)}
            tiff.write(tiles(math.ceil(level / TILE) ** 2), description=APERIO, metadata=None, **options)


def upload(folder: Path, home: Path, gigabytes: float) -> None:
    scan = folder / "scan.svs"
    save_scan(scan, gigabytes)
    size = scan.stat().st_size
    name = b64encode(scan.name.encode()).decode()
    samples: list[tuple[int, int]] = []
    with watched(home, samples) as site:
        token = coverslip(home, "create-token", "benchmark").result["token"]
        client = Client(site, token)
        started = time.perf_counter()
        described = {"Upload-Length": str(size), "Upload-Metadata": f"filename {name}"}
        key = client.ask("POST", "projects/1/uploads/", headers=described)["id"]
        client.send(scan, key, until=1 / 3)
        client.connection.close()
        client.send(scan, key, until=2 / 3)
        site.web_process().kill()
    with watched(home, samples) as site:
        client = Client(site, token)
        client.send(scan, key, until=1)
        sent = time.perf_counter()
        body = json.dumps({"uploads": key}).encode()
        job = client.ask("POST", "projects/1/slide-imports/", body, {"Content-Type": "application/json"})
        job_path = f"jobs/{job['id']}/"
        while client.ask("GET", job_path)["state"] in ("queued", "running"):
            time.sleep(0.5)
        imported = time.perf_counter()
        slide = client.ask("GET", "projects/1/slides/")["results"][0]
        whole = slide["sha256"] == file_sha256(scan)
    seconds = {"upload_seconds": round(sent - started), "import_seconds": round(imported - sent)}
    web = max(web_mb for web_mb, _ in samples)
    together = max(together_mb for _, together_mb in samples)
    report(gigabytes=round(size / 1e9, 2), whole=whole, web_peak_mb=web, with_workers_mb=together, **seconds)


def limits(folder: Path, home: Path) -> None:
    """Whole commands, on sparse files."""
    with (folder / "51-GB.svs").open("wb") as file:
        file.truncate(51 * 10**9)
    tifffile.imwrite(folder / "520-megapixels.tif", shape=(20_000, 26_000, 3), dtype="uint8")
    refusals = {}
    for path in sorted(folder.glob("*.*")):
        started = time.perf_counter()
        process = coverslip_with_capped_memory(home, "import-slides", "p", path)
        refusals[path.name] = {"seconds": round(time.perf_counter() - started, 1), "said": process.stderr.strip()}
    report(**refusals)


def stack(folder: Path, home: Path, width: int = 60_160, height: int = 4096, planes: int = 3) -> None:
    """Converting needs memory for whole rows, so it is the width that counts."""
    noise = np.random.default_rng(0).integers(0, 255, (TILE, TILE, 3), np.uint8)
    jpegs = [imagecodecs.jpeg8_encode(cv2.GaussianBlur(noise, (0, 0), 1 + plane)) for plane in range(planes)]
    tiles_a_plane = width // TILE * height // TILE
    tiles = itertools.chain.from_iterable(itertools.repeat(bytes(jpeg), tiles_a_plane) for jpeg in jpegs)
    path = folder / "stack.ome.tif"
    tifffile.imwrite(
        path,
        tiles,
        shape=(planes, height, width, 3),
        dtype=np.uint8,
        tile=(TILE, TILE),
        compression="jpeg",
        metadata={"axes": "ZYXS"},
    )
    measured = coverslip(home, "import-slides", "p", path)
    report(width=width, height=height, planes=planes, seconds=measured.seconds, peak_mb=measured.peak_mb)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="Where there is room. Everything is deleted afterwards.")
    parser.add_argument("what", choices=["upload", "limits", "stack"])
    parser.add_argument("--gigabytes", type=float, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        folder = Path(scratch)
        home = folder / "home"
        coverslip(home, "create-project", "p", "--template", "nail-histology")
        if options.what == "upload":
            upload(folder, home, options.gigabytes)
        elif options.what == "limits":
            limits(folder, home)
        else:
            stack(folder, home)


if __name__ == "__main__":
    main()
