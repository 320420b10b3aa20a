"""Following an object out of its frame, so that a long hypha is not cut where the frame ends."""

import shapely
from shapely.geometry.base import BaseGeometry

from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import valid_polygons
from training.assist.outline.features import Picture
from training.assist.outline.frames import FULL_PX, extent
from training.assist.outline.prompts import Click, Prompt

MAX_FRAMES = 4  # each may take a second
# In pixels of a frame.
EDGE_PX = 6  # masks often stop just short of the edge
OVERLAP_PX = 64
MAX_CUT_PX = 512  # what is wider than this at the edge is a region, for which she has to zoom out
MIN_AGREEMENT = 0.5


def follow(picture: Picture, area: BaseGeometry, frame: Window) -> tuple[BaseGeometry, bool]:
    """The area with its continuations in further frames, and whether it is still cut somewhere."""
    seen = _seen_in(picture, frame)
    for _ in range(MAX_FRAMES):
        cuts = _cuts(area, seen, frame.scale)
        if not cuts:
            return area, False
        cut = min(cuts, key=lambda cut: extent(cut.bounds))
        if extent(cut.bounds) > MAX_CUT_PX * frame.scale:
            return area, True
        next_frame = picture.encoded_frame(cut.bounds, frame.scale, FULL_PX, OVERLAP_PX)
        next_frame = next_frame or picture.framing.around(cut.bounds, frame.scale)
        continuation = _continuation(picture, area, cut, seen, next_frame)
        if continuation is None:
            return area, True
        area |= continuation
        seen |= _seen_in(picture, next_frame)
    return area, bool(_cuts(area, seen, frame.scale))


def _seen_in(picture: Picture, frame: Window) -> BaseGeometry:
    """The frame without its rim, and all that lies beyond the slide's edge, where no object goes on."""
    slide = shapely.box(0, 0, picture.reader.width, picture.reader.height)
    rim = EDGE_PX * frame.scale
    beyond = slide.buffer(frame.width * frame.scale) - slide.buffer(-frame.scale)
    return (frame.box | beyond).buffer(-rim, join_style="mitre")


def _cuts(area: BaseGeometry, seen: BaseGeometry, scale: float) -> list[shapely.Polygon]:
    return [part for part in valid_polygons(area - seen) if part.area > scale**2]


def _continuation(
    picture: Picture, area: BaseGeometry, cut: shapely.Polygon, seen: BaseGeometry, frame: Window
) -> BaseGeometry | None:
    """The next frame's candidate that agrees best with the area where both frames see, if any does."""
    near_cut = shapely.MultiPolygon(valid_polygons(area & cut.buffer(OVERLAP_PX * frame.scale)))
    x, y = shapely.maximum_inscribed_circle(near_cut).coords[0]
    overlap = seen & frame.box
    known = area & overlap

    def agreement(other: BaseGeometry) -> float:
        return (other & known).area / ((other & overlap) | known).area

    candidates = picture.candidates(frame, Prompt((Click(x, y),)))
    best = max((candidate.area for candidate in candidates), key=agreement, default=None)
    return best if best and agreement(best) >= MIN_AGREEMENT else None
