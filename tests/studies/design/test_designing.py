from collections import Counter

import pytest

from annotations.labels.answers import label_slide
from annotations.shapes.editing import save_shape
from annotations.shapes.geometry import from_geojson
from coverslip.slides.models import Slide
from coverslip.slides.prediction_exposure import record_exposure
from coverslip.stats.power import power
from studies.design.cases import add_cases, add_sample, remove_cases
from studies.design.checklist import check_draft
from studies.design.drafts import update_study
from studies.design.stages import open_study
from studies.design.truth import answer_meanings
from tests.support.helpers import annotated_slide, draw, train, work
from tests.support.studies import BOX, draft, labelled_slide, labelled_slides, opened, refusal, send, sources, trained


def picked(study):
    return [item.slide.name for item in study.items.all()]


def test_a_seed_draws_the_same_balanced_sample_again(project):
    labelled_slides(project, "pppp" + "n" * 10)
    samples = []
    for seed in (1, 1, 2):
        add_sample(study=(study := draft(project)), count=6, balance="label", seed=seed, by=None)
        assert check_draft(study).composition == [("positive", 3), ("negative", 3)]
        samples.append(picked(study))
    assert samples[0] == samples[1] != samples[2]


def test_a_sample_is_spread_over_laboratories_and_patients(project):
    labelled_slides(project, "nnnnn", lab="North", case="one patient")
    labelled_slides(project, "nn", lab="North")
    labelled_slides(project, "nnn", lab="South")
    add_sample(study=(study := draft(project)), count=6, balance="lab", by=None)
    review = check_draft(study)
    assert review.labs == [("North", 3), ("South", 3)]
    assert len({item.patient for item in review.cases}) == 6


def test_a_sample_that_cannot_be_drawn_says_how_many_there_are(project, admin):
    labelled_slides(project, "pn")
    labelled_slide(project, "unlabelled", "")
    study = draft(project, design="screening")
    said = refusal(admin.post(f"/api/studies/{study.pk}/samples/", {"count": 3}))
    assert "3 are not in the study yet; of those, 2 have a known truth" in said
    assert not study.items.exists()


def test_objects_are_balanced_by_class_and_several_classes_can_be_one_answer(project, cast, slide):
    for name, count in (("tinea", 6), ("serum", 2), ("bacteria", 3)):
        for at in range(count):
            draw(slide, cast.annotator, name, (10 + 30 * at, 10, 30 + 30 * at, 30))
    draw(slide, cast.annotator, None, (0, 0, 400, 300))
    study = draft(project, design="objects")
    assert (study.scale, study.answers) == ("nominal", ["tinea", "serum", "bacteria"])
    add_sample(study=study, count=6, balance="class", by=None)
    assert dict(check_draft(study).composition) == {"tinea": 2, "serum": 2, "bacteria": 2}

    merged = {"serum": "look-alike", "bacteria": "look-alike"}
    study = draft(project, design="objects", answers=["Tinea", "look-alike"], meanings=merged)
    add_sample(study=study, count=10, balance="label", by=None)
    assert dict(check_draft(study).composition) == {"Tinea": 5, "look-alike": 5}


@pytest.mark.parametrize(
    ("answers", "tinea", "serum", "nothing"),
    [
        (["positive", "negative"], "positive", "negative", "negative"),
        (["serum", "other"], "other", "serum", "other"),
        (["tinea", "serum"], "tinea", "serum", ""),
        (["yes", "no"], "", "", ""),
    ],
)
def test_a_binary_question_about_objects_guesses_no_meaning(project, answers, tinea, serum, nothing):
    meanings = answer_meanings(draft(project, design="objects", scale="binary", answers=answers, positive=answers[0]))
    assert [meanings[name] for name in ("tinea", "serum", "background")] == [tinea, serum, nothing]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"answers": ["yes"]}, "2 to 19 answers"),
        ({"answers": ["yes", "Yes"]}, "there twice"),
        ({"answers": ["yes", "Not classifiable"]}, "tick box"),
        ({"answers": ["a", "b", "c"]}, "binary question has two"),
        ({"answers": ["a", "b"], "positive": "c"}, "'c' is not one of the answers"),
        ({"meanings": {"perhaps": "positive"}}, "'perhaps' is not one of"),
        ({"margin_points": "NaN"}, "margin_points"),
        ({"unit": "shapes"}, "Remove them first"),
    ],
)
def test_a_design_that_contradicts_itself_is_refused(project, admin, slide, changes, said):
    url = f"/api/studies/{draft(project, [slide]).pk}/"
    before = admin.get(url).json()
    assert said in refusal(send(admin, "patch", url, **changes))
    assert admin.get(url).json() == before


