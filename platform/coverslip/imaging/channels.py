"""The channels of an image that keeps its own values: a fluorescence image, or any with more than 8 bits."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

WHITE = "#ffffff"
RED_GREEN_BLUE = ("#ff0000", "#00ff00", "#0000ff")
# Green and magenta come first, since people who cannot tell red from green can tell these apart.
SPARE_COLOURS = ("#00ff00", "#ff00ff", "#0000ff", "#ffff00", "#00ffff", "#ff0000", "#ff8000", WHITE)
DYE_COLOURS = {
    "dapi|hoechst|calcofluor|blankophor": "#0000ff",
    "fitc|gfp|488": "#00ff00",
    "cy ?3|tritc": "#ffff00",
    "texas|rfp|mcherry|594": "#ff0000",
    "cy ?5|647": "#ff00ff",
}
MAX_NAME_LENGTH = 60


@dataclass(frozen=True)
class Channel:
    """A channel as its file describes it. What the file does not say is empty."""

    name: str = ""
    colour: str = ""  # as #rrggbb


@dataclass(frozen=True)
class Brightness:
    """How bright one channel of one image is, in its own values. Hot pixels and single specks do not count."""

    darkest: float
    low: float
    """With `high`, the window that suits this image alone."""
    high: float
    is_empty: bool = False
    """It shows nothing but noise, so its window is a guess."""
    has_bright_ground: bool = False

    def __post_init__(self) -> None:
        check_range(self.low, self.high)


@dataclass(frozen=True)
class StoredChannel:
    """A channel of an imported image. A grey or an RGB picture has a single one."""

    name: str
    colour: str
    dtype: str
    brightness: Brightness

    def __post_init__(self) -> None:
        check_colour(self.colour)

    @property
    def is_integer(self) -> bool:
        return "int" in self.dtype

    @property
    def key(self) -> str:
        """Channels with the same key share a window. Values of different types have different scales."""
        return f"{self.name} ({self.dtype})"


def check_range(low: float, high: float) -> None:
    if not (math.isfinite(high - low) and low < high):
        raise ValueError("a window's lower end must lie below its upper end")


def check_colour(colour: str) -> None:
    if not re.fullmatch("#[0-9a-f]{6}", colour):
        raise ValueError("a colour must be given as #rrggbb")


def hex_colour(red: int, green: int, blue: int) -> str:
    return f"#{red:02x}{green:02x}{blue:02x}"


def dye_colour(name: str) -> str:
    """The usual colour of a well-known dye, or an empty string."""
    for pattern, colour in DYE_COLOURS.items():
        if re.search(pattern, name.casefold()):
            return colour
    return ""


def complete_channels(channels: Sequence[Channel]) -> list[Channel]:
    """The channels, each with a colour and with a name that no other has."""
    colours = [channel.colour.lower() or dye_colour(channel.name) for channel in channels]
    palette = {1: (WHITE,), 3: RED_GREEN_BLUE}.get(len(channels), SPARE_COLOURS)
    names: Counter[str] = Counter()
    completed = []
    for index, channel in enumerate(channels):
        name = _printable(channel.name) or f"Channel {index + 1} of {len(channels)}"
        names[name] += 1
        if names[name] > 1:
            name = f"{name} #{names[name]}"
        if not colours[index]:
            unused = [colour for colour in palette if colour not in colours]
            colours[index] = unused[0] if unused else palette[index % len(palette)]
        completed.append(Channel(name, colours[index]))
    return completed


def _printable(name: str) -> str:
    return "".join(filter(str.isprintable, name)).strip()[:MAX_NAME_LENGTH]
