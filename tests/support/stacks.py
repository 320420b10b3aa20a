"""Synthetic focal stacks, stored as microscopes and scanners store them."""

import io
import struct

import cv2
import numpy as np
import tifffile
from PIL import Image


def focal_series(width=300, height=200, planes=3, seed=0):
    """A sharp grey texture, and planes in each of which one upright strip of it is in focus."""
    noise = np.random.default_rng(seed).integers(40, 216, (height // 2 + 1, width // 2 + 1), np.uint8)
    sharp = noise.repeat(2, 0).repeat(2, 1)[:height, :width]
    stack = np.stack([cv2.GaussianBlur(sharp, (0, 0), 3)] * planes)
    for plane, columns in enumerate(np.array_split(np.arange(width), planes)):
        stack[plane][:, columns] = sharp[:, columns]
    return sharp, stack


def flat_planes(levels, width=300, height=200):
    """Planes that can be told apart by their grey."""
    return np.stack([np.full((height, width), level, np.uint8) for level in levels])


def save_imagej(path, stack, axes="ZYX", **options):
    tifffile.imwrite(path, stack, imagej=True, metadata={"axes": axes, "unit": "um"}, **options)
    return path


def save_pages(path, pages):
    """With no word about what they are."""
    first, *others = map(Image.fromarray, pages)
    first.save(path, save_all=True, append_images=others)
    return path


def save_ndpi(path, planes_by_offset):
    """Each page is one JPEG with restart markers, and offsets have 64 bits. Widths must be multiples of 128."""
    data = bytearray(b"II*\0" + bytes(8))
    link = 4
    for shrink in (1, 2):
        for z_offset, plane in planes_by_offset.items():
            image, jpeg = Image.fromarray(plane[::shrink, ::shrink]).convert("RGB"), io.BytesIO()
            image.save(jpeg, "JPEG", quality=95, subsampling=0, restart_marker_blocks=8)
            stream = jpeg.getvalue()
            restarts = [at + 2 for at in range(len(stream) - 1) if stream[at] == 255 and 208 <= stream[at + 1] < 216]
            starts = [stream.index(b"\xff\xda") + 14, *restarts]
            tags = [
                (256, 4, "I", [image.width]), (257, 4, "I", [image.height]), (258, 3, "H", [8, 8, 8]),
                (259, 3, "H", [7]), (262, 3, "H", [6]), (271, 2, "B", list(b"Hamamatsu\0")), (273, 4, "I", [len(data)]),
                (277, 3, "H", [3]), (278, 4, "I", [image.height]), (279, 4, "I", [len(stream)]),
                (282, 5, "I", [40000 // shrink, 1]), (283, 5, "I", [40000 // shrink, 1]), (296, 3, "H", [3]),
                (530, 3, "H", [1, 1]), (65420, 4, "I", [1]), (65421, 11, "f", [40 / shrink]),
                (65424, 9, "i", [z_offset]), (65426, 4, "I", starts),
            ]  # fmt: skip
            data += stream
            entries = b""
            for code, kind, form, values in tags:
                value = struct.pack(f"<{len(values)}{form}", *values)
                entries += struct.pack("<HHI", code, kind, 1 if kind == 5 else len(values))
                entries += value.ljust(4, b"\0") if len(value) <= 4 else struct.pack("<I", len(data))
                data += value * (len(value) > 4)
            struct.pack_into("<Q", data, link, len(data))
            data += struct.pack("<H", len(tags)) + entries
            link = len(data)
            data += bytes(8 + 4 * len(tags))
    path.write_bytes(data)
    return path
