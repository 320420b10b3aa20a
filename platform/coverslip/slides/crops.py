"""The squares of slides that galleries and strips show as small pictures."""

from dataclasses import dataclass

from coverslip.imaging.coordinates import Bounds
from coverslip.slides.models import Slide

USUAL_SIDE_UM = 44
USUAL_SIDE_PX = 160  # on a slide without a pixel size
MIN_SIDE_PX = 32
MAX_SIDE_PX = 16384
MARGIN_FACTOR = 1.2


@dataclass(frozen=True)
class CropSquare:
    """A square of level-0 pixels."""

    slide_id: int
    x: int
    y: int
    side: int

    @classmethod
    def around(cls, slide: Slide, bounds: Bounds, usual: float | None = None) -> "CropSquare":
        """The square around the bounds. Its side is the `usual` one in pixels, unless the bounds need more."""
        x0, y0, x1, y1 = bounds
        needed_side = MARGIN_FACTOR * max(x1 - x0, y1 - y0)
        wanted_side = max(usual or usual_side(slide), MIN_SIDE_PX, needed_side)
        side = round(min(wanted_side, slide.width, slide.height, MAX_SIDE_PX))
        x = _centred_start(x0, x1, side, slide.width)
        y = _centred_start(y0, y1, side, slide.height)
        return cls(slide.pk, x, y, side)

    @property
    def picture(self) -> str:
        """The URL of its picture."""
        return f"/api/slides/{self.slide_id}/crop/?x={self.x}&y={self.y}&side={self.side}"

    @property
    def link(self) -> str:
        """The URL that opens the viewer at this place."""
        half = self.side // 2
        return f"/slides/{self.slide_id}/#x={self.x + half}&y={self.y + half}&scale={self.side / 400:.3g}"


def usual_side(slide: Slide) -> float:
    return USUAL_SIDE_UM / slide.mpp if slide.mpp else USUAL_SIDE_PX


def _centred_start(low: float, high: float, side: int, slide_length: int) -> int:
    """Along one axis, where a square starts that is centred on `low` to `high`, but stays within the slide."""
    start = round((low + high - side) / 2)
    return min(max(0, start), slide_length - side)