def test_slides_and_versions_of_other_projects_cannot_be_used(project, cast, admin):
    elsewhere = cast.outsider.memberships.get().project
    version, url = trained(elsewhere, cast.outsider), f"/api/studies/{draft(project).pk}/"
    assert "no such model version" in refusal(send(admin, "patch", url, version=version.pk))
    foreign, *_ = sources(elsewhere.slides.all())
    assert "not among" in refusal(send(admin, "post", f"{url}cases/", sources=[foreign]))
    assert "No member" in refusal(send(admin, "post", f"{url}readers/", username="outsider"))


def test_a_draft_says_all_that_keeps_it_from_opening(project, admin):
    study = draft(project, readers=["A", ("B", "beginner")], second_arm=True)
    said = refusal(admin.post(f"/api/studies/{study.pk}/open/"))
    assert all(part in said for part in ("Add cases", "two experts", "second arm"))


def test_what_was_decided_with_a_prediction_in_view_is_no_truth(project, cast):
    slide = labelled_slide(project, "helped", "")
    record_exposure(cast.annotator, [slide.pk])
    label_slide(slide=slide, answer="positive", by=cast.annotator)
    assert (
        "truth is unknown for 1 case (helped.png)"
        in check_draft(draft(project, [slide], design="screening")).problems[0]
    )

    accepted = draw(slide, cast.annotator, "tinea", BOX, origin="accepted", model_version=1)
    drawn = draw(slide, cast.annotator, "tinea", (10, 10, 40, 40))
    study = draft(project, design="objects", reference="truth")
    add_cases(study=study, sources=[f"shape-{each.shape_id}" for each in (accepted, drawn)], by=None)
    assert [item.truth for item in check_draft(study).cases] == ["", "tinea"]


def test_a_teaching_example_never_shares_a_patient_with_a_case(project):
    case, sibling = labelled_slides(project, "pp", case="one patient")
    [other] = labelled_slides(project, "p")
    study = draft(project, [case])
    add_sample(study=study, count=1, teaching=True, by=None)
    assert picked(study) == [case.name, other.name]
    add_cases(study=study, sources=sources([sibling]), teaching=True, by=None)
    assert "give away a case of the same patient" in check_draft(study).problems[0]


def test_cases_that_the_model_knows_and_readers_who_annotated_are_flagged_at_once(project, cast, admin):
    [fresh] = labelled_slides(project, "p")
    tuned = annotated_slide(project, cast.annotator, "tuned", "validation")
    trained(project, cast.annotator)
    study = draft(project, [project.slides.get(name="learnt.png"), tuned, fresh], [cast.annotator, cast.admin, "A"])
    url = f"/api/studies/{study.pk}/"
    assert [each["seen"] for each in admin.get(f"{url}cases/").json()["results"]] == [True, True, False]
    annotator, own, outside = (" ".join(each["flags"]) for each in admin.get(f"{url}readers/").json()["results"])
    assert "slide of 2 cases" in annotator
    assert "supplied labels that the model" in annotator
    assert (own.startswith("is an admin"), outside) == (True, "")
    review = admin.get(f"{url}review/").json()
    assert any("tuned on 2 of the 3 cases" in warning for warning in review["warnings"])
    assert review["outlook"]["cases"] == 1

    remove_cases(study=study, by=None)
    assert "1 are new to the model" in refusal(admin.post(f"{url}samples/", {"count": 2}))
    assert admin.post(f"{url}samples/", {"count": 2, "unseen": "false"}).status_code == 204


@pytest.mark.long
def test_power_grows_with_the_margin(project, cast, admin):
    slides = labelled_slides(project, "pn" * 10)
    trained(project, cast.annotator)
    url, outlooks = f"/api/studies/{draft(project, slides, 'ABCDE').pk}/", []
    for margin in (10, 25):
        send(admin, "patch", url, margin_points=margin)
        outlooks.append(admin.get(f"{url}review/").json()["outlook"])
    narrow, wide = outlooks
    assert 0 < narrow["power"] < wide["power"] < 1
    assert narrow["cases_needed"] > wide["cases_needed"]
    assert narrow["margin_needed"] == wide["margin_needed"]


def test_an_older_version_predicts_the_slides_before_the_study_opens(project, cast, admin):
    old = trained(project, cast.annotator)
    new = train(project)
    admin.post(f"/api/versions/{new.pk}/promote/")
    slides = labelled_slides(project, "pn")
    study, abandoned = (draft(project, each, version=old) for each in (slides, labelled_slides(project, "p")))
    assert "Version 1 has yet to predict 2 slides" in refusal(admin.post(f"/api/studies/{study.pk}/open/"))
    for each in (study, abandoned):
        admin.post(f"/api/studies/{each.pk}/predict/")
    work()
    assert admin.post(f"/api/studies/{study.pk}/open/").json()["stage"] == "open"
    positive, negative = study.items.all()
    assert (positive.model_answer, negative.model_answer) == ("positive", "negative")
    assert positive.model_score > negative.model_score == 0

    spare = abandoned.items.get().slide_id
    admin.delete(f"/api/studies/{abandoned.pk}/")
    assert admin.delete(f"/api/slides/{spare}/").status_code == 204


