"""Opens a file with the reader of its format. A new reader is added here, and its signature in `detection`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from importlib import import_module

from coverslip.errors import CoverslipError
from coverslip.imaging import dicom
from coverslip.imaging.conversion.source_image import Band, SourceImage
from coverslip.imaging.errors import decoding_error
from coverslip.imaging.formats.choice import Picture, choose_picture
from coverslip.imaging.formats.detection import detect_format
from coverslip.imaging.sources import Source

# By module and function, as the libraries are slow to load and few imports need them.
READERS = {
    "CZI": ("czi", "read_pictures"),
    "ND2": ("nd2", "read_pictures"),
    "LIF": ("lif", "read_pictures"),
    "HEIC": ("pictures", "read_heic"),
    "BMP": ("pictures", "read_bmp"),
    "JPEG 2000": ("pictures", "read_jpeg_2000"),
    "DICOM": ("dicom_pictures", "read_pictures"),
}


def open_image(source: Source, open_files: ExitStack, max_pixels: int) -> SourceImage | None:
    """None if the file is one for OpenSlide, tifffile or libvips."""
    name = detect_format(source.path)
    if name not in READERS or (name == "DICOM" and dicom.is_for_openslide(source.files)):
        return None
    module, function = READERS[name]
    read_pictures = getattr(import_module(f"{__package__}.{module}"), function)
    files = dicom.finest_level(source.files) if name == "DICOM" else source.path
    with _as_unreadable(name):
        pictures: list[Picture] = read_pictures(files, open_files, max_pixels)
        image = choose_picture(pictures, source.pages)

    def read_bands(plane: int, channel: int) -> Iterator[Band]:
        with _as_unreadable(name):
            yield from image.read_bands(plane, channel)

    return replace(image, read_bands=read_bands)


@contextmanager
def _as_unreadable(name: str) -> Iterator[None]:
    """Each library has errors of its own, and lets those of its parsers through."""
    try:
        yield
    except (CoverslipError, MemoryError):
        raise
    except Exception as error:
        raise decoding_error(f"{name} file", str(error) or type(error).__name__) from error
