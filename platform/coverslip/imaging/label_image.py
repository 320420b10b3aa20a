"""The photograph of a slide's label, from the files whose pixels do not come through OpenSlide as they are."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from coverslip.imaging.colour import RGB
from coverslip.imaging.conversion.tiff_series import label_series
from coverslip.imaging.errors import decoding_error
from coverslip.imaging.formats.detection import TIFF, detect_format

CZI_ATTACHMENTS = ("Label", "SlidePreview")
MAX_PIXELS = 50_000_000


def read_label_in_file(path: Path) -> RGB | None:
    """The label or else the overview of the glass, if the file is a TIFF or CZI that has one."""
    read = {TIFF: _from_tiff, "CZI": _from_czi}.get(detect_format(path) or "")
    try:
        pixels = read(path) if read else None
        return None if pixels is None else _as_rgb(pixels)
    except Exception as error:  # each library has errors of its own
        raise decoding_error("label image", str(error) or type(error).__name__) from error


def _from_tiff(path: Path) -> NDArray[Any] | None:
    with tifffile.TiffFile(path, _multifile=False) as tiff:
        series = label_series(tiff)
        if series is None:
            return None
        _check_size(series.shape)
        pixels = series.asarray()
        return pixels if series.axes.endswith("S") or pixels.ndim == 2 else np.moveaxis(pixels, 0, -1)


def _from_czi(path: Path) -> NDArray[Any] | None:
    import czifile  # it is slow to load

    with czifile.CziFile(str(path), multifile=False) as czi:
        if not czi.header.attachment_directory_position:
            return None
        entries = {entry.name: entry for entry in czi.attachment_directory}
        name = next((name for name in CZI_ATTACHMENTS if name in entries), None)
        if name is None:
            return None
        content = entries[name].data_segment().data(raw=True)
    # From its bytes, since czifile's own way to an embedded file reads the outer one with today's tifffile.
    with czifile.CziFile(io.BytesIO(content), multifile=False) as embedded:
        _check_size(embedded.shape)
        return np.squeeze(embedded.asarray(max_workers=1))


def _check_size(shape: tuple[int, ...]) -> None:
    if np.prod(shape, dtype=float) > 3 * MAX_PIXELS:
        raise ValueError(f"it has more than {MAX_PIXELS // 10**6} megapixels")


def _as_rgb(pixels: NDArray[Any]) -> RGB:
    height, width = pixels.shape[:2]
    samples = pixels.reshape(height, width, -1)
    colours = samples[..., :3] if samples.shape[2] >= 3 else np.repeat(samples[..., :1], 3, axis=2)
    if colours.dtype != np.uint8:  # cameras use only some of their 16 bits
        colours = colours * (255 / max(1, colours.max()))
    return np.ascontiguousarray(colours, np.uint8)
