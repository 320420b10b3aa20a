"""Labelling in the gallery: everybody's opinion is kept, and the shape carries the consensus."""

import uuid

import pytest
import shapely

from annotations.labels.answers import label_slide
from annotations.labels.models import Label
from annotations.shapes.editing import save_shape
from annotations.shapes.geometry import to_geojson
from coverslip.accounts.models import User
from coverslip.slides.models import Embargo
from studies.design.models import Study
from studies.design.truth import known_truths
from tests.support.films import add_film
from tests.support.galleries import BOX, Gallery, classes_on, sight
from tests.support.helpers import add_slide, annotated_slide, at_once, class_id, draw, picture, train, work
from training.gallery.models import GalleryObject
from training.measurements.count_cache import refresh_outdated_counts
from training.measurements.counts import Counts
from training.measurements.models import SlideObjectCounts
from training.methods.sameness import once_each
from training.predictions.scheduling import delete_predictions
from training.rounds.proposal import propose_round


def test_all_opinions_are_kept_and_training_leaves_a_tie_out(films, field, cast, people):
    key = f"shape-{draw(field, cast.annotator, 'ring', BOX).shape_id}"
    draw(field, cast.annotator, "segmenter", (200, 200, 230, 230))
    draw(field, cast.annotator, "gametocyte", (20, 200, 50, 230))
    people[1].label(key, "mid trophozoite")
    item = people[0].item(key)
    assert (item["label"], item["mine"], item["others"]) == ("disputed", "ring", ["admin: mid trophozoite"])
    assert people[2].groups(show="disputed", order="label") == {"disputed": [key]}
    assert propose_round(films).plans("quick")["classifier"].settings["classes"] == ("segmenter", "gametocyte")
    (tally,) = Counts(films, cast.admin).of_slides()
    assert (tally.undecided, Counts(films, cast.admin).total(tally)) == (1, 3)

    people[2].label(key, "mid trophozoite")
    assert people[0].item(key)["label"] == "mid trophozoite"
    assert "mid trophozoite" in propose_round(films).plans("quick")["classifier"].settings["classes"]
    people[2].label(key, "")
    assert people[0].item(key)["label"] == "disputed"
    assert Label.objects.count() == 4


def test_a_class_changed_in_the_viewer_is_one_more_opinion_and_moving_is_none(field, cast, people):
    first = draw(field, cast.annotator, "ring", BOX)
    people[1].label(f"shape-{first.shape_id}", "ring")
    third, edit = User.objects.get(username="third"), {"slide": field, "shape_id": first.shape_id, "kind": "outline"}
    edit["geometry"] = first.geometry
    outvoted = save_shape(base_version=1, class_id=class_id(field.project, "debris"), by=third, **edit)
    assert outvoted.shape_class.name == "ring"
    save_shape(base_version=2, class_id=outvoted.shape_class_id, by=third, **edit)
    assert people[2].item(f"shape-{first.shape_id}")["mine"] == "debris"


def test_one_person_corrects_an_import_that_names_nobody(field, cast, people):
    key = f"shape-{draw(field, cast.admin, 'ring', BOX, kind='box').shape_id}"
    field.revisions.update(editor=None)
    people[0].label(key, "gametocyte")
    assert (people[0].item(key)["label"], people[0].item(key)["others"]) == ("gametocyte", ["Imported: ring"])


def test_an_outline_without_a_stage_waits_and_gets_it_back_on_undo(field, cast, people):
    key = f"shape-{draw(field, cast.annotator, 'parasite', BOX).shape_id}"
    assert people[1].groups() == {"": [key]}
    people[1].label(key, "ring")
    assert (people[1].groups(), classes_on(field)) == ({}, ["ring"])
    people[1].label(key, "")
    assert classes_on(field) == ["parasite"]


def test_a_finding_becomes_one_shape_however_many_label_it_at_once(field, people):
    key = sight(field)
    assert [each.status_code for each in at_once(*(lambda one=one: one.label(key, "ring") for one in people))] == [
        200
    ] * 3
    assert (classes_on(field), Label.objects.filter(current=True).count()) == (["ring"], 3)
    assert field.shapes.get().origin == "accepted"


def test_undoing_the_only_label_makes_it_a_finding_again_and_a_repeat_changes_nothing(field, people):
    keys, request = [sight(field), sight(field, (10, 10, 40, 40))], {"request_id": str(uuid.uuid4())}
    people[0].label(keys, "rejected", **request)
    assert (classes_on(field), people[0].groups()) == ([None, None], {})
    people[0].label(keys, "")
    people[0].label(keys, "rejected", **request)
    assert (classes_on(field), people[0].groups()) == ([], {"ring": keys})


