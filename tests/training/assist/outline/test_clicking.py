import pytest
import shapely
from shapely.geometry import shape

from tests.support.helpers import add_slide, picture

pytestmark = pytest.mark.slow


def test_a_click_outlines_the_object(assistant, project, cast, signed_in):
    slide = add_slide(project, "a", picture(400, 300, [(100, 100, 160, 130)]))
    body = {"view": {"bounds": [0, 0, 400, 300], "scale": 1}, "points": [{"x": 120, "y": 110, "inside": True}]}
    answer = signed_in(cast.annotator).post(f"/api/slides/{slide.pk}/outline/", body, "application/json").json()
    assert shape(answer["geometry"]).symmetric_difference(shapely.box(100, 100, 160, 130)).area < 200
