"""Encodes pixels as JPEG for the browser."""

import cv2

from coverslip.imaging.colour import RGB

# A hypha is a thin line of another colour, which subsampling would wash out.
NO_SUBSAMPLING = (cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)


def to_jpeg(pixels: RGB, quality: int = 90) -> bytes:
    """A JPEG file without metadata."""
    options = [cv2.IMWRITE_JPEG_QUALITY, quality, *NO_SUBSAMPLING]
    _, encoded = cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), options)
    return encoded.tobytes()
