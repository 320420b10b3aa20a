"""How a model sees images that keep their own values. It never changes once the model is trained."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from coverslip.imaging.channels import StoredChannel
from coverslip.imaging.conversion import eight_bits
from coverslip.imaging.display import ChannelWindow, fit_windows, outside_windows
from coverslip.imaging.reader import SlideReader, open_slide
from coverslip.wording import listed


@dataclass(frozen=True)
class ModelInput:
    """Without `windows`, the model has learnt only from 8-bit pictures, and gets other images squeezed into 8 bits."""

    windows: tuple[ChannelWindow, ...] = ()
    channel_sets: tuple[tuple[str, ...], ...] = ()
    """The keys of the channels, for each kind of image that it has learnt from."""

    @classmethod
    def fitted(cls, images: Sequence[Sequence[StoredChannel]], shared: Iterable[ChannelWindow]) -> "ModelInput":
        """From the channels of its training images. Of the project's `shared` windows, only chosen ones count."""
        chosen = {window.key: window for window in shared if window.chosen}
        windows = [chosen.get(window.key, window) for window in fit_windows(images)]
        windows.sort(key=lambda window: window.key)
        channel_sets = {_channel_set(channels) for channels in images if channels}
        return cls(tuple(windows), tuple(sorted(channel_sets)))

    def open(self, path: Path) -> SlideReader:
        """A reader of an image with channels."""
        if not self.windows:
            return open_slide(eight_bits.cached_8_bit_copy(path))
        return open_slide(path).through(self.windows)

    def is_similar(self, other: "ModelInput") -> bool:
        """Whether one can stand in for the other. A window that a person has chosen has to be met exactly."""
        if self.channel_sets != other.channel_sets or len(self.windows) != len(other.windows):
            return False
        for ours, theirs in zip(self.windows, other.windows, strict=True):
            is_chosen = ours.chosen or theirs.chosen
            if ours != theirs and (is_chosen or not ours.is_similar(theirs)):
                return False
        return True

    def objection(self, channels: Sequence[StoredChannel]) -> str:
        """Why the model cannot judge an image with these channels, or an empty string."""
        if not self.windows:
            if len(channels) in eight_bits.CHANNEL_COUNTS:
                return ""
            return f"It has {len(channels)} channels; the model has only seen ordinary pictures."
        if not self.channel_sets:
            return ""
        if _channel_set(channels) not in self.channel_sets:
            seen = "; or ".join(listed(keys) for keys in self.channel_sets[:3])
            return f"It has {listed(_channel_set(channels))}; the model has only seen {seen}."
        windows = {window.key: window for window in self.windows}
        for channel in outside_windows(channels, self.windows):
            if not windows[channel.key].is_transmitted_light(channel):
                return f"The values of {channel.name} lie far outside those that the model has seen."
        return ""

    @property
    def description(self) -> str:
        """A sentence for the model's page, if it has windows."""
        ranges = [f"{window.key} from {window.low:g} to {window.high:g}" for window in self.windows if window.shown]
        return f"It sees {listed(ranges, 20)}, whatever the viewer shows." if ranges else ""


def _channel_set(channels: Iterable[StoredChannel]) -> tuple[str, ...]:
    return tuple(sorted(channel.key for channel in channels))