def test_what_has_been_drawn_since_is_not_shown_or_stored_twice(field, cast, people):
    key, reviewed = sight(field), sight(field, (10, 10, 40, 40))
    drawn = draw(field, cast.annotator, "parasite", (98, 98, 131, 131))
    draw(field, cast.annotator, None, (0, 0, 60, 60))
    assert people[0].groups() == {"": [f"shape-{drawn.shape_id}"]}
    people[0].label(key, "segmenter")
    assert (sorted(map(str, classes_on(field))), people[0].item(reviewed)["label"]) == (["None", "segmenter"], "")


def test_groups_and_orders(field, people):
    sure, unsure = sight(field, name="segmenter", sureness=0.9), sight(field, (10, 10, 40, 40), "segmenter", 0.4)
    ring = sight(field, (200, 200, 240, 240), sureness=0.6)
    assert list(people[0].groups().items()) == [("ring", [ring]), ("segmenter", [sure, unsure])]
    assert people[0].groups(order="unsure") == {"": [unsure, ring, sure]}
    assert len({people[0].item(key)["frame"]["side"] for key in (sure, unsure, ring)}) == 1
    people[0].label(sure, "debris")
    people[0].label(ring, "ring")
    (differing,) = people[0].groups(show="differing")["segmenter"]
    assert people[0].item(differing)["label"] == "debris"


@pytest.mark.parametrize("order", ["guess", "unsure", "label"])
def test_parts_join_up_to_the_whole_even_through_ties(order, films, field, cast, people):
    for at, name in enumerate(["ring", "parasite", "ring", "debris"]):
        draw(field, cast.annotator, name, (10 + 40 * at, 10, 40 + 40 * at, 40))
    field.refresh_from_db()
    for name, sureness in [("ring", 0.8), ("segmenter", 0.8), ("ring", 0.8), ("ring", 0.0), ("segmenter", 1e-7)]:
        sight(field, name=name, sureness=sureness)
    seen = {"version": 1, "edits": 0, "shape_class_id": class_id(films, "ring"), "sureness": 0.8}
    GalleryObject.objects.create(slide=field, shape=field.shapes.first(), **seen)
    whole = people[0].keys_by_parts(show="all", order=order)
    assert len(set(whole)) == 9
    assert people[0].keys_by_parts(show="all", order=order, limit=1) == whole
    groups = people[0].part(show="all", order=order, limit=1)["groups"]
    assert sum(each["count"] for each in groups) == 9
    assert people[0].keys_by_parts(show="all", order=order, after=groups[-1]["start"]) == whole[-groups[-1]["count"] :]


def test_labelling_one_part_skips_nothing_of_the_next(project, films, field, cast, people, signed_in):
    for at in range(3):
        sight(field, (10 + 40 * at, 10, 40 + 40 * at, 40))
        add_slide(project, f"image {at}", picture(400, 300))
    for gallery, answer in ((people[0], "ring"), (Gallery(signed_in(cast.annotator), project), "positive")):
        whole, first = gallery.keys_by_parts(), gallery.part(limit=1)
        gallery.label(whole[0], answer)
        assert gallery.keys_by_parts(after=first["next"]) == whole[1:]
        assert gallery.part()["groups"][0]["count"] == 2


def test_a_census_follows_shapes_classes_and_predictions_and_workers_take_it(films, field, cast, people):
    def total():
        counts = Counts(films, cast.admin)
        return counts.total(*counts.of_slides())

    key = sight(field, (10, 10, 40, 40))
    draw(field, cast.annotator, "debris", BOX)
    refresh_outdated_counts()
    assert SlideObjectCounts.objects.get().marked == {str(class_id(films, "debris")): 1}
    assert (total(), people[0].groups()) == (0, {"ring": [key]})
    draw(field, cast.annotator, "ring", (200, 200, 230, 230))
    assert total() == 1
    delete_predictions(field)
    assert people[0].groups() == {}
    draw(field, cast.annotator, "ring", (90, 90, 140, 140), kind="box")
    assert total() == 2
    films.classes.filter(name="debris").update(is_target=True)  # now the box and the outline in it are one object
    assert total() == 2


def test_test_fields_show_no_guess_and_others_slides_nothing(films, project, cast, people, signed_in):
    held_out, hidden = add_film(films, 2, (), split="test"), add_film(films, 3, ())
    shape = draw(held_out, cast.annotator, "parasite", BOX).shape
    GalleryObject.objects.create(
        slide=held_out, shape=shape, version=1, edits=1, shape_class_id=class_id(films, "ring"), sureness=1
    )
    keys = [sight(held_out, (10, 10, 40, 40)), sight(hidden)]
    Embargo.objects.create(slide=hidden, user=cast.annotator, holder="study:1")
    assert people[0].groups(show="all") == {"": [f"shape-{shape.pk}"]}
    assert people[0].item(f"shape-{shape.pk}")["guess"] == ""
    assert [people[0].item(key) for key in keys] == [None, None]
    assert people[0].label(keys, "ring").json() == {"gone": keys, "superseded": [], "refused": {}, "items": []}
    assert Gallery(signed_in(cast.admin), project).label(f"slide-{hidden.pk}", "positive").json()["gone"]
    assert not held_out.exposures.exists()
    assert "not one of" in people[0].label(keys, "fungus").json()["detail"]


