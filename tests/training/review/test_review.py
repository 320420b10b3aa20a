from datetime import timedelta

import pytest
import shapely
from django.utils import timezone

from annotations.labels.answers import label_slide
from annotations.shapes.geometry import from_geojson
from annotations.shapes.models import Revision
from coverslip.errors import CoverslipError
from coverslip.slides.models import Embargo
from tests.support.helpers import DARK, PINK, add_slide, annotated_slide, at_once, class_id, draw, picture, train, work
from training.review.answers import answer_review_items
from training.review.handout import take_review_items
from training.review.models import ReviewItem

BOX, HALF_DARK = (200, 100, 240, 130), (PINK[0], 90, PINK[2])  # the darkness method gives that green 53%


def predicted(project, **options):
    version = train(project, **options)
    work()
    return version


@pytest.fixture
def taught(project, cast):
    return annotated_slide(project, cast.annotator, "taught", "train")


def shapes_on(slide):
    live = Revision.objects.live().filter(slide=slide).order_by("id")
    return [(each.kind, each.shape.origin, each.shape_class and each.shape_class.name) for each in live]


def take(project, by, count=1, **options):
    return take_review_items(project=project, by=by, count=count, **options)


def answer(project, by, spots, what, **options):
    answer_review_items(project=project, spots=[spot.pk for spot in spots], answer=what, by=by, **options)


def test_an_unsure_place_comes_before_a_sure_one_and_what_is_known_is_not_asked(project, taught, cast):
    pixels = picture(600, 300, [BOX])
    pixels[200:230, 450:490] = HALF_DARK
    add_slide(project, "new", pixels, split="train")
    predicted(project)
    unsure, sure = take(project, cast.annotator, 9)[:2]
    assert (unsure.reason, sure.reason[:22]) == ("The model is unsure here.", "The model found tinea ")
    assert from_geojson(unsure.geometry).centroid.distance(shapely.Point(470, 215)) < 3
    assert from_geojson(sure.geometry).area == 128**2
    assert not taught.review_items.exists()


def test_it_asks_where_the_model_contradicts_people_or_its_last_version(project, taught, cast):
    negative = add_slide(project, "negative", picture(400, 300, [BOX]), split="train")
    label_slide(slide=negative, answer="negative", by=cast.annotator)
    draw(taught, cast.annotator, "tinea", (300, 200, 340, 240))
    overlooked = add_slide(project, "overlooked", picture(400, 300, [BOX]), split="train")
    draw(overlooked, cast.annotator, None, (0, 0, 400, 300))
    moving = add_slide(project, "moving", picture(600, 300, [BOX]), split="train")
    predicted(project)
    assert [slide.review_items.get(kind="place").reason for slide in (negative, taught, overlooked)] == [
        "The model is sure of tinea here, but the slide is labelled negative.",
        "This is outlined as tinea, but the model sees none.",
        "The model is sure of tinea here, but the annotation says otherwise.",
    ]
    predicted(project, seed=200)
    assert {spot.reason for spot in moving.review_items.filter(kind="place")} == {
        "The model has changed its mind here since version 1."
    }


def test_held_out_cases_are_never_asked_about_and_a_fifth_of_the_undealt_is_left_alone(project, taught, cast):
    for split in ("validation", "test", "calibration"):
        add_slide(project, split, picture(400, 300, [BOX]), split=split)
    undealt = [add_slide(project, f"undealt {index}", picture(400, 300, [BOX])) for index in range(5)]
    predicted(project)
    spots = [spot for spot in take(project, cast.annotator, 99) if spot.kind == "place"]
    assert len(spots) == 4
    assert {spot.slide for spot in spots} < set(undealt)
    assert project.cases.get(slides=spots[0].slide).split == "train"
    project.cases.filter(slides=spots[1].slide).update(split="test")
    with pytest.raises(CoverslipError, match="left the queue"):
        answer(project, cast.annotator, spots[1:2], "accept")


def test_spots_take_turns_among_slides_and_laboratories(project, taught, cast):
    boxes = [(x, 100, x + 42, 130) for x in (50, 250, 450)]
    for name in "abc":
        add_slide(project, name, picture(600, 300, boxes), split="train", lab="busy")
    add_slide(project, "d", picture(600, 300, [(50, 100, 90, 130)]), split="train", lab="quiet")
    predicted(project)
    names = []
    for _ in range(4):
        [spot] = take(project, cast.annotator)
        answer(project, cast.annotator, [spot], "skip")
        names.append(spot.slide.name[0])
    assert (sorted(names), names[1]) == (list("abcd"), "d")


def test_two_people_never_get_the_same_item(project, taught, cast):
    for name in "abcd":
        add_slide(project, name, picture(400, 300, [BOX]), split="train")
    predicted(project)
    hers, his = at_once(lambda: take(project, cast.annotator, 2), lambda: take(project, cast.admin, 2, gallery=True))
    assert len({spot.slide_id for spot in (*hers, *his)}) == 4
    assert set(take(project, cast.annotator, 2)) == set(hers)
    with pytest.raises(CoverslipError, match="not in your hands"):
        answer(project, cast.admin, hers, "accept")

    ReviewItem.objects.filter(holder=cast.annotator).update(held_at=timezone.now() - timedelta(hours=1))
    assert set(hers) <= set(take(project, cast.admin, 9))
    with pytest.raises(CoverslipError, match="not in your hands"):
        answer(project, cast.annotator, hers, "accept")


