"""Reads the DICOM that OpenSlide does not: grey, JPEG-LS, planes, channels, and a camera's single pictures."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydicom import Dataset

from coverslip.imaging.channels import Channel
from coverslip.imaging.conversion.limits import check_untiled_size
from coverslip.imaging.conversion.source_image import Band, SourceImage
from coverslip.imaging.formats.choice import COLOUR_CHANNEL, GREY, Picture
from coverslip.imaging.formats.dicom_frames import DicomFile
from coverslip.imaging.formats.mosaic import Tile, compose

UM_PER_MM = 1000


class _Frame(NamedTuple):
    file: DicomFile
    tile: Tile
    depth: tuple[float, int]  # the Z offset that is stated, and the number of the plane from there
    optical_path: str
    page: int = 0  # of a file that is no slide


def read_pictures(paths: Sequence[Path], open_files: ExitStack, max_pixels: int) -> list[Picture]:
    """`paths` are the files of one level."""
    groups = defaultdict(list)
    colour_paths: dict[str, int] = {}
    first_frames = Counter[object]()
    for path in paths:
        file = DicomFile(path, open_files)
        check_untiled_size(file.header.Columns, file.header.Rows, max_pixels=max_pixels)
        frames = list(_frames(file))
        # Files that begin at the same place, such as a second scan, are pictures of their own.
        start = (frames[0].depth, frames[0].optical_path, frames[0].tile.x, frames[0].tile.y)
        version = first_frames[start]
        first_frames[start] += 1
        for frame in frames:
            colour_channel = GREY
            if file.header.SamplesPerPixel > 1:
                colour_channel = colour_paths.setdefault(frame.optical_path, len(colour_paths))
            groups[version + frame.page, colour_channel].append(frame)
    pictures = []
    for (number, colour_channel), frames in sorted(groups.items()):
        pictures.append(Picture({"picture": number, COLOUR_CHANNEL: colour_channel}, partial(_describe, frames)))
    return pictures


def _frames(file: DicomFile) -> Iterator[_Frame]:
    header = file.header
    paths = [str(path.OpticalPathIdentifier) for path in header.get("OpticalPathSequence", [])] or [""]
    groups = header.get("PerFrameFunctionalGroupsSequence")
    is_sparse = groups and header.get("DimensionOrganizationType") != "TILED_FULL"
    for index in range(file.frames):
        place = partial(Tile, width=header.Columns, height=header.Rows, load=partial(file.read_frame, index))
        if "TotalPixelMatrixColumns" not in header:
            yield _Frame(file, place(0, 0), (0, 0), "", page=index)
        elif is_sparse:
            position = _frame_item(header, groups[index], "PlanePositionSlideSequence")
            x = position.ColumnPositionInTotalImagePixelMatrix - 1
            y = position.RowPositionInTotalImagePixelMatrix - 1
            path = _frame_item(header, groups[index], "OpticalPathIdentificationSequence")
            # With one plane, the offsets follow the scanner's focus map from tile to tile.
            z = _stated_z(position) if header.get("TotalPixelMatrixFocalPlanes", 1) > 1 else _origin_z(header)
            yield _Frame(file, place(x, y), (z, 0), str(path.get("OpticalPathIdentifier", paths[0])))
        else:
            rest = index + (header.get("ConcatenationFrameOffsetNumber") or 0)
            rest, column = divmod(rest, math.ceil(header.TotalPixelMatrixColumns / header.Columns))
            rest, row = divmod(rest, math.ceil(header.TotalPixelMatrixRows / header.Rows))
            path_index, plane = divmod(rest, header.get("TotalPixelMatrixFocalPlanes") or 1)
            tile = place(column * header.Columns, row * header.Rows)
            yield _Frame(file, tile, (_origin_z(header), plane), paths[path_index])


def _item(dataset: Dataset, sequence: str) -> Dataset:
    return (dataset.get(sequence) or [Dataset()])[0]


def _frame_item(header: Dataset, group: Dataset, sequence: str) -> Dataset:
    return _item(group, sequence) or _item(_item(header, "SharedFunctionalGroupsSequence"), sequence)


def _stated_z(position: Dataset) -> float:
    return float(position.get("ZOffsetInSlideCoordinateSystem") or 0)


def _origin_z(header: Dataset) -> float:
    """Some scanners write a file for each plane."""
    origin = _item(header, "TotalPixelMatrixOriginSequence")
    position = _frame_item(header, _item(header, "PerFrameFunctionalGroupsSequence"), "PlanePositionSlideSequence")
    return _stated_z(origin) or _stated_z(position)


def _describe(frames: Sequence[_Frame]) -> SourceImage:
    first = frames[0].file
    header = first.header
    width = header.get("TotalPixelMatrixColumns") or header.Columns
    height = header.get("TotalPixelMatrixRows") or header.Rows
    depths = sorted({frame.depth for frame in frames})
    files = {frame.optical_path: frame.file for frame in sorted(frames, key=_path_order)}
    paths = list(files)
    dtype = np.result_type(*(file.dtype for file in files.values()))
    is_colour = header.SamplesPerPixel > 1
    background = np.full(3, 2**header.BitsStored - 1, dtype) if is_colour else np.zeros(1, dtype)

    def read_bands(plane: int, channel: int) -> Iterator[Band]:
        wanted = (depths[plane], paths[channel])
        tiles = [frame.tile for frame in frames if (frame.depth, frame.optical_path) == wanted]
        return compose(tiles, width, height, background)

    spacing = _frame_item(header, Dataset(), "PixelMeasuresSequence").get("PixelSpacing") or header.get("PixelSpacing")
    channels = tuple(_channel(file.header, path) for path, file in files.items())
    profile = _optical_path(header, paths[0]).get("ICCProfile") or header.get("ICCProfile")
    return SourceImage(
        width=width,
        height=height,
        dtype=dtype,
        read_bands=read_bands,
        planes=len(depths),
        channels=channels if len(channels) > 1 else (),
        mpp=float(spacing[1]) * UM_PER_MM if spacing else None,  # the spacing of the rows comes first
        mpp_y=float(spacing[0]) * UM_PER_MM if spacing else None,
        lossy=header.get("LossyImageCompression") == "01",
        icc_profile=profile if is_colour else None,
    )


def _path_order(frame: _Frame) -> tuple[int, str]:
    """Identifiers are mostly numbers."""
    return len(frame.optical_path), frame.optical_path


def _optical_path(header: Dataset, identifier: str) -> Dataset:
    paths = header.get("OpticalPathSequence", [])
    return next((path for path in paths if str(path.OpticalPathIdentifier) == identifier), Dataset())


def _channel(header: Dataset, identifier: str) -> Channel:
    return Channel(str(_optical_path(header, identifier).get("OpticalPathDescription") or identifier))
