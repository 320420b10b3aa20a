"""The magnifications at which places are compared. A pixel of level n is 2 ** n micrometres wide."""

import math
from collections.abc import Collection

from coverslip.slides.models import Slide

CELL_PX = 16  # the network describes one place in each square of this size
ASSUMED_MPP = 0.25  # of slides without a pixel size, which are therefore compared pixel for pixel
COARSEST = 2
FINEST_FOR_WHOLE_SLIDES = -1  # each finer level takes four times as long
WHOLE_SLIDE_PIXELS = 500_000_000
MIN_CELLS_ACROSS = 8
# How many levels from the ideal one still serve. An object that is smaller than a cell is soon lost in it.
FINER_BY = 1.5
COARSER_BY = 0.5


def pixel_size(slide: Slide) -> float:
    return slide.mpp or ASSUMED_MPP


def scale_at(slide: Slide, level: int) -> float:
    """The slide's level-0 pixels to a pixel of this level."""
    return 2.0**level / pixel_size(slide)


def choose_level(slide: Slide, size_level0: float, *, indexed: Collection[int], whole_slides: bool) -> int:
    """The level at which an object of this size fills a cell or two. One that is `indexed` is kept if it is near."""
    widest_cell = min(slide.width, slide.height) / MIN_CELLS_ACROSS
    scale = min(size_level0, widest_cell) / CELL_PX
    finest = math.log2(pixel_size(slide))
    if whole_slides:
        finest = max(finest, FINEST_FOR_WHOLE_SLIDES)
    ideal = max(finest, min(COARSEST, math.log2(scale * pixel_size(slide))))
    near = [level for level in indexed if -FINER_BY <= level - ideal <= COARSER_BY]
    return min(near, key=lambda level: abs(level - ideal), default=math.floor(ideal + COARSER_BY / 2))