@pytest.mark.parametrize(
    ("what", "really", "made"),
    [
        ("accept", None, [("outline", "accepted", "tinea"), ("reviewed", "drawn", None)]),
        ("reject", None, [("outline", "rejected", None), ("reviewed", "drawn", None)]),
        ("reject", "serum", [("outline", "rejected", "serum"), ("reviewed", "drawn", None)]),
        ("drawn", None, [("reviewed", "drawn", None)]),
        ("skip", None, []),
    ],
)
def test_an_answer_becomes_shapes_once_is_not_asked_again_and_can_be_undone(project, taught, cast, what, really, made):
    slide = add_slide(project, "new", picture(400, 300, [BOX]), split="train")
    predicted(project)
    spots = take(project, cast.annotator)
    for _ in range(2):
        answer(project, cast.annotator, spots, what, class_id=really and class_id(project, really))
    assert shapes_on(slide) == made
    predicted(project)
    assert take(project, cast.annotator) == []
    answer(project, cast.annotator, spots, "undo")
    assert (shapes_on(slide), take(project, cast.annotator)) == ([], spots)


def test_one_key_leaves_what_she_has_settled_by_hand(project, taught, cast):
    slide = add_slide(project, "new", picture(400, 300, [BOX, (200, 140, 240, 160)]), split="train")
    predicted(project)
    spots = take(project, cast.annotator)
    draw(slide, cast.annotator, "serum", BOX)
    answer(project, cast.annotator, spots, "accept")
    assert [name for _, _, name in shapes_on(slide)] == ["serum", "tinea", None]


def test_accepting_completes_an_outline_that_covers_only_a_part(project, taught, cast):
    slide = add_slide(project, "new", picture(400, 300, [BOX]), split="train")
    draw(slide, cast.annotator, "tinea", (200, 100, 228, 130))
    predicted(project)
    answer(project, cast.annotator, take(project, cast.annotator), "accept")
    added = from_geojson(slide.revisions.get(shape__origin="accepted").geometry)
    assert added.bounds == pytest.approx((228, 100, 240, 130), abs=0.5)


def test_a_target_inside_a_larger_shape_can_be_accepted_and_rejecting_spares_her_outline(project, taught, cast):
    inside, across = (
        add_slide(project, name, picture(400, 300, [BOX]), split="train") for name in ("inside", "across")
    )
    draw(inside, cast.annotator, "serum", (150, 50, 300, 200))
    draw(across, cast.annotator, "tinea", (100, 90, 210, 140))
    predicted(project)
    spots = [spot for spot in take(project, cast.annotator, 9) if spot.kind == "place" and spot.proposals]
    for slide, what in ((inside, "accept"), (across, "reject")):
        answer(project, cast.annotator, [spot for spot in spots if spot.slide == slide][:1], what)
    assert ("outline", "accepted", "tinea") in shapes_on(inside)
    assert from_geojson(across.revisions.get(shape__origin="rejected").geometry).bounds[0] == pytest.approx(210)


def test_undoing_leads_back_to_that_spot(project, taught, cast):
    for name, width in (("first", 10), ("second", 40)):
        add_slide(project, name, picture(400, 300, [(200, 100, 200 + width, 130)]), split="train")
    predicted(project)
    answer(project, cast.annotator, spots := take(project, cast.annotator), "reject")
    assert take(project, cast.annotator)[0].pk < spots[0].pk
    answer(project, cast.annotator, spots, "undo")
    assert take(project, cast.annotator) == spots


def test_a_spot_that_somebody_has_reviewed_meanwhile_is_dropped(project, taught, cast):
    slide = add_slide(project, "new", picture(400, 300, [BOX]), split="train")
    predicted(project)
    draw(slide, cast.admin, None, (0, 0, 400, 300))
    assert take(project, cast.annotator) == []


def test_a_slide_that_she_is_to_judge_blind_is_not_in_her_queue(project, taught, cast):
    slide = add_slide(project, "new", picture(400, 300, [BOX]), split="train")
    predicted(project)
    Embargo.objects.create(slide=slide, user=cast.annotator, holder="study:1")
    assert (take(project, cast.annotator), len(take(project, cast.admin))) == ([], 1)


def test_the_gallery_settles_many_findings_with_one_request(project, taught, cast, signed_in):
    slide = add_slide(
        project, "new", picture(900, 300, [(x, 50, x + 20, 70) for x in range(10, 880, 30)]), split="train"
    )
    predicted(project)
    client, url = signed_in(cast.annotator), f"/api/projects/{project.pk}/spots/"
    spots = client.post(f"{url}take/", {"gallery": True, "count": 40}).json()["spots"]
    assert len(spots) == 29
    assert client.get(spots[0]["frame"]["picture"])["Content-Type"] == "image/jpeg"
    ids = [spot["id"] for spot in spots]
    assert "takes the answer" in client.post(f"{url}answer/", {"spots": ids, "answer": "drawn"}).json()["detail"]
    assert client.post(f"{url}answer/", {"spots": ids, "answer": "accept"}).status_code == 204
    assert shapes_on(slide) == [("outline", "accepted", "tinea")] * 29


def test_a_method_that_only_scores_slides_asks_for_labels(project, cast):
    grounds = {"dark": DARK, "pale": PINK, "between": (158, 95, 150), "nearly pale": (215, 160, 200)}
    slides = {
        name: add_slide(project, name, picture(99, 99, ground=each), split="train") for name, each in grounds.items()
    }
    for name, label in (("dark", "positive"), ("pale", "negative")):
        label_slide(slide=slides[name], answer=label, by=cast.annotator)
    predicted(project, method="brightness")
    spots = take(project, cast.annotator, 9)
    assert [spot.slide.name for spot in spots] == ["between.png", "nearly pale.png"]
    answer(project, cast.annotator, spots[:1], "label", label="positive")
    assert project.slides.get(name="between.png").label == "positive"
