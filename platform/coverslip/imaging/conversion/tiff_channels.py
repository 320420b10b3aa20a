"""Reads the names and colours of a TIFF's channels: from OME-XML, QPTIFF's pages or ImageJ's lookup tables."""

import re
from collections.abc import Sequence
from contextlib import suppress
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml import DefusedXmlException, ElementTree
from tifffile import PHOTOMETRIC, TiffFile, TiffPage, TiffPageSeries

from coverslip.imaging.channels import WHITE, Channel, dye_colour, hex_colour


def read_channels(series: TiffPageSeries, count: int) -> tuple[Channel, ...]:
    """`count` channels. Where the file describes another number, or cannot be understood, they have no names."""
    tiff = series.keyframe.parent
    channels: Sequence[Channel] = ()
    with suppress(ParseError, DefusedXmlException, ValueError):
        if series.kind == "ome":
            channels = _ome_channels(tiff, series)
        elif series.kind == "qpi":
            channels = [_qptiff_channel(page) for page in _first_pages(series, count)]
        elif series.kind == "imagej":
            channels = _imagej_channels(tiff)
    if len(channels) != count:
        channels = [Channel()] * count
    if count > 1 and all(channel.colour == WHITE for channel in channels):  # the default of many writers
        channels = [Channel(channel.name) for channel in channels]
    return tuple(channels)


def is_fluorescence(channel: Channel) -> bool:
    """Whether the only channel of a file is more than a grey picture."""
    return channel.colour not in ("", WHITE) or bool(dye_colour(channel.name))


def _first_pages(series: TiffPageSeries, count: int) -> list[TiffPage]:
    return [page.aspage() for page in series.pages[:count] if page is not None]


def _ome_channels(tiff: TiffFile, series: TiffPageSeries) -> list[Channel]:
    images = ElementTree.fromstring(tiff.ome_metadata or "").findall(".//{*}Image")
    if len(images) == len(tiff.series):
        images = [images[tiff.series.index(series)]]
    else:  # tifffile leaves out those that have no pixels in this file
        images = [image for image in images if image.get("Name", "") == series.name] or images
    channels = [_ome_channel(element) for image in images[:1] for element in image.findall("{*}Pixels/{*}Channel")]
    # Bio-Formats keeps ImageJ's colours as a palette on each page.
    if series.keyframe.photometric == PHOTOMETRIC.PALETTE and series.axes.endswith("CYX") and len(channels) > 1:
        pages = _first_pages(series, len(channels))
        return list(map(_with_palette_colour, channels, pages))
    return channels


def _ome_channel(element: Element) -> Channel:
    name = element.get("Name") or element.get("Fluor") or ""
    if "Color" not in element.attrib:
        return Channel(name)
    red, green, blue, _ = (int(element.attrib["Color"]) % 2**32).to_bytes(4, "big")
    return Channel(name, hex_colour(red, green, blue) if red or green or blue else "")


def _with_palette_colour(channel: Channel, page: TiffPage) -> Channel:
    if channel.colour or page.colormap is None:
        return channel
    return Channel(channel.name, _brightest_colour(page.colormap))


def _qptiff_channel(page: TiffPage) -> Channel:
    # The description is stored in UTF-8, but says that it is UTF-16.
    description = ElementTree.fromstring(re.sub(r"^<\?xml[^>]*>", "", page.description))
    dye = description.findtext("Name", "").strip()
    marker = description.findtext("Biomarker", "").strip()
    name = dye if marker in ("", dye) else f"{marker} {dye}"
    components = re.findall(r"\d+", description.findtext("Color", ""))
    if len(components) != 3:
        return Channel(name)
    return Channel(name, hex_colour(*(min(255, int(component)) for component in components)))


def _imagej_channels(tiff: TiffFile) -> list[Channel]:
    metadata = tiff.imagej_metadata or {}
    if metadata.get("channels", 1) < 2:
        return []
    return [Channel(colour=_brightest_colour(table)) for table in metadata.get("LUTs", ())]


def _brightest_colour(lookup_table: np.ndarray) -> str:
    """Of a table of (3, entries), in 8 bits or 16."""
    table = lookup_table >> 8 if lookup_table.max() > 255 else lookup_table
    return hex_colour(*table[:, table.sum(axis=0).argmax()].tolist())
