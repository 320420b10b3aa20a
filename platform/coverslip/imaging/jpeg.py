"""Pixels as the JPEG that a browser is sent."""

import cv2

from coverslip.imaging.reader import RGB

# A hypha is a thin line of another colour, which subsampling would wash out.
FULL_COLOUR = (cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)


def to_jpeg(pixels: RGB, quality: int = 90) -> bytes:
    """It carries no metadata."""
    options = [cv2.IMWRITE_JPEG_QUALITY, quality, *FULL_COLOUR]
    return cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), options)[1].tobytes()
