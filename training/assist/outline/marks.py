"""Outlining many points and boxes of one slide, where no view says how large the objects are."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import shapely
from shapely.geometry.base import BaseGeometry

from annotations.shapes.geometry import valid_area
from coverslip.errors import CoverslipError
from coverslip.imaging.coordinates import Window
from coverslip.imaging.reader import SlideReader
from coverslip.wording import counted
from training.assist.outline.features import Picture, forget_frames
from training.assist.outline.frames import Framing, extent
from training.assist.outline.loading import load_network
from training.assist.outline.outliner import Outliner
from training.assist.outline.prompts import Click, Prompt
from training.assist.outline.sam import Sam

USUAL_SCALE = 0.5
MAX_BOX_PX = 224  # in a frame. Frames overlap by 256 px, so such a box lies wholly in one.


@dataclass(frozen=True)
class Mark:
    """A point or a box. Without a `plane`, it is looked at in the all-in-focus picture."""

    geometry: BaseGeometry
    plane: int | None = None

    @property
    def prompt(self) -> Prompt:
        if isinstance(self.geometry, shapely.Point):
            return Prompt((Click(self.geometry.x, self.geometry.y),))
        return Prompt(box=self.geometry.bounds)


@contextmanager
def own_network() -> Iterator[Sam]:
    """A network for one job or command. Nothing of it stays in memory."""
    try:
        yield load_network()
    finally:
        forget_frames()


def outline_marks(
    network: Sam, reader: SlideReader, marks: Sequence[Mark], only: Iterable[int] | None = None
) -> Iterator[tuple[int, BaseGeometry | None]]:
    """The position of each mark with its outline, or None. They come frame by frame, and not in their order.

    `only` has the positions of those to outline. The others still keep these from spreading over them.
    """
    outliners = {plane: _outliner(network, reader, marks, plane) for plane in {mark.plane for mark in marks}}
    framing = Framing(reader.width, reader.height)
    positions = range(len(marks)) if only is None else only
    frames = {position: _frame_of(marks[position], framing) for position in positions}

    def place(position: int) -> tuple[float, ...]:
        frame = frames[position]
        return marks[position].plane or 0, frame.scale, frame.y, frame.x

    for position in sorted(frames, key=place):
        mark = marks[position]
        found = outliners[mark.plane].outline(mark.prompt, frames[position])
        if found is None or found.is_cut:
            yield position, None
            continue
        area = valid_area(found.area & mark.geometry) if mark.prompt.box else found.area  # the box may be turned
        yield position, None if area.is_empty else area


def _outliner(network: Sam, reader: SlideReader, marks: Sequence[Mark], plane: int | None) -> Outliner:
    points = {mark.geometry for mark in marks if mark.plane == plane and isinstance(mark.geometry, shapely.Point)}
    key = (reader.path, plane, reader.display)
    if plane is not None and reader.planes > 1:
        if plane >= reader.planes:
            raise CoverslipError(
                f"A mark is on plane {plane + 1}, and the slide has {counted(reader.planes, 'plane')}."
            )
        reader = reader.plane(plane)
    return Outliner(Picture(network, reader, key), shapely.STRtree(list(points)))


def _frame_of(mark: Mark, framing: Framing) -> Window:
    bounds = mark.geometry.bounds
    doublings = math.ceil(math.log2(max(1, extent(bounds) / USUAL_SCALE / MAX_BOX_PX)))
    return framing.on_grid(bounds, framing.fitting(USUAL_SCALE * 2**doublings))
