"""The squares in which the preview looks at slides, and the scale that it looks at."""

import math
from dataclasses import dataclass

from coverslip.imaging.coordinates import Bounds, Window
from coverslip.slides.models import Slide
from training.assist.view import View

STRIDE_PX = 4  # working pixels to a pixel of the preview
BLOCK_PX = 28  # a whole number of strides, and of the transformer's patches
TILE_PX = 12 * BLOCK_PX
MARGIN_PX = BLOCK_PX
MAX_VIEW_PIXELS = 1_600_000
SCALE_STEPS = 4  # to an octave, so that slides of nearly the same pixel size are read alike


@dataclass(frozen=True)
class Tile:
    """A square of a slide, with `scale` level-0 pixels to a working pixel."""

    slide: Slide
    plane: int | None
    scale: float
    column: int
    row: int

    @property
    def key(self) -> tuple[object, ...]:
        """Equal only for the same pixels."""
        windows = tuple(self.slide.project.windows) if self.slide.channels else ()
        return self.slide.pk, self.slide.sha256, windows, self.plane, self.scale, self.column, self.row

    @property
    def window(self) -> Window:
        """At the slide's edge it is smaller, but still made of whole blocks."""
        cell = _grid(self.slide, self.scale).cell(self.column, self.row, TILE_PX)
        return cell.part(0, 0, _whole_blocks(cell.width), _whole_blocks(cell.height))

    @property
    def map_window(self) -> Window:
        """The same area in the preview's own pixels."""
        window = self.window
        return Window(window.x, window.y, window.width // STRIDE_PX, window.height // STRIDE_PX, self.scale * STRIDE_PX)


def working_scale(view: View, finest: float) -> float:
    """The power of two nearest to the screen's scale: people choose a zoom at which they can see what they mean."""
    x0, y0, x1, y1 = view.bounds
    scale = max(finest, 2.0 ** round(math.log2(view.scale)))
    while (x1 - x0) * (y1 - y0) / scale**2 > MAX_VIEW_PIXELS:
        scale *= 2
    return scale


def matching_scale(slide: Slide, viewed: Slide, viewed_scale: float) -> float:
    """The scale at which tissue is as large on this slide as on the viewed one."""
    if not (slide.mpp and viewed.mpp):
        return viewed_scale
    steps = round(SCALE_STEPS * math.log2(viewed.mpp / slide.mpp))
    return viewed_scale * 2 ** (steps / SCALE_STEPS)


def tiles_within(slide: Slide, plane: int | None, scale: float, bounds: Bounds) -> list[Tile]:
    """Row by row."""
    cells = _grid(slide, scale).cells(TILE_PX, bounds)
    return [Tile(slide, plane, scale, column, row) for column, row in cells]


def _grid(slide: Slide, scale: float) -> Window:
    return Window.covering(slide.width, slide.height, scale)


def _whole_blocks(pixels: int) -> int:
    return math.ceil(pixels / BLOCK_PX) * BLOCK_PX
