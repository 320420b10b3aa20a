"""What is handed out is what is open now, and an answer to anything else is refused."""

import uuid

import pytest
import shapely

from annotations.labels.answers import label_shape, label_slide
from annotations.shapes.editing import save_shape
from annotations.shapes.geometry import to_geojson
from annotations.shapes.models import Revision
from coverslip.slides.models import Embargo
from tests.support.helpers import add_slide, annotated_slide, class_id, draw, picture, train, work
from training.review.models import ReviewItem

FIRST, SECOND, THIRD = ((x, 100, x + 20, 130) for x in (110, 150, 190))
SQUARE = (100, 50, 228, 178)


class Queue:
    """The queue as one person's pages use it."""

    def __init__(self, client, project):
        self.client = client
        self.url = f"/api/projects/{project.pk}/spots/"

    def take(self, **options):
        return self.client.post(f"{self.url}take/", options).json()["spots"]

    def grid(self):
        return self.take(count=42, gallery=True, share=True)

    def look(self, spot):
        return self.client.get(f"{self.url}?id={spot['id']}").json()["spots"][0]

    def answer(self, spots, answer, **fields):
        seen = {spot["id"]: spot["seen"] for spot in spots}
        body = {"spots": list(seen), "seen": seen, "answer": answer, **fields}
        return self.client.post(f"{self.url}answer/", body, content_type="application/json")


@pytest.fixture
def version(project, cast):
    annotated_slide(project, cast.annotator, "taught", "train")
    version = train(project)
    work()
    return version


@pytest.fixture
def slide(project, version):
    """Nothing is predicted on it. Each test says what the model asks."""
    slide = add_slide(project, "new", picture(400, 300), split="train")
    ReviewItem.objects.all().delete()
    return slide


@pytest.fixture
def ask(project, slide, version):
    def add(kind, area, *proposed, name="tinea"):
        geometries = [
            to_geojson(shapely.box(*box) if len(box) == 4 else shapely.Point(box)) for box in (area, *proposed)
        ]
        found = geometries if kind == "finding" else geometries[1:]
        proposals = [{"class_id": class_id(project, name), "score": 0.6, "geometry": geometry} for geometry in found]
        fields = {"kind": kind, "geometry": geometries[0], "proposals": proposals, "reason": "Unsure."}
        ReviewItem.objects.create(slide=slide, version=version, worth=1, rank=0, edits=0, **fields)

    return add


@pytest.fixture
def hers(project, cast, signed_in):
    return Queue(signed_in(cast.annotator), project)


@pytest.fixture
def his(project, cast, signed_in):
    return Queue(signed_in(cast.admin), project)


def stored(slide):
    live = Revision.objects.live().filter(slide=slide).order_by("id")
    return [revision.shape_class.name if revision.shape_class else revision.kind for revision in live]


def bounds(spot):
    return [shapely.geometry.shape(proposal["geometry"]).bounds for proposal in spot["proposals"]]


def decide(slide, by, name, box, **options):
    """As the viewer stores a finding."""
    return draw(slide, by, name, box, origin="accepted" if name == "tinea" else "rejected", model_version=1, **options)


def test_findings_that_she_has_settled_are_not_proposed_again(slide, ask, hers, cast):
    ask("place", SQUARE, FIRST, SECOND, THIRD)
    decide(slide, cast.annotator, "tinea", FIRST)
    decide(slide, cast.annotator, "serum", (150, 100, 170, 290))  # the square proposes only a part of this one
    [spot] = hers.take()
    assert bounds(spot) == [THIRD]
    decide(slide, cast.annotator, "tinea", THIRD)
    [spot] = hers.take()
    assert (spot["proposals"], spot["reason"]) == ([], "The model's findings here are settled. Is anything missing?")


def test_a_thin_finding_that_an_outline_only_touches_stays_open(slide, ask, hers, cast):
    ask("place", SQUARE, (110, 100, 200, 104))
    draw(slide, cast.annotator, "tinea", (100, 90, 115, 110))
    assert bounds(hers.take()[0]) == [(115, 100, 200, 104)]


@pytest.mark.parametrize("answer", ["accept", "reject"])
def test_an_answer_about_proposals_that_have_changed_is_refused_with_the_open_ones(slide, ask, hers, cast, answer):
    ask("place", SQUARE, FIRST, SECOND)
    spots = hers.take()
    decide(slide, cast.annotator, "serum", FIRST)
    refusal = hers.answer(spots, answer)
    [present] = refusal.json()["spots"]
    assert (refusal.status_code, bounds(present), stored(slide)) == (409, [SECOND], ["serum"])
    [answered] = hers.answer([present], answer).json()["spots"]
    assert (answered["state"], answered["outcome"], len(stored(slide))) == ("answered", "Marked as fully annotated", 3)


