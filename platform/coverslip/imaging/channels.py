"""The channels of a fluorescence image."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Channel:
    """A channel as its file describes it. What the file does not say is empty."""

    name: str = ""
    colour: str = ""  # as #rrggbb
