"""Reads Zeiss CZI: mosaics, scenes, planes and channels. It opens no attachment, such as the label."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

import czifile
import numpy as np
from defusedxml import ElementTree

from coverslip.imaging.channels import Channel
from coverslip.imaging.conversion.limits import MAX_SIDE_PX, check_untiled_size
from coverslip.imaging.conversion.source_image import Band, SourceImage
from coverslip.imaging.formats.choice import COLOUR_CHANNEL, GREY, Picture
from coverslip.imaging.formats.czi_blocks import JPEG, JPEG_XR, Block, read_blocks
from coverslip.imaging.formats.mosaic import compose

AXIS_NAMES = {
    "S": "scene",
    "T": "time point",
    "B": "acquisition",
    "R": "rotation",
    "I": "illumination",
    "H": "phase",
    "V": "view",
}
# Scenes that fill less of the ground between them are fields far apart, not sections on one glass slide.
LEAST_SCANNED_SHARE = 0.05
IMAGE = "Metadata/Information/Image"


def read_pictures(path: Path, open_files: ExitStack, max_pixels: int) -> list[Picture]:
    czi = open_files.enter_context(czifile.CziFile(str(path), multifile=False))
    blocks = read_blocks(czi, path)
    for block in blocks:
        check_untiled_size(block.width, block.height, max_pixels=max_pixels)
    metadata = ElementTree.fromstring(czi.metadata() or "<ImageDocument/>")
    joins_scenes = _scenes_share_a_slide(blocks)
    groups = defaultdict(list)
    for block in blocks:
        place = {name: block.place.get(axis, 0) for axis, name in AXIS_NAMES.items()}
        if joins_scenes:
            place["scene"] = 0
        place[COLOUR_CHANNEL] = block.channel if block.is_colour else GREY
        groups[tuple(place.items())].append(block)
    return [Picture(dict(place), partial(_describe, groups[place], metadata)) for place in sorted(groups)]


def _scenes_share_a_slide(blocks: Sequence[Block]) -> bool:
    """Whether the scenes can be shown together, where they lie on the glass."""
    scenes = defaultdict(list)
    for block in blocks:
        scenes[block.place.get("S", 0)].append(block)
    boxes = [_bounds(scene) for scene in scenes.values()]
    _, _, width, height = _bounds(blocks)
    scanned = sum(box[2] * box[3] for box in boxes)
    have_own_corners = len({box[:2] for box in boxes}) == len(boxes)
    return have_own_corners and max(width, height) <= MAX_SIDE_PX and scanned >= LEAST_SCANNED_SHARE * width * height


def _bounds(blocks: Sequence[Block]) -> tuple[int, int, int, int]:
    left = min(block.x for block in blocks)
    top = min(block.y for block in blocks)
    right = max(block.x + block.width for block in blocks)
    bottom = max(block.y + block.height for block in blocks)
    return left, top, right - left, bottom - top


def _describe(blocks: Sequence[Block], metadata: Element) -> SourceImage:
    left, top, width, height = _bounds(blocks)
    planes = sorted({block.plane for block in blocks})
    channels = sorted({block.channel for block in blocks})
    dtype = np.result_type(*{block.dtype for block in blocks})
    is_colour = blocks[0].is_colour
    background = np.full(3, _white(dtype, metadata), dtype) if is_colour else np.zeros(1, dtype)

    def read_bands(plane: int, channel: int) -> Iterator[Band]:
        wanted = (planes[plane], channels[channel])
        tiles = [block.tile(left, top) for block in blocks if (block.plane, block.channel) == wanted]
        return compose(tiles, width, height, background)

    scenes = len({block.place.get("S") for block in blocks})
    return SourceImage(
        width=width,
        height=height,
        dtype=dtype,
        read_bands=read_bands,
        planes=len(planes),
        channels=() if is_colour else _channels(channels, metadata),
        mpp=_micrometres(metadata, "X"),
        mpp_y=_micrometres(metadata, "Y"),
        lossy=_is_lossy(blocks[0], metadata),
        note=f"Its {scenes} scenes are shown together, as they lie on the glass." if scenes > 1 else "",
    )


def _white(dtype: np.dtype[np.generic], metadata: Element) -> int:
    if dtype.kind == "f":
        return 0
    stored_bits = 8 * dtype.itemsize
    camera_bits = int(metadata.findtext(f"{IMAGE}/ComponentBitCount") or stored_bits)
    return 2 ** min(camera_bits, stored_bits) - 1


def _micrometres(metadata: Element, axis: str) -> float | None:
    metres = metadata.findtext(f"Metadata/Scaling/Items/Distance[@Id='{axis}']/Value")
    return float(metres) * 1e6 if metres else None


def _is_lossy(block: Block, metadata: Element) -> bool:
    """JPEG XR can be either."""
    if block.compression != JPEG_XR:
        return block.compression == JPEG
    parameters = metadata.findtext(f"{IMAGE}/CurrentCompressionParameters") or ""
    quality = float(metadata.findtext(f"{IMAGE}/OriginalEncodingQuality") or 100)
    return quality < 100 or "lossless: false" in parameters.lower()


def _channels(indices: Sequence[int], metadata: Element) -> tuple[Channel, ...]:
    """None for a single channel of transmitted light, which is an ordinary grey picture."""
    acquired = dict(enumerate(metadata.findall(f"{IMAGE}/Dimensions/Channels/Channel")))
    displayed = dict(enumerate(metadata.findall("Metadata/DisplaySetting/Channels/Channel")))
    unknown = Element("Channel")
    if len(indices) == 1:
        only = acquired.get(indices[0], unknown)
        if "fluorescence" not in f"{only.findtext('ContrastMethod')} {only.findtext('IlluminationType')}".lower():
            return ()
    channels = []
    for index in indices:
        acquisition = acquired.get(index, unknown)
        display = displayed.get(index, unknown)
        name = acquisition.get("Name") or display.get("Name", "")
        colour = (display.findtext("Color") or acquisition.findtext("Color") or "").strip()
        channels.append(Channel(name, f"#{colour[-6:].lower()}" if colour else ""))  # it may begin with an alpha
    return tuple(channels)
