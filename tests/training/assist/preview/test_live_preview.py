"""The live preview through the API and the assistant, with the real networks, on synthetic slides."""

import uuid

import numpy as np
import pytest
import shapely

from annotations.shapes.editing import save_shape
from annotations.shapes.geometry import from_geojson, to_geojson
from coverslip.slides.models import Embargo, Exposure
from tests.support.general import COLOURS, cells_project, layered_slide, painted, regions_project
from tests.support.helpers import add_slide, annotated_slide, class_id, draw, picture, train, work
from training.assist.preview import previewer
from training.predictions.scheduling import request_predictions

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("assistant")]
BARS = [(30, 40, 110, 56), (150, 120, 230, 136), (40, 170, 120, 186)]
SPECKS = [(x, y, x + 16, y + 16) for x, y in [(170, 30), (50, 100), (190, 180)]]


@pytest.fixture
def ask(cast, signed_in):
    def once(slide, known="", user=cast.admin, **view):
        view = {"bounds": [0, 0, slide.width, slide.height], "scale": 1} | view
        body = {"view": view, "known": known}
        return signed_in(user).post(f"/api/slides/{slide.pk}/preview/", body, "application/json")

    return once


@pytest.fixture
def settled(ask):
    def preview(slide, **options):
        answer = ask(slide, **options).json()
        while answer["pending"]:
            answer = ask(slide, answer["state"], **options).json()
        return answer

    return preview


def with_bars(project, name="bars", **row):
    return add_slide(project, name, picture(252, 224, BARS), **row)


def covered(preview, box, of_class=None):
    """The share of the box that the preview covers."""
    shapes = [shape for shape in preview["shapes"] if of_class in (None, shape["class_id"])]
    union = shapely.union_all([from_geojson(shape["geometry"]) for shape in shapes])
    return (union & shapely.box(*box)).area / shapely.box(*box).area


def delete(revision, by):
    state = {"kind": revision.kind, "geometry": revision.geometry, "class_id": revision.shape_class_id}
    save_shape(slide=revision.slide, shape_id=revision.shape_id, base_version=1, by=by, deleted=True, **state)


def test_one_stroke_shows_its_look_alikes_until_it_is_undone(project, cast, settled):
    slide = with_bars(project)
    assert settled(slide)["note"] == previewer.NO_STROKES
    assert not Exposure.objects.exists()

    stroke = draw(slide, cast.admin, "tinea", BARS[0])
    preview = settled(slide)
    assert min(covered(preview, bar, class_id(project, "tinea")) for bar in BARS) > 0.6
    assert covered(preview, (140, 0, 252, 100)) == 0
    assert (preview["sequence"], preview["based_on"], preview["objects"]) == (1, None, False)
    assert Exposure.objects.filter(user=cast.admin, slide=slide).exists()
    assert slide.shapes.count() == 1

    delete(stroke, cast.admin)
    assert settled(slide)["shapes"] == []


def test_it_follows_a_colleague_on_another_slide_and_is_unchanged_until_then(project, cast, ask, settled):
    viewed = with_bars(project, mpp=0.5)
    before = settled(viewed)
    assert ask(viewed, before["state"]).json()["unchanged"]

    twice_as_fine = add_slide(project, "fine", picture(252, 224, [(40, 80, 200, 112)]), mpp=0.25)
    draw(twice_as_fine, cast.annotator, "tinea", (40, 80, 200, 112))
    assert not ask(viewed, before["state"]).json()["unchanged"]
    assert covered(settled(viewed), BARS[1]) > 0.6


@pytest.mark.parametrize("split", ["test", "calibration"])
def test_held_out_cases_neither_teach_nor_get_a_preview(project, cast, settled, split):
    held_out = with_bars(project, "held", split=split)
    draw(held_out, cast.admin, "tinea", BARS[0])
    assert settled(with_bars(project))["note"] == previewer.NO_STROKES

    draw(with_bars(project, "taught"), cast.admin, "tinea", BARS[0])
    preview = settled(held_out)
    assert preview["shapes"] == []
    assert "set aside" in preview["note"]


