import re

import pytest

from annotations.labels.answers import label_slide
from annotations.shapes.editing import save_shape
from studies.design.cases import add_cases, add_sample
from studies.design.stages import close_study, open_study
from studies.reading.voting import hand_in
from studies.reports.study_data import to_stats_study
from tests.support.helpers import draw
from tests.support.studies import (
    BOX,
    by_link,
    draft,
    labelled_slide,
    labelled_slides,
    opened,
    reading_of,
    refusal,
    rows_of,
    send,
    trained,
    vote,
)

RESULTS = ("results/", "votes/", "history/", "key/", "report/", "figures/roc/")


def test_the_admin_sees_progress_and_no_vote_until_she_closes(project, admin):
    study = opened(project, labelled_slides(project, "pnn"))
    vote(study, "A", "p?-")
    url = f"/api/studies/{study.pk}/"
    assert [each["readings"][0]["answered"] for each in admin.get(f"{url}readers/").json()["results"]] == [2, 0]
    assert b"2 of 3 answered" in admin.get(f"/studies/{study.pk}/").content
    for part in RESULTS:
        assert "once the study is closed" in refusal(admin.get(url + part))
    assert admin.get(f"/api/readings/{reading_of(study, 'A').pk}/").status_code == 404
    assert b"classifiable" not in admin.get(f"/api/projects/{project.pk}/audit/").content
    admin.post(f"{url}close/")
    assert [(row["case"], row["answer"]) for row in rows_of(admin.get(f"{url}votes/"))] == [
        ("Case 1", "positive"),
        ("Case 2", "not classifiable"),
    ]
    assert "not open" in refusal(admin.post(f"{url}close/"))


def test_ties_among_the_experts_go_to_the_adjudicator_or_stay_open(project, admin):
    readers = ["A", "B", ("C", "beginner"), ("Judge", "adjudicator")]
    study = opened(project, labelled_slides(project, "pnnp"), readers)
    for name, answers in (("A", "ppnp"), ("B", "pnpp"), ("C", "nnnn")):
        vote(study, name, answers)
    url, judge = f"/api/studies/{study.pk}/", by_link(study, "Judge")
    assert judge.get("/api/readings/").json()["results"] == []
    assert admin.post(f"{url}close/").json()["stage"] == "adjudicating"
    assert "once the study is closed" in refusal(admin.get(f"{url}votes/"))
    study.refresh_from_db()
    assert reading_of(study, "A").state == "ended"
    assert [each["answers"] for each in judge.get("/api/readings/").json()["results"]] == [[None, None]]
    vote(study, "Judge", "-n--", "adjudication")
    assert admin.post(f"{url}close/").json()["stage"] == "closed"
    consensus = admin.get(f"{url}results/").json()["consensus"]
    assert consensus == {"Case 1": "positive", "Case 2": "negative", "Case 3": None, "Case 4": "positive"}


def test_without_ties_the_adjudicator_is_not_needed(project):
    study = opened(project, labelled_slides(project, "p"), ["A", "B", ("Judge", "adjudicator")])
    for name in "AB":
        vote(study, name, "p")
    close_study(study=study, by=None)
    assert study.stage == "closed"


def test_the_report_leaves_out_what_the_model_knows_and_names_no_slide(project, cast, admin):
    slides = labelled_slides(project, "ppnn")
    trained(project, cast.annotator)
    label_slide(slide=(learnt := project.slides.get(name="learnt.png")), answer="positive", by=None)
    study = opened(
        project, [*slides, learnt], ["=A", cast.annotator], reference="truth", second_arm=True, washout_days=0
    )
    vote(study, "=A", "ppnnp")
    vote(study, "=A", "-n---")
    vote(study, "annotator", "ppnpp")
    hand_in(reading=reading_of(study, "=A"))
    vote(study, "=A", "ppnnp", "assisted")
    close_study(study=study, by=None)

    data, url = to_stats_study(study), f"/api/studies/{study.pk}/"
    assert (data.models[0].left_out, data.margin, len(data.assisted)) == (["Case 5"], 0.05, 5)
    key = rows_of(admin.get(f"{url}key/"))
    assert [row["model_answer"] for row in key] == ["positive", "positive", "negative", "negative", ""]
    changed = [row for row in rows_of(admin.get(f"{url}history/")) if (row["case"], row["reader"]) == ("Case 2", "'=A")]
    assert [(row["arm"], row["answer"], row["final"]) for row in changed] == [
        ("unaided", "positive", "no"),
        ("unaided", "negative", "yes"),
        ("assisted", "positive", "yes"),
    ]
    page = admin.get(f"/studies/{study.pk}/").content.decode()
    assert f'href="/slides/{slides[1].pk}/"' in page, "a disputed case links into the viewer"
    figures = set(re.findall(r"/api/studies/\d+/figures/[\w-]+/", page))
    assert len(figures) >= 4
    assert all(b"<svg" in admin.get(figure).content for figure in figures)
    report = admin.get(f"{url}report/")
    assert report["Content-Disposition"] == 'attachment; filename="trial-report.html"'
    assert b"supplied labels that the model" in report.content
    assert not re.search(rb"s0\d\.png|learnt\.png", report.content)
    assert slides[0].exposures.filter(user=cast.admin).exists()


