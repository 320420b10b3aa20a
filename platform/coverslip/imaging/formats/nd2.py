"""Reads Nikon ND2: planes, channels, positions and time points."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import nd2
import numpy as np

from coverslip.imaging.channels import Channel
from coverslip.imaging.conversion.limits import check_untiled_size
from coverslip.imaging.conversion.source_image import Band, SourceImage
from coverslip.imaging.errors import UnreadableSlide
from coverslip.imaging.formats.choice import COLOUR_CHANNEL, Picture
from coverslip.imaging.formats.mosaic import row_ranges
from coverslip.wording import counted

AXIS_NAMES = {"P": "position", "T": "time point"}


def read_pictures(path: Path, open_files: ExitStack, max_pixels: int) -> list[Picture]:
    file = open_files.enter_context(nd2.ND2File(path))
    check_untiled_size(file.attributes.widthPx or 0, file.attributes.heightPx, max_pixels=max_pixels)
    plain_bytes = file.attributes.sequenceCount * file.attributes.heightPx * (file.attributes.widthBytes or 0)
    if file.attributes.compressionType == "lossy" and not file.is_legacy and plain_bytes > path.stat().st_size:
        # The library would take the compressed bytes for pixels.
        raise UnreadableSlide("it is an ND2 file with lossy compression; in NIS-Elements, export it as OME-TIFF")
    loops = file.loop_indices or ({},)
    # An experiment that was stopped early lacks its last frames, for which the library would give black ones.
    missing = max(0, len(loops) - file.attributes.sequenceCount)
    frames_by_place = defaultdict(list)
    for frame, loop in enumerate(loops[: len(loops) - missing]):
        place = tuple((AXIS_NAMES.get(axis, "step"), index) for axis, index in loop.items() if axis != "Z")
        frames_by_place[place].append(frame)
    colour_channels = (file.attributes.channelCount or 1) if file.is_rgb else 1
    pictures = []
    for place, frames in frames_by_place.items():
        for colour_channel in range(colour_channels):
            load = partial(_describe, file, frames, colour_channel, missing)
            pictures.append(Picture({**dict(place), COLOUR_CHANNEL: colour_channel}, load))
    return pictures


def _describe(file: nd2.ND2File, frames: Sequence[int], colour_channel: int, missing: int) -> SourceImage:
    def read_bands(plane: int, channel: int) -> Iterator[Band]:
        return _read_bands(file, frames[plane], colour_channel + channel)

    mpp, mpp_y = _pixel_size(file)
    return SourceImage(
        width=file.attributes.widthPx or 0,
        height=file.attributes.heightPx,
        dtype=file.dtype,
        read_bands=read_bands,
        planes=len(frames),
        channels=() if file.is_rgb else _channels(file),
        mpp=mpp,
        mpp_y=mpp_y,
        note=f"Its experiment was stopped {counted(missing, 'frame')} before the end." if missing else "",
    )


def _read_bands(file: nd2.ND2File, frame: int, channel: int) -> Iterator[Band]:
    height = file.attributes.heightPx
    if file.is_legacy or file.attributes.compressionType == "lossless":
        pixels = _channel_of_frame(file, frame, channel)
        yield from (pixels[rows].copy() for rows in row_ranges(height))
        return
    for rows in row_ranges(height):
        band = _channel_of_frame(file, frame, channel)[rows].copy()
        # The file is mapped into memory, and what has been read stays there until it is closed.
        file.close()
        file.open()
        yield band


def _channel_of_frame(file: nd2.ND2File, frame: int, channel: int) -> Band:
    attributes = file.attributes
    shape = (attributes.channelCount or 1, attributes.heightPx, attributes.widthPx or 0, file.components_per_channel)
    pixels = np.reshape(file.read_frame(frame), shape)
    if not file.is_rgb:
        index, component = divmod(channel, file.components_per_channel)
        return pixels[index, ..., component : component + 1]
    # Colour cameras' frames are blue, green and red, and the library leaves them so. Old files hold JPEG 2000.
    return pixels[channel, ..., :3] if file.is_legacy else pixels[channel, ..., 2::-1]


def _pixel_size(file: nd2.ND2File) -> tuple[float | None, float | None]:
    """The library gives 1 µm for a picture that is not calibrated."""
    size = file.voxel_size()
    if file.is_legacy:
        is_calibrated = size.x != 1
    else:
        is_calibrated = any(channel.volume.axesCalibrated[0] for channel in file.metadata.channels or [])
    return (size.x, size.y) if is_calibrated else (None, None)


def _channels(file: nd2.ND2File) -> tuple[Channel, ...]:
    """None for a single channel of transmitted light, which is an ordinary grey picture."""
    count = file.attributes.componentCount
    described = file.metadata.channels or []
    if count == 1 and not any("fluorescence" in channel.microscope.modalityFlags for channel in described):
        return ()
    if len(described) != count:
        return (Channel(),) * count
    return tuple(Channel(channel.channel.name, channel.channel.color.as_hex()) for channel in described)
