"""From a prompt to an outline. The viewer's tool, bulk outlining and `convert` all come through `Outliner.outline`."""

from dataclasses import dataclass, replace

import shapely
from shapely.geometry.base import BaseGeometry

from annotations.shapes.geometry import valid_area
from coverslip.imaging.coordinates import Bounds, Window
from coverslip.imaging.raster import valid_polygons
from training.assist.outline.candidates import Candidate, contrast
from training.assist.outline.features import Picture
from training.assist.outline.following import follow
from training.assist.outline.frames import CLOSE_UP_PX, FULL_PX, MIN_SCALE, extent
from training.assist.outline.prompts import Click, Prompt

# Lengths are in pixels of a frame. The figures were chosen on training and validation tiles of three data sets.
CONVINCING_QUALITY = 0.6
CONVINCING_CONTRAST = 1.2
GUESSED_BOXES_PX = (28, 48, 80, 140)
MAX_OBJECT_SHARE = 0.25  # of a frame. A larger mask is usually the ground that the object lies on.
MAX_GROWTH = 8  # by one further click. Given two separate objects, the network may answer with their ground.
SMALL_PX = 18
CLOSE_UP_OBJECT_PX = 64
ROOM_PX = 16
SIMPLIFY_PX = 0.7
SLIVER_PX = 2
TRUSTED_IOU = 0.8  # more than a click reaches on average


@dataclass(frozen=True)
class KnownOutline:
    """What the project's model has found at the first click, and the IoU that such findings have with people's."""

    area: BaseGeometry
    expected_iou: float


@dataclass(frozen=True)
class Outline:
    """`is_cut` says that the object goes on beyond `area`. `quality` is that of the first gesture's candidate."""

    area: BaseGeometry
    quality: float
    frame: Window
    is_cut: bool = False
    is_known: bool = False


