"""Display windows: which values of a channel are shown as black and as full colour, and how images share them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ImageColor

from coverslip.imaging.channels import StoredChannel, check_colour, check_range
from coverslip.imaging.colour import RGB

SHOWN_AT_FIRST = 8  # more channels than this add up to white
MOST_OVERLAP = 2  # many markers seldom lie in one place
BRIGHT_IMAGES_QUANTILE = 0.9
SIMILAR_WITHIN = 0.25  # of a window's width
EXPOSURE_RANGE = (0.5, 1.1)
CHOSEN_EXPOSURE_RANGE = (0.25, 4)
BRIGHT_GROUND_SHARE = 0.95


@dataclass(frozen=True)
class ChannelWindow:
    """Values up to `low` are black, and those from `high` on have the full `colour`."""

    key: str
    low: float
    high: float
    colour: str
    shown: bool = True
    chosen: bool = False
    """A person has set it, so it no longer follows the images."""
    has_bright_ground: bool = False
    """The images are in transmitted light, where the brightness of the ground only tells the exposure."""
    fitted_low: float | None = None
    """The images' background when a person set it. She may raise `low` far above that, to hide a weak glow."""

    def __post_init__(self) -> None:
        check_range(self.low, self.high)
        check_colour(self.colour)

    @property
    def width(self) -> float:
        return self.high - self.low

    @property
    def background(self) -> float:
        return self.low if self.fitted_low is None else self.fitted_low

    def suits(self, channel: StoredChannel) -> bool:
        """Whether it can show the image. It cannot show one with another offset or, in transmitted light, exposure."""
        own = channel.brightness
        if self.is_transmitted_light(channel):
            least, most = CHOSEN_EXPOSURE_RANGE if self.chosen else EXPOSURE_RANGE
            return least * self.width <= own.high - self.low <= most * self.width
        return own.darkest < self.high and own.high > min(self.low, self.background) - self.width

    def is_transmitted_light(self, channel: StoredChannel) -> bool:
        """One image alone cannot tell: a negative field with some mucus looks much the same."""
        return self.has_bright_ground and channel.brightness.has_bright_ground

    def is_similar(self, other: "ChannelWindow") -> bool:
        largest_shift = max(abs(self.low - other.low), abs(self.high - other.high))
        is_near = largest_shift <= SIMILAR_WITHIN * min(self.width, other.width)
        return is_near and self.has_bright_ground == other.has_bright_ground

    def to_8_bits(self, values: NDArray[Any]) -> NDArray[np.uint8]:
        scaled = np.subtract(values, self.low, dtype=np.float32 if values.itemsize <= 2 else np.float64)
        scaled *= 255 / self.width
        np.fmax(scaled, 0, out=scaled)  # which also makes NaN black
        return np.asarray(np.rint(np.minimum(scaled, 255)), np.uint8)


Display = tuple[ChannelWindow, ...]
"""A window for each channel of one image, in their order."""


def own_window(channel: StoredChannel, index: int = 0) -> ChannelWindow:
    """The window that suits this image alone. `index` is the channel's place in it."""
    brightness = channel.brightness
    return ChannelWindow(
        key=channel.key,
        low=brightness.low,
        high=brightness.high,
        colour=channel.colour,
        shown=index < SHOWN_AT_FIRST,
        has_bright_ground=brightness.has_bright_ground,
    )


def display_for(channels: Sequence[StoredChannel], windows: Iterable[ChannelWindow]) -> Display:
    """Each channel's shared window. Its own stands in where there is none, or where that cannot show it."""
    shared = {window.key: window for window in windows}
    display = []
    for index, channel in enumerate(channels):
        own = own_window(channel, index)
        window = shared.get(channel.key, own)
        if not window.suits(channel):
            window = replace(own, colour=window.colour, shown=window.shown)
        display.append(window)
    return tuple(display)


def outside_windows(channels: Sequence[StoredChannel], windows: Iterable[ChannelWindow]) -> list[StoredChannel]:
    """The channels that their shared window cannot show."""
    shared = {window.key: window for window in windows}
    return [channel for channel in channels if channel.key in shared and not shared[channel.key].suits(channel)]


def with_room_for_overlap(channels: Sequence[StoredChannel]) -> tuple[StoredChannel, ...]:
    """The channels, with wider windows for those whose colours add up, such as green and yellow. They would glare."""
    colours = np.array([ImageColor.getrgb(channel.colour) for channel in channels]) / 255
    total = colours[:SHOWN_AT_FIRST].sum(axis=0)
    widened = []
    for channel, colour in zip(channels, colours, strict=True):
        own = channel.brightness
        overlap = float(np.clip((total * colour).max(), 1, MOST_OVERLAP))
        if overlap > 1 and not own.has_bright_ground and not own.is_empty:
            high = own.low + overlap * (own.high - own.low)
            own = replace(own, high=round(high) if channel.is_integer else high)
        widened.append(replace(channel, brightness=own))
    return tuple(widened)


def fit_windows(images: Iterable[Sequence[StoredChannel]]) -> list[ChannelWindow]:
    """One window for each kind of channel: from the usual background to the signal of the brighter images.

    Empty fields count only while there is nothing else. Colours are those of the first image.
    """
    first_windows: dict[str, ChannelWindow] = {}
    channels_by_key = defaultdict(list)
    for channels in images:
        for index, channel in enumerate(channels):
            first_windows.setdefault(channel.key, own_window(channel, index))
            channels_by_key[channel.key].append(channel.brightness)
    windows = []
    for key, first in first_windows.items():
        with_signal = [brightness for brightness in channels_by_key[key] if not brightness.is_empty]
        counted = with_signal or channels_by_key[key]
        low = float(np.quantile([brightness.low for brightness in counted], 0.5, method="lower"))
        widths = [brightness.high - brightness.low for brightness in counted]
        width = float(np.quantile(widths, BRIGHT_IMAGES_QUANTILE, method="nearest"))
        bright_share = float(np.mean([brightness.has_bright_ground for brightness in counted]))
        windows.append(replace(first, low=low, high=low + width, has_bright_ground=bright_share >= BRIGHT_GROUND_SHARE))
    return windows


def add_channel(picture: RGB, values: NDArray[Any], window: ChannelWindow) -> None:
    """Add a channel's light to the picture. The values have one sample, or three for RGB."""
    light = window.to_8_bits(values)
    if light.shape[2] == 1:
        light = np.asarray(cv2.cvtColor(light, cv2.COLOR_GRAY2RGB), np.uint8)
    tint = np.diag(ImageColor.getrgb(window.colour)) / 255
    cv2.add(picture, cv2.transform(light, tint), dst=picture)
