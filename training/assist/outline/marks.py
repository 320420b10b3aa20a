"""Outlining many points and boxes of one picture, where no view says how large the objects are."""

import math
from collections.abc import Iterator, Sequence

import shapely
from shapely.geometry.base import BaseGeometry

from coverslip.imaging.coordinates import Window
from training.assist.outline.features import Picture
from training.assist.outline.frames import extent
from training.assist.outline.outliner import Outliner
from training.assist.outline.prompts import Click, Prompt

USUAL_SCALE = 0.5
MAX_BOX_PX = 224  # in a frame. Frames overlap by 256 px, so such a box lies wholly in one.


def outline_marks(picture: Picture, marks: Sequence[BaseGeometry]) -> Iterator[tuple[int, BaseGeometry | None]]:
    """The position of each point or box with its outline, or None. They come frame by frame, not in their order."""
    outliner = Outliner(picture)
    prompts = [_prompt_of(mark) for mark in marks]
    frames = [_frame_of(picture, prompt) for prompt in prompts]
    for index in sorted(range(len(marks)), key=lambda index: (frames[index].scale, frames[index].y, frames[index].x)):
        found = outliner.outline(prompts[index], frames[index])
        yield index, found.area if found and not found.is_cut else None


def _prompt_of(mark: BaseGeometry) -> Prompt:
    return Prompt((Click(mark.x, mark.y),)) if isinstance(mark, shapely.Point) else Prompt(box=mark.bounds)


def _frame_of(picture: Picture, prompt: Prompt) -> Window:
    doublings = math.ceil(math.log2(max(1, extent(prompt.bounds) / USUAL_SCALE / MAX_BOX_PX)))
    return picture.framing.on_grid(prompt.bounds, picture.framing.fitting(USUAL_SCALE * 2**doublings))
