"""Synthetic slides, stored as Aperio's scanners store them."""

import io

import numpy as np
import tifffile
from PIL import Image

TILE_PX = 240
SECRET = b"Patient Doe"
DESCRIPTION = "Aperio Image Library v12.0.15\nJPEG/RGB Q=90|AppMag = 40|MPP = 0.25"


def encoded(tile, rgb, streamtype):
    stream = io.BytesIO()
    Image.fromarray(tile).save(stream, "JPEG", quality=90, subsampling=0, keep_rgb=rgb, streamtype=streamtype)
    return stream.getvalue()


def stored_tile(tile, rgb):
    """Without tables or any sign of its colour space, and with a patient's name in three places."""
    stream = encoded(tile, rgb, streamtype=2)
    stream = stream[stream.index(b"\xff\xc0") :]
    for name, number in zip(b"RGB", range(3), strict=True):
        stream = stream.replace(bytes([name, 0x11, 0]), bytes([number, 0x11, 0]), rgb)
    stream = stream.replace(b"R\0G\0B\0", b"\0\0\1\0\2\0", rgb)
    notes = b"".join(marker + (2 + len(SECRET)).to_bytes(2) + SECRET for marker in (b"\xff\xfe", b"\xff\xe1"))
    return b"\xff\xd8" + notes + stream + SECRET


def save_svs(path, pixels, shrinks=(1, 4), rgb=True, missing=(), profile=None):
    """Levels lose their odd pixels, and edge tiles are padded with black. `missing` are columns and rows of level 0."""
    with tifffile.TiffWriter(path) as tiff:
        for shrink in shrinks:
            height, width = (int(side / shrink) for side in pixels.shape[:2])
            box = (0, 0, width * shrink, height * shrink)
            level = np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.BOX, box))
            padded = np.pad(level, ((0, -height % TILE_PX), (0, -width % TILE_PX), (0, 0)))
            tiles = [
                b""
                if shrink == 1 and (x // TILE_PX, y // TILE_PX) in missing
                else stored_tile(padded[y : y + TILE_PX, x : x + TILE_PX], rgb)
                for y in range(0, height, TILE_PX)
                for x in range(0, width, TILE_PX)
            ]
            tables = encoded(padded[:8, :8], rgb, streamtype=1)
            tiff.write(
                iter(tiles), shape=level.shape, dtype=np.uint8, tile=(TILE_PX, TILE_PX), compression="deflate",
                photometric="rgb" if rgb else "ycbcr", subsampling=(1, 1), jpegtables=tables, description=DESCRIPTION,
                metadata=None, iccprofile=profile,
            )  # fmt: skip
    with tifffile.TiffFile(path, mode="r+b") as tiff:  # told that they are JPEG, tifffile would ask for an encoder
        for page in tiff.pages:
            page.tags["Compression"].overwrite(tifffile.COMPRESSION.JPEG)
    return path
