from uuid import uuid4

import pytest
import shapely

from annotations.approval.models import Feedback
from annotations.approval.waiting import unapproved_by_slide
from annotations.labels.answers import label_shape, label_slide
from annotations.labels.opinions import implied_opinion
from annotations.shapes.models import Revision, Shape
from coverslip.errors import CoverslipError
from coverslip.notifications.models import Notification
from coverslip.slides.models import Embargo
from studies.design.truth import _slide_labels
from tests.support.helpers import add_slide, picture
from training.rounds.corrections import corrections_since_last_round
from training.rounds.snapshots import take_snapshot


class Person:
    """Works on one slide through the API."""

    def __init__(self, client, slide):
        self.client = client
        self.slide = slide
        self.classes = list(slide.project.classes.values_list("pk", flat=True))

    def put(self, shape_id, **edit):
        return self.client.put(f"/api/slides/{self.slide.pk}/shapes/{shape_id}/", edit, "application/json")

    def try_to_draw(self, box=(10, 10, 30, 30), kind="outline"):
        class_id = self.classes[0] if kind == "outline" else None
        geometry = shapely.box(*box).__geo_interface__
        return self.put(uuid4(), base_version=0, kind=kind, class_id=class_id, geometry=geometry)

    def draw(self, *arguments):
        answer = self.try_to_draw(*arguments)
        assert answer.status_code == 200, answer.json()
        return answer.json()

    def change(self, shape, **changes):
        edit = {name: shape[name] for name in ("kind", "class_id", "geometry")}
        return self.put(shape["id"], base_version=shape["version"], **(edit | changes))

    def label(self, answer, **more):
        return self.client.put(f"/api/slides/{self.slide.pk}/label/", {"answer": answer, **more}, "application/json")

    def decide(self, decision, *shapes, labels=(), remark="", **correction):
        seen = [{"id": shape["id"], "version": shape["version"], **correction} for shape in shapes]
        body = {"decision": decision, "remark": remark, "shapes": seen, "labels": list(labels)}
        return self.client.post(f"/api/projects/{self.slide.project_id}/approvals/", body, "application/json").json()

    def feedback(self):
        return self.client.get(f"/api/slides/{self.slide.pk}/feedback/").json()["results"]


@pytest.fixture
def slide(project):
    return add_slide(project, "one", picture(100, 100))


@pytest.fixture
def resident(signed_in, trainee, slide):
    return Person(signed_in(trainee), slide)


@pytest.fixture
def reviewer(signed_in, cast, slide):
    return Person(signed_in(cast.annotator), slide)


def learnt(project):
    (entry,) = take_snapshot(project).slides
    return len(entry.revisions), entry.label


def test_a_trainees_work_counts_only_once_it_is_approved(project, slide, resident, reviewer):
    slide.case.split = "train"
    slide.case.save()
    reviewer.draw((50, 50, 60, 60))
    shape = resident.draw()
    (label,) = resident.label("positive").json()["results"]
    assert (shape["approval"], label["approval"], label["consensus"]) == ("waiting", "waiting", "")
    assert learnt(project) == (1, "")
    assert corrections_since_last_round(project) == 1
    assert _slide_labels(project.slides.all(), False) == {}

    decided = reviewer.decide("approve", shape, labels=[{"id": label["id"]}])
    assert (decided["shapes"][0]["approval"], decided["shapes"][0]["author"]) == ("approved", "trainee")
    assert learnt(project) == (2, "positive")
    assert corrections_since_last_round(project) == 3
    assert resident.feedback() == []


def test_he_cannot_change_approved_work_or_a_colleagues(slide, trainee, resident, reviewer):
    (approved,) = reviewer.decide("approve", resident.draw())["shapes"]
    hers = reviewer.draw()
    for shape, cause in ((approved, "has been approved"), (hers, "colleague's shape")):
        assert cause in resident.change(shape, deleted=True).json()["detail"]
        with pytest.raises(CoverslipError, match=cause):
            label_shape(shape=Shape.objects.get(pk=shape["id"]), shape_class=None, by=trainee)
    (label,) = resident.label("positive").json()["results"]
    reviewer.decide("approve", labels=[{"id": label["id"]}])
    assert "has been approved" in resident.label("negative").json()["detail"]
    assert Revision.objects.live().count() == 2