@dataclass(frozen=True)
class Outliner:
    """`neighbours` are points that each mark one object, so that an outline should hold no second one."""

    picture: Picture
    neighbours: shapely.STRtree | None = None

    def outline(self, prompt: Prompt, frame: Window, known: KnownOutline | None = None) -> Outline | None:
        """`frame` is where the first gesture is looked at. None if no object is found."""
        found = self._first_outline(prompt.first, frame, known)
        if found and prompt != prompt.first:
            found = self._corrected(found, prompt)
        if found is None:
            return None
        area = self._finished(found)
        return None if area.is_empty else replace(found, area=area)

    def frame_for(self, bounds: Bounds, scale: float, size: int = FULL_PX, room_px: float = ROOM_PX) -> Window:
        """An encoded frame that has the bounds, or else a new one. It is coarser if they would not fit."""
        scale = max(scale, extent(bounds) / (size - 4 * room_px))
        encoded = self.picture.encoded_frame(bounds, scale, size, room_px)
        return encoded or self.picture.framing.around(bounds, scale, size)

    def _first_outline(self, prompt: Prompt, frame: Window, known: KnownOutline | None) -> Outline | None:
        if known and known.expected_iou >= TRUSTED_IOU:
            return Outline(known.area, known.expected_iou, frame, is_known=True)
        best = self._best_candidate(prompt, frame)
        if known and (best is None or best.quality < known.expected_iou):
            return Outline(known.area, known.expected_iou, frame, is_known=True)
        close_up = self._close_up(prompt, best, frame)
        if close_up and (closer := self._best_candidate(prompt, close_up)):
            best = closer
            frame = close_up
        if best is None:
            return None
        if prompt.box:
            return Outline(best.area & shapely.box(*prompt.box), best.quality, frame)
        area, is_cut = follow(self.picture, best.area, frame)
        return Outline(area, best.quality, frame, is_cut)

    def _best_candidate(self, prompt: Prompt, frame: Window) -> Candidate | None:
        """Where a click gives nothing convincing, as among crowded nuclei, boxes around it are tried too.

        A box always scores well, so the quality of such a guess says nothing, and is 0.
        """
        candidates = self.picture.candidates(frame, prompt)
        best = self._most_plausible(candidates, frame)
        if prompt.box:
            return best
        if best and self._is_one_object(best, frame):
            if best.quality >= CONVINCING_QUALITY:
                return best
            if contrast(self.picture.reader, best.area) >= CONVINCING_CONTRAST:
                return Candidate(best.area, CONVINCING_QUALITY)
        for side in GUESSED_BOXES_PX:
            box = prompt.inside[0].buffer(side / 2 * frame.scale).bounds
            candidates += self.picture.nearby_candidates(frame, Prompt(prompt.clicks, box))
        guessed = self._most_plausible(candidates, frame)
        return guessed and Candidate(guessed.area, 0)

    def _most_plausible(self, candidates: list[Candidate], frame: Window) -> Candidate | None:
        def plausibility(candidate: Candidate) -> tuple[bool, float]:
            return self._is_one_object(candidate, frame), candidate.quality

        return max(candidates, key=plausibility, default=None)

    def _is_one_object(self, candidate: Candidate, frame: Window) -> bool:
        if self.neighbours and len(self.neighbours.query(candidate.area, "contains")) > 1:
            return False
        return candidate.area.area <= MAX_OBJECT_SHARE * (FULL_PX * frame.scale) ** 2

    def _close_up(self, prompt: Prompt, best: Candidate | None, frame: Window) -> Window | None:
        """A finer frame for an object that is only a few cells of the mask wide, if the slide has the detail."""
        bounds = prompt.box or (best.area.bounds if best else prompt.bounds)
        if extent(bounds) >= SMALL_PX * frame.scale or frame.scale < 1.5 * MIN_SCALE:
            return None
        scale = max(MIN_SCALE, frame.scale / 8, extent(bounds) / CLOSE_UP_OBJECT_PX)
        return self.frame_for(bounds, scale, CLOSE_UP_PX, CLOSE_UP_OBJECT_PX)

    def _corrected(self, first: Outline, prompt: Prompt) -> Outline:
        """The first outline after further clicks. Each corrects what the one before has left, as the user saw it."""
        frame = first.frame
        if self.picture.framing.room(frame, prompt.bounds) < ROOM_PX:
            frame = self.frame_for(prompt.bounds, frame.scale)
        area = first.area
        for step in prompt.corrections:
            box = step.box
            if box is None and first.quality < CONVINCING_QUALITY:  # or it would spread over the neighbours again
                reached = [point.buffer(ROOM_PX / 2 * frame.scale) for point in step.inside]
                box = shapely.union_all([area, *reached]).bounds
            for candidate in self.picture.candidates(frame, Prompt(step.clicks, box), area):
                if candidate.area.area <= MAX_GROWTH * area.area and self._is_one_object(candidate, frame):
                    area = candidate.area
        area, is_cut = follow(self.picture, area, frame)
        return self._obeying(replace(first, area=area, is_cut=is_cut), prompt, frame)

    def _obeying(self, outline: Outline, prompt: Prompt, frame: Window) -> Outline:
        """Where the network has passed over a click, the object under that click is added or cut out."""
        area = outline.area
        for click in prompt.clicks:
            if area.intersects(click.point) == click.inside:
                continue
            alone = Prompt((Click(click.x, click.y),))
            clicked = self._best_candidate(alone, frame)
            opposed = prompt.outside if click.inside else prompt.inside
            if clicked and not any(map(clicked.area.intersects, opposed)) and not clicked.area.covers(area.centroid):
                piece = clicked.area | click.point.buffer(SLIVER_PX * frame.scale)
            else:
                piece = click.point.buffer(GUESSED_BOXES_PX[0] / 4 * frame.scale)
            area = area | piece if click.inside else _without_slivers(area - piece, frame.scale)
        return replace(outline, area=area)

    def _finished(self, outline: Outline) -> BaseGeometry:
        """With few vertices, on the slide, and without specks."""
        on_slide = outline.area & shapely.box(0, 0, self.picture.reader.width, self.picture.reader.height)
        parts = valid_polygons(on_slide.simplify(SIMPLIFY_PX * outline.frame.scale))
        large = [part for part in parts if part.area >= (SLIVER_PX * outline.frame.scale) ** 2]
        return valid_area(shapely.set_precision(shapely.MultiPolygon(large), 0.01))


def _without_slivers(area: BaseGeometry, scale: float) -> BaseGeometry:
    return area.buffer(-SLIVER_PX * scale / 2).buffer(SLIVER_PX * scale / 2)
