"""The peak memory of converting one synthetic picture in each format, at two heights and the same width.

python -m benchmarks.conversion_memory FOLDER
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image
from pydicom import uid

from coverslip.imaging.conversion.preparation import prepare
from coverslip.imaging.sources import Source
from tests.support.conversions import letter_f
from tests.support.microscope_files import save_czi, save_dicom, save_lif, save_nd2

Pixels = NDArray[np.uint8]
TILE_PX = 1024
QUARTER_TURN = [(274, "H", 1, 6, True)]


def save_mosaic(path: Path, pixels: Pixels) -> None:
    blocks = []
    for top in range(0, pixels.shape[0], TILE_PX):
        for left in range(0, pixels.shape[1], TILE_PX):
            blocks.append((pixels[top : top + TILE_PX, left : left + TILE_PX], {"X": left, "Y": top}))
    save_czi(path, blocks, "zstd")


def save_tiled(path: Path, pixels: Pixels, **options: Any) -> None:
    tifffile.imwrite(path, pixels, tile=(256, 256), compression="zstd", **options)


WRITERS: dict[str, Callable[[Path, Pixels], object]] = {
    "mosaic.czi": save_mosaic,
    "frame.nd2": save_nd2,
    "image.lif": lambda path, pixels: save_lif(path, [("a", pixels, "YXS")]),
    "jpeg-ls.dcm": lambda path, pixels: save_dicom(path, pixels[None, None], uid.JPEGLSLossless, tile_px=256),
    "tiled.tif": save_tiled,
    "turned.tif": lambda path, pixels: save_tiled(path, pixels.swapaxes(0, 1), extratags=QUARTER_TURN),
    "picture.bmp": lambda path, pixels: Image.fromarray(pixels).save(path),
    "picture.jpg": lambda path, pixels: Image.fromarray(pixels).save(path),
    "16-bit.tif": lambda path, pixels: tifffile.imwrite(path, pixels.astype(np.uint16), rowsperstrip=16),
    "picture.jp2": lambda path, pixels: path.write_bytes(imagecodecs.jpeg2k_encode(pixels, codecformat="jp2")),
}


def convert(path: Path) -> None:
    """Prints the peak resident memory in MB. That of `getrusage` would start at the parent's."""
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        prepare(Source(path), Path(scratch) / "pyramid.tif", max_pixels=10**9)
    [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    print(round(int(kilobytes) * 1024 / 1e6))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="Where there is room. Everything is deleted afterwards.")
    parser.add_argument("--width", type=int, default=2048)
    parser.add_argument("--heights", type=int, nargs="+", default=[5120, 20_480])
    parser.add_argument("--files", nargs="+", choices=WRITERS, default=list(WRITERS))
    parser.add_argument("--convert", help="Used by the benchmark itself: convert this file of the folder.")
    options = parser.parse_args()
    if options.convert:
        convert(options.folder / options.convert)
        return
    for name in options.files:
        peak_mb = {}
        for height in options.heights:
            with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
                WRITERS[name](Path(scratch) / name, letter_f(options.width, height))
                command = [sys.executable, "-m", "benchmarks.conversion_memory", scratch, "--convert", name]
                peak_mb[height] = int(subprocess.check_output(command))
        print(json.dumps({"file": name, "width": options.width, "peak_mb_by_height": peak_mb}), flush=True)


if __name__ == "__main__":
    main()
