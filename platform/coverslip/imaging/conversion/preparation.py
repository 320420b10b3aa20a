"""Makes a source readable by `SlideReader`: a scan stays as it is, and anything else is converted to pyramids."""

from contextlib import ExitStack, suppress
from pathlib import Path

import pyvips

from coverslip.imaging import dicom
from coverslip.imaging.backends.channel_backend import CHANNELS_SUFFIX
from coverslip.imaging.backends.openslide_backend import GENERIC_TIFF, detect_vendor
from coverslip.imaging.backends.stack_backend import STACK_SUFFIX
from coverslip.imaging.colour import BAD_PROFILE_NOTE, IccProfile, is_usable_profile
from coverslip.imaging.conversion import camera
from coverslip.imaging.conversion.channel_writer import write_channels
from coverslip.imaging.conversion.inspection import inspect_source
from coverslip.imaging.conversion.limits import check_side_lengths
from coverslip.imaging.conversion.source_image import SourceImage
from coverslip.imaging.conversion.stack_writer import Progress, write_stack
from coverslip.imaging.conversion.tiff_files import is_plain_scan
from coverslip.imaging.reader import SlideReader
from coverslip.imaging.sources import Source

# A tiled TIFF whose smallest level is larger than this is too slow to view without a pyramid.
COARSEST_LEVEL_PX = 8192


def check_headers(source: Source, *, max_pixels: int) -> None:
    """Refuse a source whose headers show that it cannot be read, before any time goes into a large file."""
    with ExitStack() as open_files:
        content = inspect_source(source, open_files, max_pixels)
    if not content.image and not detect_vendor(source.path):
        with suppress(pyvips.Error):
            camera.load_image(source.path, max_pixels=max_pixels)


def prepare(source: Source, pyramid: Path, *, max_pixels: int, progress: Progress = lambda _: None) -> SlideReader:
    """A reader of the source. What has to be converted is written to `pyramid`, or to a folder beside it."""
    try:
        with ExitStack() as open_files:
            content = inspect_source(source, open_files, max_pixels)
            if content.image:
                reader = _convert_image(content.image, pyramid, progress)
            else:
                reader = _prepare_plain_image(source, pyramid, max_pixels, progress)
                reader.caveat = content.caveat
    except pyvips.Error as error:
        raise camera.damaged_image_error(error) from error
    reader.note = f"{reader.note} {dicom.resampling_note(source.files)}".strip()
    return reader


def _convert_image(image: SourceImage, pyramid: Path, progress: Progress) -> SlideReader:
    reader = SlideReader(_write_image(image, pyramid, progress))
    reader.note = f"{image.note} {_profile_note(image.icc_profile)}"
    reader.caveat = image.caveat
    reader.file_grid = image.file_grid
    return reader


def _write_image(image: SourceImage, pyramid: Path, progress: Progress) -> Path:
    if image.keeps_values:
        return write_channels(image, pyramid.with_suffix(CHANNELS_SUFFIX), progress=progress)
    return write_stack(image, pyramid.with_suffix(STACK_SUFFIX), progress=progress)


def _prepare_plain_image(source: Source, pyramid: Path, max_pixels: int, progress: Progress) -> SlideReader:
    path = source.path
    if detect_vendor(path):
        reader = SlideReader(path)
        is_scan = reader.vendor != GENERIC_TIFF or source.never_convert
        if is_scan or (reader.coarsest_size <= COARSEST_LEVEL_PX and is_plain_scan(path)):
            reader.note = _profile_note(reader.backend.icc_profile)
            return reader
        reader.close()
        check_side_lengths(reader.width, reader.height)
        max_pixels = reader.width * reader.height  # tiled, so converting it takes little memory
    image = camera.load_plane(path, max_pixels=max_pixels)
    if image.keeps_values:
        folder = pyramid.with_suffix(CHANNELS_SUFFIX)
        reader = SlideReader(write_channels(image, folder, progress=progress, is_plain_picture=True))
    else:
        camera.convert_to_pyramid(path, pyramid, max_pixels=max_pixels, progress=progress)
        reader = SlideReader(pyramid)
    reader.note = image.note
    reader.file_grid = image.file_grid
    return reader


def _profile_note(profile: IccProfile | None) -> str:
    return BAD_PROFILE_NOTE if profile and not is_usable_profile(profile) else ""