def test_his_measurements_need_no_approval_and_stay_his_to_change(resident):
    region = resident.draw((1, 1, 9, 9), "measuring")
    assert resident.change(region, name="Depth").json()["approval"] == "approved"


def test_a_correction_waits_for_her_decision_and_then_shows_him_both_states(resident, reviewer):
    his = resident.draw()
    edited = reviewer.change(his, geometry=shapely.box(10, 10, 20, 30).__geo_interface__).json()
    assert edited["approval"] == "waiting"
    reviewer.decide("approve", edited, class_id=reviewer.classes[1])
    (feedback,) = resident.feedback()
    assert feedback["outcome"] == "corrected"
    assert (feedback["before"]["geometry"], feedback["before"]["class_id"]) == (his["geometry"], reviewer.classes[0])
    assert (feedback["after"]["geometry"], feedback["after"]["class_id"]) == (edited["geometry"], reviewer.classes[1])


def test_returned_work_comes_back_with_its_remark_until_he_changes_it(slide, cast, trainee, resident, reviewer):
    shape = resident.draw()
    assert "remark" in reviewer.decide("return", shape)["detail"]
    (returned,) = reviewer.decide("return", shape, remark="Too wide")["shapes"]
    assert resident.feedback()[0]["remark"] == "Too wide"
    assert trainee.notifications.get().kind == "reviewed"
    assert unapproved_by_slide(trainee, returned=True) == {slide.pk: 1}
    assert unapproved_by_slide(cast.annotator) == {}

    assert resident.change(returned).json()["approval"] == "waiting"
    assert unapproved_by_slide(cast.annotator) == {slide.pk: 1}
    assert unapproved_by_slide(trainee) == {}


def test_a_former_trainee_still_hands_his_returned_shape_in_again(trainee, resident, reviewer):
    (returned,) = reviewer.decide("return", resident.draw(), remark="Too wide")["shapes"]
    resident.slide.project.memberships.filter(user=trainee).update(role="annotator")
    returned = reviewer.change(returned, class_id=reviewer.classes[1]).json()
    assert returned["approval"] == "returned"
    assert resident.change(returned, class_id=resident.classes[0]).json()["approval"] == "waiting"


def test_a_returned_label_can_be_handed_in_again_unchanged(resident, reviewer):
    (label,) = resident.label("positive").json()["results"]
    reviewer.decide("return", labels=[{"id": label["id"]}], remark="Look again")
    assert resident.label("positive", replaces="positive").json()["results"][0]["approval"] == "waiting"


def test_she_never_approves_a_state_that_she_has_not_seen(resident, reviewer):
    seen = resident.draw()
    other = resident.draw((40, 40, 50, 50))
    (label,) = resident.label("positive").json()["results"]
    resident.change(seen, class_id=resident.classes[1])
    resident.label("negative")
    decided = reviewer.decide("approve", seen, other, labels=[{"id": label["id"]}])
    assert [shape["id"] for shape in decided["shapes"]] == [other["id"]]
    assert [refusal["id"] for refusal in decided["refused"]] == [seen["id"], str(label["id"])]


def test_no_fully_annotated_region_turns_unapproved_shapes_into_background(resident, reviewer):
    shape = resident.draw()
    region = resident.draw((0, 0, 40, 40), "reviewed")
    assert "1 unapproved shape" in reviewer.try_to_draw((0, 0, 20, 20), "reviewed").json()["detail"]
    assert reviewer.try_to_draw((30, 10, 50, 30), "reviewed").status_code == 200
    assert "1 unapproved shape" in reviewer.decide("approve", region)["refused"][0]["detail"]

    shape, region = reviewer.decide("approve", region, shape)["shapes"]
    assert "Undo that first" in reviewer.decide("reopen", shape)["refused"][0]["detail"]
    assert reviewer.decide("reopen", shape, region)["refused"] == []