def test_the_model_answers_about_objects_with_its_stored_findings(project, cast):
    other_box = (250, 200, 300, 240)
    slide = labelled_slide(project, "objects", "positive", dark=[BOX, other_box])
    shapes = [
        draw(slide, cast.annotator, "tinea", (98, 96, 150, 128)),
        draw(slide, cast.annotator, "serum", (20, 200, 60, 240)),
        draw(slide, cast.annotator, "serum", (155, 125, 220, 180)),  # it only touches a finding
        draw(slide, cast.annotator, "serum", other_box),
    ]
    trained(project, cast.annotator)
    study = draft(project, design="objects", scale="binary", answers=["tinea", "other"], positive="tinea")
    add_cases(study=study, sources=[f"shape-{each.shape_id}" for each in shapes], by=None)
    open_study(study=study, by=None)
    assert [(item.truth, item.model_answer, item.model_score > 0.5) for item in study.items.all()] == [
        ("tinea", "tinea", True),
        ("other", "other", False),
        ("other", "other", False),
        ("other", "tinea", True),
    ]


def test_a_model_is_not_set_a_question_that_it_cannot_answer(project, cast):
    slide = labelled_slide(project, "objects", "positive")
    shapes = [draw(slide, cast.annotator, name, BOX) for name in ("serum", "bacteria")]
    trained(project, cast.annotator)
    study = draft(project, design="objects")
    add_cases(study=study, sources=[f"shape-{each.shape_id}" for each in shapes], by=None)
    assert (study.answers, study.positive, check_draft(study).problems) == (["tinea", "other"], "tinea", [])
    update_study(study=study, by=None, scale="nominal", answers=["tinea", "serum", "other"], positive="")
    assert [item.truth for item in check_draft(study).cases] == ["serum", "other"]
    assert "could never answer serum" in check_draft(study).problems[0]


def test_findings_can_be_cases_except_on_test_slides_without_a_label(project, cast, admin):
    shown = labelled_slide(project, "shown", "positive", dark=[BOX, (250, 200, 300, 240)])
    labelled_slide(project, "withheld", "", dark=[BOX])
    trained(project, cast.annotator)
    study = draft(project, unit="findings")
    listed = admin.get(f"/api/studies/{study.pk}/candidates/?unseen=true").json()["results"]
    assert Counter(each["slide"] for each in listed) == {shown.pk: 2}
    assert shown.exposures.filter(user=cast.admin).exists()
    add_sample(study=study, count=2, by=None)
    open_study(study=study, by=None)
    assert [(item.truth, item.model_answer) for item in study.items.all()] == [("", "positive")] * 2


def test_an_open_study_cannot_be_redesigned(project, admin):
    first, second = labelled_slides(project, "pn")
    study = opened(project, [first])
    url = f"/api/studies/{study.pk}/"
    for answer in (
        send(admin, "patch", url, margin_points=20),
        send(admin, "post", f"{url}cases/", sources=sources([second])),
        send(admin, "post", f"{url}samples/", count=1),
        send(admin, "post", f"{url}readers/", name="Late"),
        admin.delete(f"{url}cases/"),
        admin.delete(f"/api/study-cases/{study.items.get().pk}/"),
        admin.delete(f"/api/study-readers/{study.readers.first().pk}/"),
        admin.post(f"{url}open/"),
        admin.delete(url),
    ):
        assert "has been opened" in refusal(answer)


def test_an_object_is_taken_as_it_is_at_the_opening(project, cast, slide):
    shape = draw(slide, cast.annotator, "tinea", BOX)
    study = draft(project, design="objects", answers=["tinea", "serum"])
    add_cases(study=study, sources=[f"shape-{shape.shape_id}"], by=None)
    moved = draw(slide, cast.annotator, "serum", (10, 10, 40, 40))
    edit = {"kind": "outline", "geometry": moved.geometry, "class_id": moved.shape_class_id, "by": cast.annotator}
    save_shape(slide=slide, shape_id=shape.shape_id, base_version=1, **edit)
    open_study(study=study, by=None)
    assert (study.items.get().truth, from_geojson(study.items.get().geometry).bounds) == ("serum", (10, 10, 40, 40))


def test_a_slide_in_a_study_cannot_be_deleted(project, admin, slide):
    draft(project, [slide])
    assert "first.png is in the study 'Trial'" in refusal(admin.delete(f"/api/slides/{slide.pk}/"))
    assert Slide.objects.get().path.exists()


def test_a_panel_too_small_for_any_number_of_cases_is_told_what_would_do(project, cast, admin):
    slides = labelled_slides(project, "pn")
    trained(project, cast.annotator)
    page = admin.get(f"/studies/{draft(project, slides).pk}/")
    cases, experts = page.context["outlook"].cases_needed, page.context["outlook"].experts_needed
    assert power(cases=cases, readers=experts) >= 0.8 > power(cases=5000, readers=2)
    assert f"{experts} experts and about {cases} such cases" in page.content.decode()
