import pytest
import shapely

from training.methods.data import Mark
from training.methods.sameness import once_each


def outline(name, by, x=0, side=20, **more):
    return Mark("outline", name, shapely.box(x, 0, x + side, side), by, drawn_by=by, **more)


def point(name, by, x=10):
    return Mark("point", name, shapely.Point(x, 10), by, drawn_by=by)


@pytest.mark.parametrize(
    ("marks", "objects"),
    [
        pytest.param([outline("ring", 1), outline("ring", 2, 4)], ["ring"], id="two people"),
        pytest.param([outline("ring", 1, plane=0), outline("ring", 1, plane=3)], ["ring"], id="two planes"),
        pytest.param([outline("ring", 1), outline("ring", 1, 4)], ["ring"] * 2, id="one person means two"),
        pytest.param([outline("ring", 1), outline("ring", 2, 15)], ["ring"] * 2, id="neighbours"),
        pytest.param([outline("ring", 1), outline("schizont", 2)], [("ring", "schizont")], id="disputed"),
        pytest.param([outline("parasite", 1), point("ring", 1)], ["ring"], id="one leaves the stage open"),
        pytest.param([outline("ring", 1), point("ring", 2, 3), point("ring", 2, 17)], ["ring"] * 2, id="a clump"),
        pytest.param([point("ring", 1), point("ring", 2, 15), point("ring", 3, 30)], ["ring"] * 2, id="clicks"),
        pytest.param([outline("debris", 1, side=60), outline("ring", 2)], ["debris", "ring"], id="in debris"),
        pytest.param([outline(None, 1), outline("ring", 1, 2)], [None, "ring"], id="rejected and redrawn"),
        pytest.param([outline("ring", 1, side=200), outline("ring", 2)], ["ring"] * 2, id="in a region"),
    ],
)
def test_each_object_counts_once(marks, objects):
    assert [
        each.tied or each.name for each in once_each(marks, ["parasite", "ring", "schizont"], "parasite")
    ] == objects
