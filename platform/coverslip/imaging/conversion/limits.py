"""The sizes above which an image is not converted."""

from coverslip.imaging.errors import UnreadableSlide

MAX_PLANES = 1000
MAX_CHANNELS = 100
MAX_SIDE_PX = 400_000


def check_untiled_size(width: int, height: int, *, max_pixels: int) -> None:
    """Refuse an image or tile that is too large to decode in one piece."""
    if width * height > max_pixels:
        raise UnreadableSlide(
            f"it has {width * height / 1e6:,.0f} megapixels; the limit for an untiled image is {max_pixels / 1e6:,.0f}"
        )


def check_side_lengths(width: int, height: int) -> None:
    """Converting needs memory for whole rows, and a tiled file can claim any size at no cost."""
    if max(width, height) > MAX_SIDE_PX:
        raise UnreadableSlide(
            f"it has {width:,} x {height:,} pixels; the limit for converting is {MAX_SIDE_PX:,} a side"
        )


def check_channel_count(count: int) -> None:
    if count > MAX_CHANNELS:
        raise UnreadableSlide(f"it has {count:,} channels; the limit is {MAX_CHANNELS}")


def check_plane_count(count: int) -> None:
    if count > MAX_PLANES:
        raise UnreadableSlide(f"it has {count:,} planes; the limit is {MAX_PLANES:,}")
