"""The viewer's tool, through the API and the assistant, with the real network on synthetic pictures."""

import time

import numpy as np
import pytest
import shapely
import tifffile
from shapely.geometry import shape

from annotations.blind.lifecycle import assign_slides, draft_assignment, open_assignment
from annotations.shapes.geometry import to_geojson
from coverslip.imaging.sources import Source
from coverslip.slides.importer import import_slide
from coverslip.slides.manifest import ManifestRow
from coverslip.slides.models import Exposure
from coverslip.slides.windows import HIDDEN
from tests.support.helpers import add_slide, annotated_slide, class_id, train, work
from tests.training.assist.outline.scenes import OTHER, ROD, ROUND, iou, scene
from training.assist.outline import following, loading
from training.assist.outline.candidates import Candidate
from training.assist.outline.features import Picture
from training.assist.outline.known_outlines import validated_iou
from training.predictions.models import Finding
from training.predictions.scheduling import request_overlay

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("assistant")]
WHOLE = {"bounds": [0, 0, 400, 300], "scale": 1}


@pytest.fixture
def post(cast, signed_in):
    client = signed_in(cast.annotator)
    return lambda address, **body: client.post(address, body, "application/json")


@pytest.fixture
def ask(post):
    def outline(slide, *clicks, view=WHOLE, **body):
        points = [{"x": x, "y": y, "inside": not rest} for x, y, *rest in clicks]
        answer = post(f"/api/slides/{slide.pk}/outline/", view=view, points=points, **body)
        assert answer.status_code == 200, answer.content
        return answer.json()

    return outline


def test_clicks_and_boxes_outline_add_and_cut_once_the_view_is_prepared(project, post, ask):
    slide = add_slide(project, "a", scene())
    prepare = f"/api/slides/{slide.pk}/outline/prepare/"
    assert post(prepare, view=WHOLE).json() == {"ready": False}
    deadline = time.monotonic() + 60
    while not post(prepare, view=WHOLE).json()["ready"]:
        assert time.monotonic() < deadline
        time.sleep(0.1)
    assert post(prepare, view=WHOLE | {"bounds": [30, 20, 430, 320]}).json() == {"ready": True}

    clicked = ask(slide, (105, 95))
    assert iou(clicked["geometry"], ROUND) > 0.9
    assert (clicked["model_version"], clicked["note"]) == (None, "")
    assert len(clicked["geometry"]["coordinates"][0]) < 50
    assert iou(ask(slide, box=[305, 155, 185, 65])["geometry"], ROD) > 0.85
    assert iou(ask(slide, (105, 95), (120, 220))["geometry"], ROUND | OTHER) > 0.85
    cut = shape(ask(slide, (210, 87), (285, 137, "outside"))["geometry"])
    assert cut.contains(shapely.Point(210, 87))
    assert not cut.contains(shapely.Point(285, 137))
    assert not slide.shapes.exists()


def test_an_object_longer_than_the_view_is_followed_or_said_to_be_cut(project, ask, monkeypatch):
    thread = shapely.LineString([(60, 120), (400, 180), (720, 130)]).buffer(8)
    slide = add_slide(project, "a", scene([thread], width=900))
    view = {"bounds": [0, 0, 380, 300], "scale": 0.6}
    whole = ask(slide, (230, 150), view=view)
    assert iou(whole["geometry"], thread) > 0.8
    assert not whole["note"]
    monkeypatch.setattr(following, "MAX_FRAMES", 0)
    assert "goes on" in ask(slide, (230, 150), view=view)["note"]


def test_an_object_of_a_few_screen_pixels_is_outlined_from_the_slides_own_detail(project, ask):
    small = shapely.Point(1500, 1000).buffer(16)
    slide = add_slide(project, "a", scene([small], width=3000, height=2000))
    found = ask(slide, (1500, 1000), view={"bounds": [0, 0, 3000, 2000], "scale": 5})
    assert iou(found["geometry"], small) > 0.85


@pytest.mark.parametrize(
    ("axes", "pictures"),
    [
        ("ZYX", [{"plane": 0}, {"plane": 1}]),
        ("CYX", [{"windows": f"0_255_ffffff,{HIDDEN}"}, {"windows": f"{HIDDEN},0_255_ffffff"}]),
    ],
)
def test_the_plane_or_channel_that_is_shown_is_the_one_outlined(project, ask, tmp_path, axes, pictures):
    objects = [ROUND, shapely.LineString([(100, 50), (100, 150)]).buffer(9)]
    pages = np.stack([255 - scene([area])[..., 1] for area in objects])
    tifffile.imwrite(tmp_path / "pages.tif", pages, imagej=True, metadata={"axes": axes})
    slide, _ = import_slide(project=project, source=Source(tmp_path / "pages.tif"), row=ManifestRow(), by=None)
    for shown, truth in zip(pictures, objects, strict=True):
        assert iou(ask(slide, (100, 100), view=WHOLE | shown)["geometry"], truth) > 0.8


