"""Reads Leica LIF, a container of many images, each with its planes, channels, tiles and time points."""

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

import liffile
import numpy as np

from coverslip.imaging.channels import Channel
from coverslip.imaging.conversion.source_image import Band, SourceImage
from coverslip.imaging.conversion.tiff_pages import MAX_PAGES
from coverslip.imaging.errors import UnreadableSlide
from coverslip.imaging.formats.choice import COLOUR_CHANNEL, IMAGE, Picture
from coverslip.imaging.formats.mosaic import StoredRows, row_ranges

X, Y, Z = range(1, 4)
AXIS_NAMES = {4: "time point", 5: "emission wavelength", 6: "rotation", 9: "excitation wavelength", 10: "tile"}
RGB_TAGS = ["1", "2", "3"]
LUT_COLOURS = {
    "red": "#ff0000",
    "green": "#00ff00",
    "blue": "#0000ff",
    "cyan": "#00ffff",
    "magenta": "#ff00ff",
    "yellow": "#ffff00",
    "gray": "#ffffff",
}
DESCRIPTION = "Data/Image/ImageDescription"
WAY_OUT = "in LAS X, export it as OME-TIFF"


class _Axis(NamedTuple):
    steps: int
    step_bytes: int
    step_um: float | None


def read_pictures(path: Path, open_files: ExitStack, _max_pixels: int) -> list[Picture]:
    """The library's own list of images loses those that share a name, so this goes through its XML."""
    file = open_files.enter_context(liffile.LifFile(path))
    if file.type != liffile.LifFileType.LIF:
        raise UnreadableSlide(f"it is one part of a Leica project; {WAY_OUT}")
    images = [element for element in file.xml_element.iter("Element") if _is_image(element)]
    pictures: list[Picture] = []
    for number, element in enumerate(images):
        block = file.memory_blocks.get(element.findall("Memory")[0].get("MemoryBlockID", ""))
        if block is None or block.offset + block.size > path.stat().st_size:
            raise UnreadableSlide("the file is damaged or incomplete: it is cut off")
        pictures += _pictures_of_image(path, block.offset, element, number)
    if not pictures:
        raise UnreadableSlide(f"it is a Leica LIF file without an ordinary picture; {WAY_OUT}")
    return pictures


def _is_image(element: Element) -> bool:
    has_pixels = any(int(memory.get("Size", 0)) for memory in element.findall("Memory"))
    return has_pixels and element.find(DESCRIPTION) is not None


def _pictures_of_image(path: Path, offset: int, element: Element, number: int) -> Iterator[Picture]:
    axes = _read_axes(element)
    spatial = [axes.pop(axis) for axis in (X, Y, Z) if axis in axes]
    if len(spatial) == 1 and axes:  # a line scan, whose rows are its time points
        spatial.append(axes.pop(min(axes)))
    spatial += [_Axis(1, 0, None)] * (3 - len(spatial))
    if math.prod(axis.steps for axis in axes.values()) > MAX_PAGES:
        raise UnreadableSlide(f"it claims more than {MAX_PAGES:,} pictures, which is the limit")
    names = [AXIS_NAMES.get(axis, f"step of axis {axis}") for axis in axes]
    channel_groups = _group_channels(element)
    for indices in itertools.product(*(range(axis.steps) for axis in axes.values())):
        start = offset + sum(index * axis.step_bytes for index, axis in zip(indices, axes.values(), strict=True))
        for group, channels in enumerate(channel_groups):
            place = {IMAGE: number, **dict(zip(names, indices, strict=True))}
            if len(channel_groups) > 1:
                place[COLOUR_CHANNEL] = group
            yield Picture(place, partial(_describe, path, start, spatial, channels, element), element.get("Name", ""))


def _read_axes(element: Element) -> dict[int, _Axis]:
    """The axes that have more than one step, by Leica's numbers. A length runs from the first centre to the last."""
    axes = {}
    for dimension in element.findall(f"{DESCRIPTION}/Dimensions/DimensionDescription"):
        count = int(dimension.attrib["NumberOfElements"])
        if count > 1:
            length_um = abs(float(dimension.get("Length", 0))) * 1e6 if dimension.get("Unit") == "m" else 0
            step_um = length_um / (count - 1) or None
            axes[int(dimension.attrib["DimID"])] = _Axis(count, int(dimension.attrib["BytesInc"]), step_um)
    return axes


def _group_channels(element: Element) -> list[list[Element]]:
    """The red, green and blue of each colour picture, and then all grey channels."""
    channels = element.findall(f"{DESCRIPTION}/Channels/ChannelDescription")
    channels.sort(key=lambda channel: int(channel.attrib["BytesInc"]))
    by_colour = [[channel for channel in channels if channel.get("ChannelTag") == tag] for tag in RGB_TAGS]
    groups = [list(rgb) for rgb in zip(*by_colour, strict=False)]
    in_colour = list(itertools.chain.from_iterable(groups))
    grey = [channel for channel in channels if channel not in in_colour]
    return [*groups, grey] if grey else groups


def _describe(
    path: Path, offset: int, spatial: Sequence[_Axis], channels: Sequence[Element], element: Element
) -> SourceImage:
    across, down, depth = spatial
    is_colour = [channel.get("ChannelTag") for channel in channels] == RGB_TAGS
    dtypes = list(map(_dtype, channels))
    dtype = np.result_type(*dtypes)
    offsets = [int(channel.attrib["BytesInc"]) for channel in channels]

    def read_bands(plane: int, channel: int) -> Iterator[Band]:
        start = offset + plane * depth.step_bytes
        samples = offsets if is_colour else [offsets[channel]]
        stored = StoredRows(path, start, across.steps, dtypes[channel], down.step_bytes, across.step_bytes, samples)
        for rows in row_ranges(down.steps):
            yield stored[rows].astype(dtype, copy=False)

    return SourceImage(
        width=across.steps,
        height=down.steps,
        dtype=dtype,
        read_bands=read_bands,
        planes=depth.steps,
        channels=() if is_colour else _channels(channels, element),
        mpp=across.step_um if down.step_um else None,
        mpp_y=down.step_um,
    )


def _dtype(channel: Element) -> np.dtype[np.generic]:
    bits = int(channel.attrib["Resolution"])
    size = next(size for size in (1, 2, 4, 8) if bits <= 8 * size)
    return np.dtype(f"<{'f' if channel.get('DataType') == '1' else 'u'}{size}")


def _channels(descriptions: Sequence[Element], element: Element) -> tuple[Channel, ...]:
    """None for a single channel that is shown in grey, which is an ordinary picture."""
    colours = [LUT_COLOURS.get(description.get("LUTName", "").lower(), "") for description in descriptions]
    if len(colours) == 1 and colours[0] in ("", LUT_COLOURS["gray"]):
        return ()
    camera_names = [info.get("UserDefName", "") for info in element.iterfind("Data/Image//WideFieldChannelInfo")]
    channels = []
    for index, description in enumerate(descriptions):
        dye = description.findtext("ChannelProperty[Key='DyeName']/Value", "").removeprefix("Leica/")
        camera_name = camera_names[index] if len(camera_names) == len(descriptions) else ""
        channels.append(Channel(dye or camera_name, colours[index]))
    return tuple(channels)