@pytest.mark.parametrize("decision", ["approve", "return", "delete"])
def test_every_decision_can_be_undone(decision, slide, resident, reviewer):
    shape = resident.draw()
    reviewer.label("negative")
    label = resident.label("negative").json()["results"][1]
    for _ in range(2):
        corrected = {"id": label["id"], "answer": "positive"}
        decided = reviewer.decide(decision, shape, labels=[corrected], remark="No", class_id=reviewer.classes[1])
        undone = reviewer.decide("reopen", *decided["shapes"], labels=[{"id": label["id"]}])
        assert decided["refused"] == undone["refused"] == []
        (shape,) = undone["shapes"]
        assert (shape["approval"], shape["deleted"], shape["class_id"]) == ("waiting", False, reviewer.classes[0])
        labels = slide.labels.filter(current=True).values_list("author__username", "answer", "approved", "returned")
        assert set(labels) == {("annotator", "negative", True, False), ("trainee", "negative", False, False)}
        assert not Feedback.objects.exists()
        assert not Notification.objects.exists()


def test_a_corrected_label_is_the_reviewers_own(slide, resident, reviewer):
    (label,) = resident.label("positive").json()["results"]
    reviewer.decide("approve", labels=[{"id": label["id"], "answer": "negative"}])
    slide.refresh_from_db()
    assert slide.label == "negative"
    (feedback,) = resident.feedback()
    assert (feedback["label_before"], feedback["label_after"]) == ("positive", "negative")


def test_deleting_with_the_ordinary_tools_is_told_to_him_unless_she_undoes_it(resident, reviewer):
    deleted = reviewer.change(resident.draw(), deleted=True).json()
    assert resident.feedback()[0]["outcome"] == "deleted"
    assert reviewer.change(deleted, deleted=False).json()["approval"] == "waiting"
    assert resident.feedback() == []
    assert not Notification.objects.exists()


def test_his_opinion_of_an_object_is_never_a_vote(project, cast, trainee, resident, reviewer):
    first, second = project.classes.all()[:2]
    shape = Shape.objects.get(pk=resident.draw()["id"])
    label_shape(shape=shape, shape_class=first, by=trainee)
    label_shape(shape=shape, shape_class=second, by=cast.admin)
    current = shape.revisions.get(current=True)
    assert (current.shape_class, current.tied, current.approved) == (second, None, False)
    reviewer.decide("approve", {"id": str(shape.pk), "version": current.version})
    assert list(shape.labels.filter(current=True).values_list("author", "approved")) == [(cast.annotator.pk, True)]

    (unlabelled,) = reviewer.decide("approve", resident.draw())["shapes"]
    assert implied_opinion(Revision.objects.live().get(shape=unlabelled["id"])).author == cast.annotator


def test_a_reviewer_who_is_blind_to_the_slide_cannot_decide_on_it(slide, cast, resident, reviewer):
    shape = resident.draw()
    Embargo.objects.create(slide=slide, user=cast.annotator, holder="study:1")
    assert reviewer.decide("approve", shape)["shapes"] == []
    assert unapproved_by_slide(cast.annotator) == {}


def test_the_page_leads_through_the_slides_that_wait(project, slide, trainee, resident, reviewer):
    other = add_slide(project, "two", picture(100, 100))
    resident.draw()
    label_slide(slide=other, answer="negative", by=trainee)
    page = f"/projects/{project.pk}/approvals/"
    assert "Waiting for approval, on 2 slides" in reviewer.client.get(page).text
    steps = [reviewer.client.get(f"{page}next/?after={after}").url for after in ("", slide.pk, other.pk)]
    assert steps == [f"/slides/{slide.pk}/?approving=1", f"/slides/{other.pk}/?approving=1", page]
    assert "Waiting for a reviewer: 2" in resident.client.get(page).text


def test_a_file_name_in_an_admins_remark_reaches_him_as_its_pseudonym(project, slide, cast, signed_in, resident):
    project.shows_names = False
    project.save()
    other = add_slide(project, "Meier_Anna", picture(100, 100))
    Person(signed_in(cast.admin), slide).decide("return", resident.draw(), remark="Compare Meier_Anna.png")
    pseudonym = resident.client.get(f"/api/slides/{other.pk}/").json()["name"]
    assert "Meier" not in pseudonym
    assert resident.feedback()[0]["remark"] == f"Compare {pseudonym}"
