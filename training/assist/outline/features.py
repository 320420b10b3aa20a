"""A picture with the encoded frames that are kept of it, and the candidates that prompts give in them."""

from collections.abc import Hashable
from dataclasses import dataclass

import shapely
from shapely.geometry.base import BaseGeometry

from coverslip.imaging.coordinates import Bounds, Window
from coverslip.imaging.reader import SlideReader
from training.assist.outline import sam
from training.assist.outline.candidates import Candidate, candidate_of, mask_of
from training.assist.outline.frames import Framing, has_scale
from training.assist.outline.prompts import Prompt
from training.assist.resources import Memory

MEMORY_MB = 128  # 16 full frames
NEARBY_CELLS = 20


def _bytes_of(features: sam.Features) -> int:
    return sum(values.nbytes for values in features)


_memory = Memory[sam.Features](MEMORY_MB, _bytes_of)


def forget_frames() -> None:
    """For the end of a job. Unlike the assistant, a worker does not forget what is unused by itself."""
    _memory.clear()


@dataclass(frozen=True)
class Picture:
    """`key` is the same for the same pixels. It is not the reader, which would keep an erased slide's file open."""

    network: sam.Sam
    reader: SlideReader
    key: Hashable

    @property
    def framing(self) -> Framing:
        return Framing(self.reader.width, self.reader.height)

    def encoded_frame(self, bounds: Bounds, scale: float, size: int, room_px: float) -> Window | None:
        """Of the kept frames of this size and about this scale, the one with most room around the bounds, if enough."""
        frames = []
        for key, frame in _memory.stored_keys():
            if key == self.key and frame.width == size and has_scale(frame, scale):
                frames.append(frame)
        best = max(frames, key=lambda frame: self.framing.room(frame, bounds), default=None)
        return best if best and self.framing.room(best, bounds) >= room_px else None

    def features(self, frame: Window) -> sam.Features:
        return _memory.encoded((self.key, frame), lambda: self.network.encode(self.reader.read(frame)))

    def candidates(self, frame: Window, prompt: Prompt, earlier: BaseGeometry | None = None) -> list[Candidate]:
        return self._decode(self.features(frame), frame, prompt, earlier)

    def nearby_candidates(self, frame: Window, prompt: Prompt) -> list[Candidate]:
        """From only the cells around the prompt, which takes a tenth of the time."""
        x, y = shapely.box(*prompt.bounds).centroid.coords[0]
        last = frame.width // sam.CELL_PX - NEARBY_CELLS
        column = min(max(0, int((x - frame.x) / frame.scale / sam.CELL_PX) - NEARBY_CELLS // 2), last)
        row = min(max(0, int((y - frame.y) / frame.scale / sam.CELL_PX) - NEARBY_CELLS // 2), last)
        side = NEARBY_CELLS * sam.CELL_PX
        left = column * sam.CELL_PX
        top = row * sam.CELL_PX
        features = []
        for values, stride in zip(self.features(frame), sam.STRIDES, strict=True):
            features.append(values[top // stride : (top + side) // stride, left // stride : (left + side) // stride])
        return self._decode(features, frame.part(left, top, side, side), prompt, None)

    def _decode(
        self, features: sam.Features, frame: Window, prompt: Prompt, earlier: BaseGeometry | None
    ) -> list[Candidate]:
        points = []
        if prompt.box:
            points += [(*prompt.box[:2], sam.TOP_LEFT), (*prompt.box[2:], sam.BOTTOM_RIGHT)]
        for click in prompt.clicks:
            points.append((click.x, click.y, sam.INSIDE if click.inside else sam.OUTSIDE))
        in_frame = [((x - frame.x) / frame.scale, (y - frame.y) / frame.scale, label) for x, y, label in points]
        cells = frame.width // sam.MASK_STRIDE
        grid = Window(frame.x, frame.y, cells, cells, frame.scale * sam.MASK_STRIDE)
        masks = self.network.decode(features, in_frame, None if earlier is None else mask_of(earlier, grid))
        candidates = [candidate_of(mask.logits, mask.score, grid, prompt) for mask in masks]
        return [candidate for candidate in candidates if not candidate.area.is_empty]
