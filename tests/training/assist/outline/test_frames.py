import pytest
import shapely

from training.assist.outline.frames import Framing
from training.assist.outline.marks import MAX_BOX_PX

SLIDE = Framing(100_000, 60_000)


@pytest.mark.parametrize("screen", [(1050, 700), (1600, 950), (3800, 2000), (700, 1100), (2500, 400)])
@pytest.mark.parametrize("scale", [0.05, 0.7, 1, 16])
def test_at_most_two_frames_hold_any_view_and_a_small_pan_of_it(screen, scale):
    view = (5000, 5000, 5000 + screen[0] * scale, 5000 + screen[1] * scale)
    parts, frame_scale = SLIDE.view_parts(view, scale)
    assert len(parts) <= 2
    assert shapely.union_all([shapely.box(*part) for part in parts]).equals(shapely.box(*view))
    for part in parts:
        panned = [edge + 20 * scale for edge in part]
        assert SLIDE.room(SLIDE.around(part, frame_scale), panned) >= 0


def test_a_slide_smaller_than_the_view_fills_one_frame():
    parts, scale = Framing(512, 300).view_parts((0, 0, 512, 300), 2)
    assert (len(parts), scale) == (1, 0.5)


@pytest.mark.parametrize("width", [200, 513, 900, 5000])
def test_every_box_lies_wholly_in_its_frame_of_the_grid(width):
    framing = Framing(width, width)
    side = MAX_BOX_PX * 0.5
    for start in range(0, int(width - side), 7):
        box = (start, start, start + side, start + side)
        assert framing.room(framing.on_grid(box, 0.5), box) > 0