def test_a_slide_that_she_judges_blind_teaches_only_her_colleagues(project, cast, ask, settled):
    hidden = with_bars(project, "hidden")
    draw(hidden, cast.admin, "tinea", BARS[0])
    Embargo.objects.create(slide=hidden, user=cast.annotator, holder="study:1")
    viewed = with_bars(project)
    assert settled(viewed)["shapes"]
    assert settled(viewed, user=cast.annotator)["shapes"] == []
    assert ask(hidden, user=cast.annotator).status_code == 404


def test_rejecting_one_finding_of_a_version_removes_its_look_alikes(project, cast, settled):
    annotated_slide(project, cast.admin, "taught", split="train")
    version = train(project)
    pixels = picture(252, 224, BARS)
    for x0, y0, x1, y1 in SPECKS:
        pixels[y0:y1, x0:x1] = (20, 40, 20)
    slide = add_slide(project, "mixed", pixels)
    request_predictions(project, parent=None)
    work()
    before = settled(slide)
    assert before["based_on"] == version.number
    assert min(covered(before, box) for box in BARS + SPECKS) > 0.8

    rejected = {"kind": "outline", "origin": "rejected", "model_version": version.number}
    geometry = to_geojson(shapely.box(*SPECKS[0]))
    save_shape(slide=slide, shape_id=uuid.uuid4(), base_version=0, geometry=geometry, by=cast.admin, **rejected)
    after = settled(slide)
    assert max(covered(after, speck) for speck in SPECKS) < 0.2
    assert min(covered(after, bar) for bar in BARS) > 0.8


def test_strokes_of_tissue_fill_their_layers(cast, settled):
    project = regions_project(cast.admin)
    slide = layered_slide(project, "skin", cast.admin)
    preview = settled(slide)
    assert covered(preview, (0, 50, 400, 110), class_id(project, "epidermis")) > 0.9
    assert covered(preview, (0, 130, 400, 300), class_id(project, "dermis")) > 0.9


def test_points_on_cells_give_one_shape_for_each_cell_of_their_type(cast, settled):
    project = cells_project(cast.admin)
    centres = {"lymphocyte": [(30, 30), (90, 40), (60, 100)], "mitosis": [(130, 30), (125, 105), (25, 75)]}
    cells = [(name, x, y) for name in centres for x, y in centres[name]]
    boxes = [(name, (x - 6, y - 6, x + 6, y + 6)) for name, x, y in cells]
    slide = add_slide(project, "cells", painted(boxes, 154, 126, ground=COLOURS["dermis"]))
    for name, points in centres.items():
        state = {"kind": "point", "geometry": to_geojson(shapely.Point(points[0])), "class_id": class_id(project, name)}
        save_shape(slide=slide, shape_id=uuid.uuid4(), base_version=0, by=cast.admin, **state)
    preview = settled(slide, scale=0.5)
    assert preview["objects"]
    assert len(preview["shapes"]) == len(cells)
    for name, x, y in cells:
        assert covered(preview, (x - 1, y - 1, x + 1, y + 1), class_id(project, name)) > 0.5


def test_shapes_that_are_too_small_at_this_zoom_give_advice_and_no_guess(project, cast, settled):
    slide = with_bars(project)
    draw(slide, cast.admin, "tinea", BARS[0])
    preview = settled(slide, scale=16)
    assert (preview["note"], preview["shapes"]) == (previewer.ZOOM_IN, [])


def test_the_preview_ends_at_the_view(project, cast, settled):
    slide = with_bars(project)
    draw(slide, cast.admin, "tinea", BARS[0])
    preview = settled(slide, bounds=[180, 100, 900, 900])
    assert preview["bounds"] == [180, 100, 252, 224]
    corners = np.array([from_geojson(shape["geometry"]).bounds for shape in preview["shapes"]])
    assert corners[:, 0].min() == 180


def test_a_scrap_of_a_cell_is_not_shown_as_a_cell(cast, settled):
    project = cells_project(cast.admin)
    whole = [(20, 20, 68, 68), (140, 30, 188, 78)]
    scrap = (100, 150, 120, 170)
    boxes = [("mitosis", box) for box in (*whole, scrap)]
    slide = add_slide(project, "cells", painted(boxes, 224, 196, ground=COLOURS["dermis"]))
    draw(slide, cast.admin, "mitosis", whole[0])
    preview = settled(slide)
    assert covered(preview, whole[1]) > 0.6
    assert covered(preview, scrap) == 0
