"""The density map and the hot spot through the API, on synthetic slides."""

import uuid

import numpy as np
import pytest
import shapely

from annotations.shapes.editing import save_shape
from annotations.shapes.geometry import from_geojson, to_geojson
from coverslip.slides.models import Exposure
from tests.support.general import CELLS, cells_project, layered_slide, regions_project, slide_of_cells
from tests.support.helpers import add_slide, class_id, draw, picture, train, work
from training.predictions.scheduling import request_predictions

ALL_OF_IT = 1000  # mm²


@pytest.fixture
def get(cast, signed_in):
    client = signed_in(cast.admin)
    return lambda slide, route, **query: client.get(f"/api/slides/{slide.pk}/{route}/", query).json()


@pytest.fixture
def cells(cast):
    """A project whose promoted version finds the three lymphocytes and the mitosis of `CELLS`."""
    project = cells_project(cast.admin, targets=["mitosis"])
    slide_of_cells(project, "taught", cast.admin, split="train", mpp=1)
    train(project, "")
    return project


def predicted(project, name, split="train"):
    slide = slide_of_cells(project, name, split=split, mpp=1)
    request_predictions(project, parent=None)
    work()
    return slide


def mark(slide, by, name, x, y):
    state = {"kind": "point", "geometry": to_geojson(shapely.Point(x, y)), "class_id": class_id(slide.project, name)}
    save_shape(slide=slide, shape_id=uuid.uuid4(), base_version=0, by=by, **state)


def at(density, x, y):
    return density["values"][int(y / density["step_px"])][int(x / density["step_px"])]


@pytest.mark.parametrize(("mpp", "radius", "expected"), [(2, 200, 4 / (np.pi * 0.04)), (None, 100, 4 / (np.pi * 0.01))])
def test_points_have_their_density_per_square_millimetre_or_megapixel(cast, get, mpp, radius, expected):
    slide = add_slide(cells_project(cast.admin), "marked", picture(900, 600), mpp=mpp)
    for x, y in [(290, 290), (310, 290), (290, 310), (310, 310), (800, 100)]:
        mark(slide, cast.admin, "mitosis", x, y)
    density = get(slide, "density", radius=radius)
    assert at(density, 300, 300) == pytest.approx(expected, rel=0.01)
    assert (at(density, 550, 300), density["unit"]) == (0, "per mm²" if mpp else "per megapixel")
    assert (density["source"], density["version"], density["complete"]) == ("People", None, False)
    spot = get(slide, "hot-spot", area=0.05)
    assert (spot["count"], spot["area"], spot["is_cut"]) == (4, 0.05, False)
    assert from_geojson(spot["geometry"]).area * (mpp or 1) ** 2 == pytest.approx(50_000, rel=1e-4)


def test_corrections_change_the_map_and_the_hot_spot(cells, cast, get):
    slide = predicted(cells, "new")
    lymphocyte = class_id(cells, "lymphocyte")
    one_cell = 1 / (np.pi * 0.03**2)

    def lymphocytes():
        density = get(slide, "density", class_id=lymphocyte, radius=30)
        found = [round(at(density, x0 + 8, y0 + 8) / one_cell) for _, (x0, y0, _, _) in CELLS]
        return found, get(slide, "hot-spot", class_id=lymphocyte, area=ALL_OF_IT)["count"], density["source"]

    assert lymphocytes() == ([1, 1, 1, 0], 3, "Version 1")
    mark(slide, cast.admin, "mitosis", 48, 68)
    draw(slide, cast.admin, "lymphocyte", CELLS[1][1])
    assert lymphocytes() == ([0, 1, 1, 0], 2, "Version 1, corrected by people")
    draw(slide, cast.admin, None, (280, 220, 340, 280))
    assert lymphocytes()[:2] == ([0, 1, 0, 0], 1)
    spot = get(slide, "hot-spot", area=ALL_OF_IT)
    assert (spot["count"], spot["is_cut"], spot["area"]) == (3, True, pytest.approx(0.12))


def test_a_prediction_shows_only_where_she_may_see_it_and_that_is_recorded(cells, cast, get):
    hidden = predicted(cells, "hidden")
    assert hidden.predictions.get().findings.count() == 4
    hidden.case.split = "test"
    hidden.case.save()
    density = get(hidden, "density")
    assert (density["highest"], density["version"], get(hidden, "hot-spot")["geometry"]) == (0, None, None)
    assert not Exposure.objects.exists()
    shown = predicted(cells, "shown")
    assert get(shown, "density")["version"] == 1
    assert list(Exposure.objects.values_list("slide", "user")) == [(shown.pk, cast.admin.pk)]


def test_a_class_of_region_has_its_share_of_the_area(cast, get):
    project = regions_project(cast.admin)
    layered_slide(project, "taught", cast.admin, split="train", mpp=1)
    slide = layered_slide(project, "new", split="train", mpp=1)
    train(project, "")
    work()
    draw(slide, cast.admin, "dermis", (300, 40, 400, 120))
    epidermis = class_id(project, "epidermis")
    density = get(slide, "density", class_id=epidermis, radius=30)
    assert [at(density, 200, 80), at(density, 200, 250), at(density, 350, 80)] == [1, 0, 0]
    assert (at(density, 200, 117) + at(density, 200, 122)) / 2 == pytest.approx(0.5, abs=0.01)
    spot = get(slide, "hot-spot", class_id=epidermis, area=0.004)
    assert (spot["share"], spot["count"]) == (pytest.approx(1), None)
    assert "no types of object" in get(slide, "density")["detail"]
    assert "not in the slide's project" in get(slide, "density", class_id=epidermis + 100)["detail"]