def test_done_outlining_minds_a_colleagues_edit_in_the_square_but_not_her_own(slide, ask, hers, cast):
    ask("place", SQUARE, FIRST)
    spots = hers.take()
    draw(slide, cast.admin, "serum", SECOND)
    assert hers.answer(spots, "drawn").status_code == 409
    spots = hers.take()
    draw(slide, cast.annotator, "tinea", FIRST)
    draw(slide, cast.admin, "serum", (300, 200, 320, 220))
    assert hers.answer(spots, "drawn").status_code == 200


def test_accepting_a_finding_that_she_has_rejected_meanwhile_is_refused(slide, ask, hers, cast):
    ask("finding", FIRST)
    ask("finding", SECOND)
    first, second = hers.grid()
    rejected = {"kind": "outline", "geometry": first["geometry"], "origin": "rejected"}
    save_shape(slide=slide, shape_id=uuid.uuid4(), base_version=0, by=cast.annotator, **rejected)
    refusal = hers.answer([first, second], "accept")
    [present] = refusal.json()["spots"]
    assert (refusal.status_code, refusal.json()["changed"]) == (409, [first["id"]])
    assert (present["state"], present["outcome"], stored(slide)) == ("settled", "Rejected", ["outline"])
    assert [spot["id"] for spot in hers.grid()] == [second["id"]]


def test_the_outcome_follows_the_shape(project, slide, ask, hers, cast):
    ask("finding", FIRST)
    [spot] = hers.answer(hers.grid(), "accept").json()["spots"]
    assert spot["outcome"] == "Accepted"
    shape = Revision.objects.live().get(slide=slide)
    same = {"slide": slide, "shape_id": shape.shape_id, "kind": "outline", "geometry": shape.geometry, "by": cast.admin}
    save_shape(base_version=1, class_id=class_id(project, "serum"), **same)
    assert hers.look(spot)["outcome"] == "serum"
    save_shape(base_version=2, class_id=class_id(project, "serum"), deleted=True, **same)
    assert hers.look(spot)["outcome"] == "No shape is stored"


def test_a_request_that_arrives_again_neither_doubles_an_answer_nor_brings_it_back(project, slide, ask, hers):
    ask("finding", FIRST)
    asked = hers.grid()
    answered = hers.answer(asked, "accept").json()["spots"]
    assert (hers.answer(asked, "accept").json()["spots"], stored(slide)) == (answered, ["tinea"])
    reopened = hers.answer(answered, "undo").json()["spots"]
    assert hers.answer(answered, "undo").json()["spots"] == reopened
    assert (hers.answer(asked, "accept").status_code, stored(slide)) == (409, [])
    hers.answer(reopened, "reject")
    assert hers.answer(reopened, "reject", class_id=class_id(project, "serum")).status_code == 409
    assert (hers.answer(answered, "undo").status_code, stored(slide)) == (409, ["outline"])


def test_a_repeated_answer_counts_as_stored_although_a_colleague_has_relabelled_it(project, slide, ask, hers, cast):
    ask("finding", FIRST)
    asked = hers.grid()
    serum = class_id(project, "serum")
    hers.answer(asked, "reject", class_id=serum)
    edit = {"kind": "outline", "geometry": asked[0]["geometry"], "class_id": class_id(project, "tinea")}
    save_shape(slide=slide, shape_id=slide.shapes.get().pk, base_version=1, by=cast.admin, **edit)
    assert hers.answer(asked, "reject", class_id=serum).status_code == 200


def test_undo_leaves_a_shape_that_a_colleague_has_labelled_alike(project, slide, ask, hers, cast):
    ask("finding", FIRST)
    answered = hers.answer(hers.grid(), "accept").json()["spots"]
    label_shape(shape=slide.shapes.get(), shape_class=project.classes.get(name="tinea"), by=cast.admin)
    [spot] = hers.answer(answered, "undo").json()["spots"]
    assert (spot["state"], stored(slide)) == ("settled", ["tinea"])


