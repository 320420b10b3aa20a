"""One file for each way in which version 0.1.0 made 8 bits of more. This module runs on that version too."""

import hashlib

import numpy as np
import tifffile
from PIL import Image

# The `fingerprint` of each file as version 0.1.0 imported it.
RELEASED = {
    "dim.tif": "e8939eb2fd7ec00d",
    "floats.tif": "336b4593fb269176",
    "grey.tif": "440f50f41ed1614d",
    "hot-pixel.png": "9087add55d8bd2f5",
    "one.ome.tif": "9af595d07a8aafcc",
    "rgb.tif": "f7ed3a6dd0dfe5d4",
    "stack.tif": "48cd3a5fa4c544f9",
    "three.ome.tif": "bf13691f0da46304",
}


def texture(top, planes=1):
    z, y, x = np.indices((planes, 601, 703))
    return ((x * x * (z + 1) + 7 * y * y + 13 * x * y) // 97 % top).astype(np.uint16)


def write_deep_files(folder):
    hot = texture(3000)[0]
    hot[20, 30] = 65535
    Image.fromarray(hot).save(folder / "hot-pixel.png")
    tifffile.imwrite(folder / "grey.tif", texture(1030)[0])
    tifffile.imwrite(folder / "rgb.tif", np.dstack(texture(4000, 3)), photometric="rgb")
    tifffile.imwrite(folder / "one.ome.tif", hot)
    tifffile.imwrite(folder / "three.ome.tif", texture(900, 3), metadata={"axes": "CYX"}, photometric="minisblack")
    tifffile.imwrite(folder / "dim.tif", texture(90, 3).astype(np.uint8), imagej=True, metadata={"axes": "CYX"})
    tifffile.imwrite(folder / "stack.tif", texture(16000, 3), imagej=True, metadata={"axes": "ZYX"})
    floats = texture(500, 2).astype(np.float32) / 7 - 9
    tifffile.imwrite(folder / "floats.tif", floats, imagej=True, metadata={"axes": "ZYX"})


def fingerprint(reader, window_type):
    """A hash of the picture and its planes, at full size and shrunk."""
    digest = hashlib.sha256()
    for scale in (1, 2, 4.5):
        window = window_type.covering(reader.width, reader.height, scale)
        digest.update(reader.read(window).tobytes() + reader.read_planes(window).tobytes())
    return digest.hexdigest()[:16]