def test_a_second_opinion_gives_the_agreement_of_two_experts_and_of_the_model_with_each(project, cast, admin):
    slides = labelled_slides(project, "ppnn")
    shapes = [draw(each, cast.annotator, "tinea" if each in slides[:2] else "serum", BOX) for each in slides]
    trained(project, cast.annotator)
    study = draft(project, readers=["Second"], design="objects")
    add_cases(study=study, sources=[f"shape-{each.shape_id}" for each in shapes], by=None)
    open_study(study=study, by=None)
    vote(study, "Second", ["tinea", "other", "other", "other"])
    close_study(study=study, by=None)
    results = admin.get(f"/api/studies/{study.pk}/results/").json()
    [pair] = results["cohen_kappa"]
    assert (pair["a"], pair["b"], pair["estimate"]) == ("First opinion", "Second", pytest.approx(0.5))
    assert [each["agreement"]["kappa"]["estimate"] for each in results["models"][0]["beside"]] == pytest.approx(
        [1, 0.5]
    )
    assert len(rows_of(admin.get(f"/api/studies/{study.pk}/votes/"))) == 8


def test_a_study_that_nobody_read_still_has_a_report(project, admin):
    close_study(study=(study := opened(project, labelled_slides(project, "p"))), by=None)
    assert b"undefined" in admin.get(f"/studies/{study.pk}/").content.lower()


def test_a_study_outlives_changes_to_its_shapes_classes_cases_and_members(project, cast, admin, signed_in):
    slides = labelled_slides(project, "pn")
    shapes = [draw(slide, cast.admin, name, BOX) for slide, name in zip(slides, ("tinea", "serum"), strict=True)]
    trained(project, cast.admin)
    study = draft(
        project,
        readers=[cast.annotator],
        design="objects",
        answers=["tinea", "serum"],
        meanings={"background": "serum"},
    )
    add_cases(study=study, sources=[f"shape-{each.shape_id}" for each in shapes], by=None)
    open_study(study=study, by=None)
    vote(study, "annotator", ["tinea", "tinea"])
    reader, case = signed_in(cast.annotator), f"/api/readings/{reading_of(study, 'annotator').pk}/cases/0/"
    before = to_stats_study(study), reader.get(case).json()
    assert before[0].models[0].answers == {"Case 1": "tinea", "Case 2": "serum"}

    for shape in shapes:
        gone = {"kind": "outline", "geometry": shape.geometry, "class_id": shape.shape_class_id, "deleted": True}
        save_shape(slide=shape.slide, shape_id=shape.shape_id, base_version=1, by=cast.admin, **gone)
        assert send(admin, "patch", f"/api/classes/{shape.shape_class_id}/", name=f"new {shape.pk}").status_code == 200
        assert send(admin, "patch", f"/api/slides/{shape.slide_id}/", case="merged").status_code == 200
    assert reader.get(case).json() == before[1]
    admin.delete(f"/api/members/{cast.annotator.memberships.get().pk}/")
    close_study(study=study, by=None)
    assert to_stats_study(study) == before[0]
    assert admin.get(f"/studies/{study.pk}/cases/").status_code == 200


def test_the_downloaded_report_says_how_the_study_was_run(project, cast, admin):
    labelled_slides(project, "ppnn")
    trained(project, cast.annotator)
    study = draft(project, locked=True, second_arm=True, washout_days=21)
    add_sample(study=study, count=2, seed=77, balance="label", split="test", by=None)
    open_study(study=study, by=None)
    close_study(study=study, by=None)
    methods = admin.get(f"/api/studies/{study.pk}/report/").content.decode().partition('class="methods"')[2]
    for fact in ("sample of 2 (seed 77)", "4 candidates in the test split", "by label", "locked view", "of 21 days"):
        assert fact in methods
    assert "by hand" not in methods


def test_a_model_gets_no_sensitivity_or_verdict_from_its_own_findings(project, cast, admin):
    for name in "ab":
        labelled_slide(project, name, "positive", dark=[BOX, (250, 200, 300, 240)])
    trained(project, cast.annotator)
    study = draft(project, unit="findings", prevalence_percent=10)
    add_sample(study=study, count=4, by=None)
    assert admin.get(f"/studies/{study.pk}/").context["outlook"] is None
    open_study(study=study, by=None)
    for name in "AB":
        vote(study, name, "pppn")
    close_study(study=study, by=None)
    [model] = admin.get(f"/api/studies/{study.pk}/results/").json()["models"]
    for found in model["against"].values():
        assert found["accuracy"]["estimate"] == 0.75
        assert {found[name]["estimate"] for name in ("sensitivity", "specificity", "ppv", "saved_time")} == {None}
    assert (model["non_inferiority"]["verdict"], "auc" in model) == ("undefined", False)
    page = admin.get(f"/studies/{study.pk}/").content.decode()
    assert "consensus confirmed 3 of 4 findings of the model" in page
    assert "Non-inferiority was tested" not in page