def test_accepting_confirms_the_object_and_not_the_guessed_stage(project, slide, ask, hers):
    parasite = project.classes.create(name="parasite", colour="#000000", is_target=True, provisional=True)
    ask("place", SQUARE, FIRST)
    ask("finding", (300, 200, 320, 220))
    place, finding = hers.take(count=2)
    [proposal] = place["proposals"]
    assert (proposal["class_id"], proposal["guessed_class_id"]) == (parasite.pk, class_id(project, "tinea"))
    hers.answer([place], "accept")
    [named] = hers.answer([finding], "accept", class_id=class_id(project, "tinea")).json()["spots"]
    assert (stored(slide), named["outcome"]) == (["parasite", "reviewed", "tinea"], "tinea")


def test_accepting_a_square_stores_no_guess_about_what_is_no_target(slide, ask, hers):
    ask("place", SQUARE, FIRST, name="serum")
    spots = hers.take()
    hers.answer(spots, "accept")
    assert (spots[0]["proposals"], stored(slide)) == ([], ["reviewed"])


def test_a_point_beside_a_found_point_settles_it(project, slide, ask, hers, cast):
    ask("place", SQUARE, (120, 100), (160, 100))
    ask("finding", (120, 100))
    point = {"kind": "point", "geometry": to_geojson(shapely.Point(122, 101)), "class_id": class_id(project, "tinea")}
    save_shape(slide=slide, shape_id=uuid.uuid4(), base_version=0, by=cast.annotator, **point)
    [place] = hers.take(count=2)
    assert bounds(place) == [(160, 100, 160, 100)]


def test_a_colleague_who_opens_the_review_page_keeps_nobody_from_working(slide, ask, hers, his):
    ask("place", SQUARE, FIRST)
    ask("finding", FIRST)
    ask("finding", (300, 200, 320, 220))
    inside, outside = his.grid()
    [place] = hers.take()
    hers.answer([place], "accept")
    [finding] = hers.take()
    assert (place["kind"], finding["id"]) == ("place", outside["id"])
    present = his.answer([inside, outside], "reject").json()["spots"]
    assert [spot["outcome"] for spot in present] == ["Accepted", "With a colleague"]
    assert his.client.post(f"{his.url}take/").json() == {"spots": [], "with_colleagues": 1}


def test_two_review_pages_show_different_findings_until_none_is_left_and_the_first_answer_counts(slide, ask, hers, his):
    ask("finding", FIRST)
    early = his.grid()
    ask("finding", SECOND)
    [other] = hers.grid()
    hers.answer([other], "skip")
    late = hers.grid()
    assert other["id"] != early[0]["id"] == late[0]["id"]
    [answered] = his.answer(early, "accept").json()["spots"]
    assert [hers.answer(late, "reject").status_code, hers.answer([answered], "undo").status_code] == [409, 409]
    assert stored(slide) == ["tinea"]


def test_what_a_script_takes_is_its_own_and_it_answers_without_seen(slide, ask, hers, his):
    ask("finding", FIRST)
    [spot] = his.take(gallery=True)
    assert hers.grid() == []
    for _ in range(2):
        assert his.client.post(f"{his.url}answer/", {"spots": [spot["id"]], "answer": "accept"}).status_code == 204
    assert stored(slide) == ["tinea"]


def test_a_label_that_she_gave_elsewhere_is_neither_overwritten_nor_undone(slide, ask, hers, cast):
    ask("slide", (0, 0, 400, 300))
    asked = hers.take()
    answered = hers.answer(asked, "label", label="positive").json()["spots"]
    assert hers.answer(asked, "label", label="negative").status_code == 409
    [reopened] = hers.answer(answered, "undo").json()["spots"]
    answered = hers.answer([reopened], "label", label="positive").json()["spots"]
    label_slide(slide=slide, answer="negative", by=cast.annotator)
    asked = hers.answer(answered, "undo").json()["spots"]
    slide.refresh_from_db()
    assert (reopened["state"], slide.label) == ("open", "negative")
    label_slide(slide=slide, answer="positive", by=cast.annotator)
    assert hers.answer(asked, "label", label="negative").json()["spots"][0]["outcome"] == "Labelled positive"


def test_a_spot_on_a_slide_that_is_hidden_from_her_has_left_her_queue(slide, ask, hers, cast):
    ask("finding", FIRST)
    [spot] = hers.grid()
    Embargo.objects.create(slide=slide, user=cast.annotator, holder="study:1")
    refusal = hers.answer([spot], "accept").json()
    assert (refusal["changed"], refusal["spots"], stored(slide)) == ([spot["id"]], [], [])
    assert hers.client.get(f"{hers.url}?id={spot['id']}").json() == {"spots": []}
