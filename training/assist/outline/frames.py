"""Which squares of a slide the network looks at. A frame is a `Window` that is encoded as one picture."""

import math
from dataclasses import dataclass

from coverslip.imaging.coordinates import Bounds, Window

FULL_PX = 1024  # the size that the network learnt from. Tiles of 448 px lost 0.05 of IoU.
CLOSE_UP_PX = 448
MIN_SCALE = 0.25  # level-0 pixels to a frame's pixel: further enlarging only blurs
VIEW_MARGIN = 1.15  # a frame is this much larger than its part of the view, so that a small pan needs no new one
ENLARGEMENT = 1.25  # the network sees a view at least this much larger than the screen shows it, if two frames can
SCALE_TOLERANCE = 1.3


@dataclass(frozen=True)
class Framing:
    """Places frames on a slide of this size."""

    width: int
    height: int

    def around(self, bounds: Bounds, scale: float, size: int = FULL_PX) -> Window:
        """The frame with these bounds in its middle, moved to lie on the slide as far as it can."""
        side = size * scale
        x = min((bounds[0] + bounds[2] - side) / 2, self.width - side)
        y = min((bounds[1] + bounds[3] - side) / 2, self.height - side)
        return Window(max(0, x), max(0, y), size, size, scale)

    def fitting(self, scale: float) -> float:
        """The scale, or a finer one if that shows the whole slide."""
        return max(MIN_SCALE, min(scale, max(self.width, self.height) / FULL_PX))

    def view_parts(self, bounds: Bounds, screen_scale: float) -> tuple[list[Bounds], float]:
        """A view, whole or in halves, and the scale at which each part fits into a frame."""
        x0, y0, x1, y1 = bounds
        if x1 - x0 > y1 - y0:
            halves = [(x0, y0, (x0 + x1) / 2, y1), ((x0 + x1) / 2, y0, x1, y1)]
        else:
            halves = [(x0, y0, x1, (y0 + y1) / 2), (x0, (y0 + y1) / 2, x1, y1)]
        wanted = max(MIN_SCALE, screen_scale / ENLARGEMENT)
        whole = self.fitting(max(wanted, extent(bounds) * VIEW_MARGIN / FULL_PX))
        if whole <= wanted:
            return [bounds], whole
        return halves, self.fitting(max(wanted, extent(halves[0]) * VIEW_MARGIN / FULL_PX))

    def on_grid(self, bounds: Bounds, scale: float) -> Window:
        """The nearest of the frames that overlap by a quarter, so that marks in one area share a frame."""
        side = FULL_PX * scale
        x = _nearest_start((bounds[0] + bounds[2]) / 2, side, self.width)
        y = _nearest_start((bounds[1] + bounds[3]) / 2, side, self.height)
        return Window(x, y, FULL_PX, FULL_PX, scale)

    def room(self, frame: Window, bounds: Bounds) -> float:
        """The frame's pixels between the bounds and its nearest edge beyond which the slide goes on."""
        x0, y0, x1, y1 = frame.bounds
        gaps = [math.inf]
        if x0 > 0:
            gaps.append(bounds[0] - x0)
        if y0 > 0:
            gaps.append(bounds[1] - y0)
        if x1 < self.width - frame.scale:
            gaps.append(x1 - bounds[2])
        if y1 < self.height - frame.scale:
            gaps.append(y1 - bounds[3])
        return min(gaps) / frame.scale


def extent(bounds: Bounds) -> float:
    """The longer side."""
    return max(bounds[2] - bounds[0], bounds[3] - bounds[1])


def has_scale(frame: Window, scale: float) -> bool:
    return scale / SCALE_TOLERANCE <= frame.scale <= scale * SCALE_TOLERANCE


def _nearest_start(centre: float, side: float, length: int) -> float:
    spare = length - side
    if spare <= 0:
        return 0
    steps = math.ceil(spare / (side * 0.75))
    index = round((centre - side / 2) / spare * steps)
    return min(max(0, index), steps) * spare / steps
