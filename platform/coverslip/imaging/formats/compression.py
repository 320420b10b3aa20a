"""Tells whether compression has lost detail. JPEG, JPEG 2000 and WebP each have a lossless kind too."""

from tifffile import COMPRESSION, TiffPage

JPEG_2000_START = b"\xff\x4f\xff\x51"
CODING_STYLE_MARKER = b"\xff\x52"
WAVELET_OFFSET = 13
IRREVERSIBLE_WAVELET = b"\0"
LOSSLESS_FRAME_MARKER = b"\xff\xc3"
SCAN_MARKER = b"\xff\xda"
HEADER_BYTES = 4096
JPEG_COMPRESSIONS = frozenset({COMPRESSION.OJPEG, COMPRESSION.JPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY})


def is_lossy_jpeg_2000(data: bytes) -> bool:
    """`data` is the start of a file or a codestream."""
    coding_style = data.find(CODING_STYLE_MARKER, data.find(JPEG_2000_START))
    return coding_style >= 0 and data[coding_style + WAVELET_OFFSET :].startswith(IRREVERSIBLE_WAVELET)


def is_lossy_page(page: TiffPage) -> bool:
    """By its first tile or strip. What is not known to be lossy is taken as lossless, so that it loses nothing."""
    segments = zip(page.dataoffsets, page.databytecounts, strict=False)
    offset, size = next((segment for segment in segments if segment[1]), (0, 0))
    file = page.parent.filehandle
    file.seek(offset)
    data = file.read(min(size, HEADER_BYTES))
    if page.compression in JPEG_COMPRESSIONS:
        return LOSSLESS_FRAME_MARKER not in data.partition(SCAN_MARKER)[0]
    if page.compression in (COMPRESSION.WEBP, COMPRESSION.WEBP_DEPRECATED):
        return b"VP8L" not in data[:64]
    if page.compression == COMPRESSION.JPEGXR_NDPI:
        return True
    return page.compression != COMPRESSION.NONE and JPEG_2000_START in data[:256] and is_lossy_jpeg_2000(data)
