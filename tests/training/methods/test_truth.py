from collections import Counter
from pathlib import Path

import pytest
import shapely

from coverslip.imaging.coordinates import Window
from tests.support.helpers import GLASS, PINK, picture, save_pyramid
from training.methods.data import Dataset, Example, Mark, SlideImage
from training.methods.truth import UNKNOWN, Truth, to_targets

DATA = Dataset(["tinea", "serum", "yeast"], ["tinea", "yeast"], train=[])
OTHER, TINEA, YEAST = 0, 1, 2
REVIEWED = Mark("reviewed", None, shapely.box(0, 0, 150, 150), author=1)


def mark(name, low, high, kind="outline", author=1):
    return Mark(kind, name, shapely.box(low, low, high, high), author)


def along_the_diagonal(marks, label, places):
    tally = Counter((each.kind, each.name) for each in marks)
    example = Example(1, "a", "a", SlideImage(Path(), 200, 200), label, tally=tally, load_marks=lambda: marks)
    truth = to_targets(Truth(example, DATA).codes(Window(0, 0, 200, 200)), DATA)
    return {place: truth[place, place] for place in places}


@pytest.mark.parametrize(
    ("marks", "label", "expected"),
    [
        pytest.param([mark("tinea", 10, 20)], "positive", {15: TINEA, 50: UNKNOWN}, id="unannotated is unknown"),
        pytest.param([mark("serum", 10, 20), mark("yeast", 30, 40)], "", {15: OTHER, 35: YEAST}, id="classes"),
        pytest.param([mark(None, 10, 20)], "", {15: OTHER, 50: UNKNOWN}, id="a rejected finding is background"),
        pytest.param([], "negative", {15: OTHER, 190: OTHER}, id="a negative slide is background"),
        pytest.param([mark("tinea", 10, 20)], "negative", {15: TINEA, 50: UNKNOWN}, id="a contradicted label"),
        pytest.param([mark("tinea", 10, 20), REVIEWED], "", {15: TINEA, 50: OTHER, 190: UNKNOWN}, id="reviewed"),
        pytest.param([mark("tinea", 0, 200), REVIEWED], "", {50: TINEA}, id="a review never covers an outline"),
        pytest.param([mark("tinea", 40, 50, author=2), mark("serum", 0, 99)], "", {45: TINEA, 20: OTHER}, id="nested"),
        pytest.param([mark("serum", 40, 50), mark("tinea", 0, 99)], "", {45: OTHER, 20: TINEA}, id="nested inversely"),
        pytest.param(
            [mark("tinea", 10, 50), mark("serum", 30, 65, author=2)],
            "",
            {20: TINEA, 40: UNKNOWN, 60: OTHER},
            id="where people disagree it is unknown",
        ),
        pytest.param([mark("tinea", 10, 50), mark("tinea", 30, 65, author=2)], "", {40: TINEA}, id="people agree"),
        pytest.param([mark("tinea", 10, 50, "box"), REVIEWED], "", {30: UNKNOWN, 80: OTHER}, id="a box is no outline"),
        pytest.param(
            [Mark("point", "tinea", shapely.Point(30, 30)), REVIEWED],
            "",
            {40: UNKNOWN, 100: OTHER},
            id="a pointed-at target is not background",
        ),
    ],
)
def test_what_a_pixel_teaches(marks, label, expected):
    assert along_the_diagonal(marks, label, expected) == expected


def test_a_large_negative_slide_gives_a_sample_of_its_tissue_and_every_drawn_shape(tmp_path):
    pixels = picture(2000, 2000, ground=GLASS)
    pixels[1020:1580, 1020:1580] = PINK
    image, marks = SlideImage(save_pyramid(tmp_path / "a.tif", pixels), 2000, 2000), [mark("serum", 10, 20)]
    truth = Truth(Example(1, "a", "a", image, "negative", load_marks=lambda: marks), DATA)
    drawn, *plain = truth.cells(Window(0, 0, 2000, 2000), 100, most_plain=20, seed=0)
    assert (drawn.x, drawn.y, len(set(plain))) == (0, 0, 20)
    assert all(1000 <= edge < 1600 for cell in plain for edge in (cell.x, cell.y))