def test_a_stage_given_with_the_models_in_view_is_an_opinion_but_no_truth(films, field, cast, people):
    drawn = draw(field, cast.annotator, "parasite", (10, 10, 40, 40))
    sight(field)
    people[0].groups()
    people[0].label(f"shape-{drawn.shape_id}", "ring")
    study = Study(project=films, unit="shapes", answers=["ring", "debris"], scale="nominal", reference="truth")
    assert known_truths(study, [field.pk]) == {}
    study.reference = "opinion"
    assert known_truths(study, [field.pk]) == {f"shape-{drawn.shape_id}": "ring"}


def test_many_images_get_their_label_at_once(project, cast, signed_in):
    annotated_slide(project, cast.admin, "taught")
    annotated_slide(project, cast.admin, "judged", "validation")
    dark, plain = add_slide(project, "dark", picture(400, 300, [BOX])), add_slide(project, "plain", picture(400, 300))
    train(project)
    work()
    gallery = Gallery(signed_in(cast.annotator), project)
    assert gallery.groups()["negative"] == [f"slide-{plain.pk}"]
    gallery.label([f"slide-{dark.pk}", f"slide-{plain.pk}"], "positive", request_id=str(uuid.uuid4()))
    assert gallery.groups(show="differing") == {"negative": [f"slide-{plain.pk}"]}
    assert list(Label.objects.values_list("answer", "assisted")) == [("positive", True)] * 2


def test_undo_takes_back_a_finding_that_was_confirmed_without_a_stage(field, cast, people):
    key, stale = sight(field, name="parasite"), sight(field, (10, 10, 40, 40))
    draw(field, cast.annotator, "parasite", (10, 10, 40, 40), origin="accepted", model_version=1)
    people[0].label([key, stale], "parasite")
    assert classes_on(field) == ["parasite"] * 2
    people[0].label([key, stale], "")
    assert classes_on(field) == ["parasite"]
    assert people[0].groups()["parasite"] == [key]


def test_withdrawing_a_stage_keeps_an_edited_outline_and_a_parasite_in_a_reviewed_region(field, cast, people):
    keys = [sight(field), sight(field, (10, 10, 40, 40))]
    people[0].label(keys, "ring")
    edited = GalleryObject.objects.get(pk=keys[0].removeprefix("sighting-")).shape_id
    wider = {
        "kind": "outline",
        "class_id": class_id(field.project, "ring"),
        "geometry": to_geojson(shapely.box(95, *BOX[1:])),
    }
    save_shape(slide=field, shape_id=edited, base_version=1, by=cast.annotator, **wider)
    draw(field, cast.annotator, None, (0, 0, 60, 60))
    people[0].label(keys, "")
    assert sorted(map(str, classes_on(field))) == ["None", "parasite", "parasite"]


def test_an_object_with_an_outline_and_a_box_is_counted_once_by_its_stage(films, field, cast):
    draw(field, cast.annotator, "parasite", BOX)
    draw(field, cast.annotator, "ring", (90, 90, 140, 140), kind="box")
    draw(field, cast.annotator, "segmenter", (200, 200, 240, 240), kind="box")
    (tally,) = Counts(films, cast.admin).of_slides()
    assert tally.by_class == {class_id(films, "ring"): 1, class_id(films, "segmenter"): 1}


def test_two_peoples_outlines_are_one_object_whoever_gives_them_their_stage(films, field, cast, people):
    shapes = [draw(field, by, "parasite", BOX).shape_id for by in (cast.annotator, cast.admin)]
    people[2].label([f"shape-{each}" for each in shapes], "ring")
    (tally,) = Counts(films, cast.admin).of_slides()
    assert (tally.by_people, tally.by_class) == (1, {class_id(films, "ring"): 1})
    data = propose_round(films).data
    assert len(once_each(data.train[0].marks, data.targets, data.provisional)) == 1


def test_a_line_takes_no_finding_out_of_the_count_but_a_negative_label_does(films, cast):
    add_film(films, 1, by=cast.annotator, name="parasite")
    other = add_film(films, 2)
    train(films, "", preset="quick")
    work()

    def total(**options):
        counts = Counts(films, cast.admin, **options)
        return counts.total(*counts.of_slides(counts.slides.filter(pk=other.pk)))

    centre = other.truth[0].geometry.centroid
    line = {"type": "LineString", "coordinates": [[centre.x - 9, centre.y], [centre.x + 9, centre.y]]}
    ruler = {"kind": "line", "class_id": class_id(films, "debris"), "geometry": line}
    save_shape(slide=other, shape_id=uuid.uuid4(), base_version=0, by=cast.annotator, **ruler)
    assert total() == 6
    label_slide(slide=other, answer="negative", by=cast.annotator)
    assert (total(), total(corrected=False)) == (0, 6)
