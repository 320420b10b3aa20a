"""Stores an image with its own values, as `channel_backend` reads it."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from coverslip.imaging.backends.channel_backend import DESCRIPTION_FILE, Description, ValuePyramid, channel_file
from coverslip.imaging.channels import WHITE, Brightness, Channel, StoredChannel, complete_channels
from coverslip.imaging.conversion.brightness import BrightnessMeter
from coverslip.imaging.conversion.in_focus import in_focus_bands
from coverslip.imaging.conversion.limits import check_channel_count, check_plane_count, check_side_lengths
from coverslip.imaging.conversion.pyramid_writer import write_pyramid
from coverslip.imaging.conversion.source_image import Band, SourceImage
from coverslip.imaging.conversion.stack_writer import Progress, RowProgress, check_same_samples
from coverslip.imaging.display import own_window, with_room_for_overlap
from coverslip.records import to_json
from coverslip.storage.files import write_json

# Thumbnails follow the project's windows, so they are made from the last level whenever they are shown.
OVERVIEW_PX = 1280


def write_channels(image: SourceImage, folder: Path, *, progress: Progress, is_plain_picture: bool = False) -> Path:
    """Returns the file to open."""
    check_plane_count(image.planes)
    check_channel_count(len(image.channels))
    check_side_lengths(image.width, image.height)
    folder.mkdir(parents=True)
    writer = _ChannelWriter(image, folder / DESCRIPTION_FILE, progress)
    channels = with_room_for_overlap([writer.write(index) for index in range(len(image.channels) or 1)])
    write_json(writer.path, to_json(Description(channels, image.planes, image.mpp, is_plain_picture)))
    return writer.path


class _ChannelWriter:
    def __init__(self, image: SourceImage, path: Path, progress: Progress) -> None:
        self.image = image
        self.path = path
        self._named = complete_channels(image.channels)
        pyramids_of_channel = 1 if image.planes == 1 else image.planes + 1
        self._rows = RowProgress(progress, image.height * pyramids_of_channel * max(1, len(image.channels)))

    def write(self, index: int) -> StoredChannel:
        """Write all planes of a channel and, if there are several, their all-in-focus picture."""
        if self.image.planes == 1:
            return self._describe(index, [self._write_plane(index, None)], self._open(index, None))
        measured = [self._write_plane(index, plane) for plane in range(self.image.planes)]
        pyramids = [self._open(index, plane) for plane in range(self.image.planes)]
        check_same_samples([pyramid.samples for pyramid in pyramids])
        channel = self._describe(index, measured, pyramids[0])
        self._write(index, None, in_focus_bands(pyramids, own_window(channel).to_8_bits))
        return channel

    def _write_plane(self, index: int, plane: int | None) -> Brightness:
        meter = BrightnessMeter(self.image.width, self.image.height, self.image.dtype)
        self._write(index, plane, meter.watch(self.image.read_bands(plane or 0, index)))
        return meter.result()

    def _write(self, index: int, plane: int | None, bands: Iterable[Band]) -> None:
        write_pyramid(
            channel_file(self.path, index, plane),
            self._rows.count(bands),
            (self.image.width, self.image.height),
            mpp=self.image.mpp,
            lossy=False,
            icc_profile=self.image.icc_profile,
            overview_px=OVERVIEW_PX,
        )

    def _open(self, index: int, plane: int | None) -> ValuePyramid:
        return ValuePyramid(channel_file(self.path, index, plane))

    def _describe(self, index: int, planes: list[Brightness], pyramid: ValuePyramid) -> StoredChannel:
        """All planes share the brightness of the brightest, or focusing would change it."""
        brightest = max(planes, key=lambda plane: (not plane.is_empty, plane.high))
        darkest = min(plane.darkest for plane in planes)
        brightness = replace(brightest, darkest=darkest, low=min(plane.low for plane in planes))
        picture_name = "Colour" if pyramid.samples == 3 else "Grey"
        channel = self._named[index] if self._named else Channel(picture_name, WHITE)
        return StoredChannel(channel.name, channel.colour, self.image.dtype.name, brightness)
