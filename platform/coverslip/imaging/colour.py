"""Turns a file's own pixels into opaque sRGB."""

import io

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms

RGB = NDArray[np.uint8]
IccProfile = ImageCms.ImageCmsProfile | bytes

BAD_PROFILE_NOTE = "Its colour profile cannot be used, so its colours are taken as sRGB."


def is_usable_profile(profile: IccProfile, mode: str = "RGB") -> bool:
    """Whether it can be read, and is for pixels of this mode of Pillow."""
    try:
        _build_transform(profile, mode)
    except (OSError, ImageCms.PyCMSError):
        return False
    return True


def _build_transform(profile: IccProfile, mode: str) -> ImageCms.ImageCmsTransform:
    if isinstance(profile, bytes):
        profile = ImageCms.ImageCmsProfile(io.BytesIO(profile))
    intent = ImageCms.Intent(ImageCms.getDefaultIntent(profile) % len(ImageCms.Intent))
    return ImageCms.buildTransform(profile, ImageCms.createProfile("sRGB"), mode, "RGB", intent)


def srgb_transform(profile: IccProfile) -> ImageCms.ImageCmsTransform | None:
    """The transform from an ICC profile to sRGB. None if it is unusable, or changes no colour by more than 1."""
    if not is_usable_profile(profile):
        return None
    transform = _build_transform(profile, "RGB")
    colour_grid = np.indices((18, 18, 18)).reshape(3, 1, -1).T * 15
    converted = apply_transform(transform, colour_grid.astype(np.uint8))
    largest_change = np.abs(converted - colour_grid).max()
    return transform if largest_change > 1 else None


def apply_transform(transform: ImageCms.ImageCmsTransform | None, pixels: RGB) -> RGB:
    if transform is None:
        return pixels
    return np.asarray(transform.apply(Image.fromarray(pixels)))


def flatten_alpha(pixels: NDArray[np.uint8], background: str) -> RGB:
    """RGB from RGB or RGBA pixels. Transparent ones get the background colour."""
    if pixels.shape[2] == 3:
        return pixels
    if pixels[..., 3].min() == 255:
        return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB), np.uint8)
    rgba = Image.fromarray(pixels)
    image = Image.new("RGB", rgba.size, background)
    image.paste(rgba, mask=rgba)
    return np.asarray(image)
