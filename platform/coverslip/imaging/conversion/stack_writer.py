"""Writes an 8-bit picture or focal stack as a folder with a pyramid for each plane, and an all-in-focus one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from coverslip.imaging.backends.channel_backend import ValuePyramid
from coverslip.imaging.backends.stack_backend import IN_FOCUS_FILE, plane_file
from coverslip.imaging.colour import apply_transform, srgb_transform
from coverslip.imaging.conversion.in_focus import in_focus_bands
from coverslip.imaging.conversion.limits import check_plane_count, check_side_lengths
from coverslip.imaging.conversion.pyramid_writer import write_pyramid
from coverslip.imaging.conversion.source_image import Band, SourceImage
from coverslip.imaging.errors import UnreadableSlide

Progress = Callable[[float], None]


class RowProgress:
    """Reports the share of all rows that have streamed by."""

    def __init__(self, progress: Progress, total_rows: int) -> None:
        self._progress = progress
        self._total_rows = total_rows
        self._rows_done = 0

    def count(self, bands: Iterable[Band]) -> Iterator[Band]:
        for band in bands:
            self._progress(self._rows_done / self._total_rows)
            self._rows_done += len(band)
            yield band


def write_stack(image: SourceImage, folder: Path, *, progress: Progress) -> Path:
    """Returns the file to open. A single plane is its own all-in-focus image."""
    check_plane_count(image.planes)
    check_side_lengths(image.width, image.height)
    folder.mkdir(parents=True)
    in_focus_file = folder / IN_FOCUS_FILE
    rows = RowProgress(progress, image.height * (image.planes + 1))
    to_srgb = partial(apply_transform, srgb_transform(image.icc_profile) if image.icc_profile else None)

    def write(file: Path, bands: Iterable[Band]) -> None:
        write_pyramid(file, rows.count(bands), (image.width, image.height), mpp=image.mpp, lossy=image.lossy)

    if image.planes == 1:
        write(in_focus_file, map(to_srgb, image.read_bands(0, 0)))
        return in_focus_file
    pyramids = []
    for index in range(image.planes):
        file = plane_file(in_focus_file, index)
        write(file, map(to_srgb, image.read_bands(index, 0)))
        pyramids.append(ValuePyramid(file))
    check_same_samples([pyramid.samples for pyramid in pyramids])
    write(in_focus_file, in_focus_bands(pyramids))
    return in_focus_file


def check_same_samples(samples_of_planes: Sequence[int]) -> None:
    if len(set(samples_of_planes)) > 1:
        raise UnreadableSlide("some of its planes are grey and some are in colour")