def test_a_validated_model_gives_the_outline_but_never_on_test_cases_or_blind(project, cast, post, ask):
    boxes = [
        (20 + 60 * column, 40 + 100 * row, 60 + 60 * column, 70 + 100 * row) for column in range(6) for row in (0, 1)
    ]
    trained = annotated_slide(project, cast.admin, "trained", "train", boxes)
    validation = annotated_slide(project, cast.admin, "validation", "validation", boxes)
    version = train(project)
    project.versions.update(promoted=True)
    for slide in (trained, validation):
        request_overlay(version, slide)
    work()
    tinea = class_id(project, "tinea")
    # No network would draw this, so it can only come from the finding.
    triangle = shapely.Polygon([(20, 40), (60, 40), (20, 70)])
    Finding.objects.filter(prediction__slide=trained, x0__lt=30, y0__lt=50).update(geometry=to_geojson(triangle))

    def is_from_model(answer):
        assert (answer["model_version"] is not None) == (iou(answer["geometry"], triangle) > 0.95)
        return answer["model_version"] == version.number

    other_class = project.classes.exclude(pk=tinea).first().pk
    assert not is_from_model(ask(trained, (25, 45), class_id=other_class))
    for split in ("test", "calibration"):
        project.cases.filter(slides=trained).update(split=split)
        assert not is_from_model(ask(trained, (25, 45), class_id=tinea))
    project.cases.filter(slides=trained).update(split="train")
    assert not Exposure.objects.filter(user=cast.annotator).exists()

    assert is_from_model(ask(trained, (25, 45), class_id=tinea))
    assert Exposure.objects.filter(user=cast.annotator, slide=trained).exists()

    people = [cast.admin.pk, cast.annotator.pk]
    assignment = draft_assignment(project=project, name="Blind", people=people, classes=[tinea], by=cast.admin)
    assign_slides(assignment=assignment, slides=[trained.pk], by=cast.admin)
    open_assignment(assignment=assignment, by=cast.admin)
    layer = assignment.slides.get().layers.get(user=cast.annotator)
    body = {"view": WHOLE, "class_id": tinea, "points": [{"x": 25, "y": 45, "inside": True}]}
    assert not is_from_model(post(f"/api/layers/{layer.pk}/outline/", **body).json())

    assert validated_iou(version.pk, tinea) > 0.9
    validated_iou.cache_clear()
    validation.shapes.update(origin="accepted")
    assert validated_iou(version.pk, tinea) == 0


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"points": [{"x": 5, "y": 5, "inside": False}]}, "Click inside"),
        ({"points": [{"x": 500, "y": 5, "inside": True}]}, "outside the slide"),
        ({"box": [500, 0, 600, 50]}, "nothing of the slide"),
    ],
)
def test_a_prompt_that_means_nothing_is_refused(slide, post, body, cause):
    answer = post(f"/api/slides/{slide.pk}/outline/", view=WHOLE, **body)
    assert answer.status_code == 400
    assert cause in answer.json()["detail"]


def test_missing_weights_are_named_and_not_looked_for_at_every_request(slide, post, monkeypatch, tmp_path):
    attempts = []
    monkeypatch.setattr(loading, "loader", loading.Loader(lambda: attempts.append(1) or loading.load_network()))
    monkeypatch.setenv("COVERSLIP_WEIGHTS", str(tmp_path))
    for address in ("outline/prepare/", "outline/"):
        answer = post(f"/api/slides/{slide.pk}/{address}", view=WHOLE, box=[0, 0, 50, 50])
        assert answer.status_code == 409
        assert "sam2.1-hiera-tiny.safetensors" in answer.json()["detail"]
    assert len(attempts) == 1


def test_a_further_click_never_spreads_over_the_ground(project, ask, monkeypatch):
    candidates = Picture.candidates

    def ground_for_two_clicks(picture, frame, prompt, earlier=None):
        if len(prompt.clicks) > 1:
            return [Candidate(shapely.box(0, 0, 400, 300), 0.9)]
        return candidates(picture, frame, prompt, earlier)

    monkeypatch.setattr(Picture, "candidates", ground_for_two_clicks)
    both = ask(add_slide(project, "a", scene()), ROUND.centroid.coords[0], OTHER.centroid.coords[0])
    assert iou(both["geometry"], ROUND | OTHER) > 0.8
