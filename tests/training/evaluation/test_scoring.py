"""Scoring a version on the test cases. All slides are synthetic."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.metrics import roc_auc_score

from annotations.labels.answers import label_slide
from annotations.shapes.models import Shape
from coverslip.errors import CoverslipError
from coverslip.projects.lifecycle import create_project
from coverslip.slides.prediction_exposure import record_exposure
from coverslip_site.cli import base
from coverslip_site.cli.evaluation import evaluate
from tests.plugins import DarknessPredictor
from tests.support.archives import no_trial  # noqa: F401
from tests.support.helpers import add_slide, annotated_slide, draw, named, picture, train, work
from tests.support.training.evaluations import DARK_BOX, add_test_slide, evaluated, first_version
from tests.training.import_export.test_models import exported, imported
from training.evaluation.records import Reason
from training.evaluation.starting import start_evaluation
from training.predictions.scheduling import request_predictions

DARK, PALE, FALSE = 60 * 30, 30 * 20, 20 * 20


@pytest.fixture
def version(project, cast):
    return first_version(project, cast.admin)


def values(metrics):
    return {metric.key: metric.value for metric in metrics}


def reasons(stored):
    return {(named(omitted.slide), omitted.reason, omitted.shapes) for omitted in stored.left_out}


@pytest.mark.long
def test_the_figures_are_those_worked_out_by_hand(project, cast, version):
    kinds = [{}] * 4 + [{"missed": True}] * 2 + [{"found": False, "missed": True}]
    kinds += [{"found": False}] * 4 + [{"found": False, "false": True}]
    for number, kind in enumerate(kinds):
        add_test_slide(project, cast.admin, f"t{number}", lab="Bonn" if number < 5 else "Kiel", **kind)
    stored = evaluated(project)
    figures = values(stored.evaluation.metrics)

    right, called, outlined = 6 * DARK, 6 * DARK + FALSE, 6 * DARK + 3 * PALE
    assert figures["dice"].estimate == pytest.approx(2 * right / (called + outlined))
    assert (figures["dice"].n, figures["dice"].low < figures["dice"].estimate < figures["dice"].high) == (12, True)
    assert (figures["object_recall"].estimate, figures["object_precision"].estimate) == (6 / 9, 6 / 7)
    assert figures["object_f1"].estimate == pytest.approx(2 * 6 / (9 + 7))
    assert (figures["slide_sensitivity"].estimate, figures["slide_sensitivity"].n) == (6 / 7, 7)
    truth = [call.truth == "positive" for call in stored.calls]
    assert figures["case_auc"].estimate == pytest.approx(roc_auc_score(truth, [call.score for call in stored.calls]))
    assert "no probability" in figures["slide_brier"].reason

    request_predictions(project, parent=None)
    work()
    products = dict(version.predictions.filter(slide__case__split="test").values_list("slide", "call"))
    assert {call.slide_id: call.call for call in stored.calls} == products
    bonn, kiel = stored.breakdowns[0].subgroups
    assert (bonn.name, bonn.cases, kiel.cases) == ("Bonn", 5, 7)
    assert values(bonn.metrics)["recall"].estimate == pytest.approx(5 * DARK / (5 * DARK + PALE))
    assert values(bonn.metrics)["dice"].low is None
    assert values(bonn.metrics)["slide_specificity"].reason == "no slide is negative"
    assert values(kiel.metrics)["precision"].estimate == pytest.approx(DARK / (DARK + FALSE))
    assert [mistake.caption.split()[0] for mistake in stored.evaluation.mistakes] == ["Took", *["Missed"] * 3]
    assert stored.pictures.count() == 4


def test_subgroups_cost_no_prediction(project, cast, version, monkeypatch):
    slides = [add_test_slide(project, cast.admin, f"t{number}", label="") for number in range(3)]
    for number, slide in enumerate(slides):
        slide.case_details.create(title="Site", value=f"toe {number}", private=False)
        slide.case_details.create(title="Sex", value="f", private=False)
    predicted = []
    predict = DarknessPredictor.predict
    monkeypatch.setattr(DarknessPredictor, "predict", lambda *given: predicted.append(1) or predict(*given))
    stored = evaluated(project)
    assert {found.title: len(found.subgroups) for found in stored.breakdowns} == {"Stain": 1, "Site": 3, "Sex": 1}
    assert len(predicted) == len(slides)


def test_it_changes_nothing_of_the_version(project, cast, version):
    def state():
        files = {path: path.read_bytes() for path in version.folder.rglob("*") if path.is_file()}
        return files, list(project.versions.values()), list(project.cases.values()), version.predictions.count()

    add_test_slide(project, cast.admin, "tested", missed=True)
    before = state()
    evaluated(project)
    assert state() == before


def test_a_look_is_one_version_on_one_state_of_the_truth(project, cast, version):
    slide = add_test_slide(project, cast.admin, "tested", lab="Bonn")
    waiting = start_evaluation(project=project, by=None)
    first = evaluated(project)
    assert (first, first.look) == (waiting, 1)
    assert evaluated(project) == first

    project.cases.filter(split="test").update(lab="Kiel")
    regrouped = evaluated(project)
    assert (regrouped.number, regrouped.look, regrouped.breakdowns[0].subgroups[0].name) == (2, 1, "Kiel")
    draw(slide, cast.admin, "tinea", (10, 10, 30, 30))
    assert evaluated(project).look == 2
    assert evaluated(project, version=train(project, seed=9).number).look == 3
    validation = evaluated(project, split="validation")
    assert (validation.look, "flatter" in validation.evaluation.caveats[0]) == (None, True)


def test_what_a_model_had_a_part_in_is_no_truth(project, cast, version):
    add_test_slide(project, cast.admin, "clean")
    helped = add_test_slide(project, cast.admin, "helped", missed=True, label="")
    accepted = helped.revisions.filter(kind="outline").earliest("id").shape_id
    Shape.objects.filter(pk=accepted).update(origin="accepted")
    record_exposure(cast.admin, [helped.pk])
    label_slide(slide=helped, answer="positive", by=cast.admin)
    disputed = add_slide(project, "disputed", picture(64, 64), split="test")
    label_slide(slide=disputed, answer="positive", by=cast.admin)
    label_slide(slide=disputed, answer="negative", by=cast.annotator)
    add_test_slide(project, cast.admin, "contradicted", label="negative")

    stored = evaluated(project)
    assert reasons(stored) == {
        ("helped.png", Reason.ASSISTED_LABEL, 0),
        ("helped.png", Reason.SUGGESTED_SHAPES, 1),
        ("helped.png", Reason.INCOMPLETE_VIEWS, 1),
        ("disputed.png", Reason.DISPUTED_LABEL, 0),
        ("disputed.png", Reason.NO_TRUTH, 0),
        ("contradicted.png", Reason.CONTRADICTED_LABEL, 0),
    }
    figures = values(stored.evaluation.metrics)
    assert figures["precision"].estimate == 1  # the accepted finding is neither right nor false
    assert figures["recall"].estimate == pytest.approx(2 * DARK / (2 * DARK + PALE))
    assert [named(call.slide) for call in stored.calls] == ["clean.png"]


def test_a_case_counts_once_and_only_if_its_labels_decide_it(project, cast, version):
    add_test_slide(project, cast.admin, "a1", case="A", stain="PAS")
    add_test_slide(project, cast.admin, "a2", case="A", stain="HE", found=False)
    add_test_slide(project, cast.admin, "b1", case="B", stain="PAS", found=False)
    add_slide(project, "b2", picture(64, 64), case="B", split="test")
    stored = evaluated(project)
    figures = values(stored.evaluation.metrics)
    assert (figures["slide_accuracy"].n, figures["case_accuracy"].n, figures["case_accuracy"].estimate) == (2, 1, 1)
    assert ("b1.png", Reason.UNDECIDED_CASE, 0) in reasons(stored)
    assert [(group.name, group.cases) for group in stored.breakdowns[0].subgroups] == [("HE", 1), ("PAS", 2)]
    assert not any("case_accuracy" in values(group.metrics) for group in stored.breakdowns[0].subgroups)


def test_classes_may_have_been_renamed(project, cast, version, signed_in):
    add_test_slide(project, cast.admin, "tested")
    project.classes.filter(name="tinea").update(name="fungus")
    project.classes.create(name="tinea", colour="#123456")
    stored = evaluated(project)
    assert values(stored.evaluation.metrics)["dice"].estimate == 1
    assert "tinea is now called fungus" in signed_in(cast.admin).get(f"/evaluations/{stored.pk}/").text


@pytest.mark.usefixtures("no_trial")
def test_an_imported_model_is_not_scored_on_files_that_it_saw(project, cast, tmp_path):
    pixels = picture(400, 300, [DARK_BOX])
    other = create_project(name="Other", template="nail-histology", by=cast.admin)
    for where, split in ((project, "train"), (other, "test")):
        slide = add_slide(where, f"as {split}", pixels, split=split)
        draw(slide, cast.admin, "tinea", DARK_BOX)
    model = imported(other, exported(first_version(project, cast.admin), tmp_path / "model.zip"))
    with pytest.raises(CoverslipError, match=r"None of the test slides can measure version 1. The version saw a file"):
        evaluated(other, version=model.number)
    add_test_slide(other, cast.admin, "new", missed=True)
    stored = evaluated(other, version=model.number)
    assert reasons(stored) == {("as test.png", Reason.SEEN_FILE, 0)}
    assert "1 case (as test)" in named(stored.evaluation.caveats)[0]
    assert values(stored.evaluation.metrics)["recall"].estimate == DARK / (DARK + PALE)


@pytest.mark.long
def test_the_same_data_gives_the_same_figures_whatever_its_ids_and_order(home, cast):
    random = np.random.default_rng(0)
    specks = [(x, y, x + size, y + size) for x, y, size in random.integers(20, [4500, 4500, 90], (60, 3))]
    large = picture(4608, 4608, specks)  # more squares than are scored
    small = [picture(400, 300, [(100, 100, 105 + 5 * number, 130)]) for number in range(10)]
    results = []
    for name, step in (("First", 1), ("Second", -1)):
        project = create_project(name=name, template="nail-histology", by=cast.admin)
        first_version(project, cast.admin)
        draw(add_slide(project, "large", large, split="test"), cast.admin, None, (0, 0, 4608, 4608))
        for number, pixels in list(enumerate(small))[::step]:
            draw(add_slide(project, f"t{number}", pixels, split="test"), cast.admin, "tinea", DARK_BOX)
        stored = evaluated(project)
        results.append(named(stored.evaluation.estimates))
    assert results[0] == results[1]
    assert results[0]["dice"]["low"] is not None
    assert "may be lower on whole slides" in stored.evaluation.caveats[-1]


def test_without_test_cases_or_a_model_it_says_what_to_do(project, cast):
    with pytest.raises(CoverslipError, match="no model yet"):
        evaluated(project)
    first_version(project, cast.admin)
    with pytest.raises(CoverslipError, match=r"has no test cases. Choose some"):
        evaluated(project)
    with pytest.raises(CoverslipError, match="these splits: test, validation, calibration"):
        evaluated(project, split="train")
    assert not project.evaluations.exists()


def test_the_command_prints_metrics_as_train_does_and_compares(project, cast, version, monkeypatch):
    monkeypatch.setattr(base, "migrate", lambda: None)
    monkeypatch.setattr(base, "interrupt_on_signals", lambda: None)
    annotated_slide(project, cast.admin, "tested", "test", lab="Bonn")
    shifted = train(project, seed=6)
    result = json.loads(CliRunner().invoke(evaluate, ["Nails", "--json"]).stdout)
    assert result["metrics"]["dice"].keys() == version.round.job.result["metrics"]["dice"].keys()
    assert (result["version"], result["metrics"]["dice"]["estimate"], result["look"]) == (1, 1, 1)
    assert result["subgroups"][0]["groups"][0]["name"] == "Bonn"

    printed = CliRunner().invoke(evaluate, ["Nails", "--model", str(shifted.number), "--against", "1"]).stdout
    assert "Version 2 on 1 test case. This is look 2 of 2" in printed
    assert "dice: 0.900 against 1.000 on 1 case (-0.100; too few cases to tell)" in printed
    assert "Choose another" in CliRunner().invoke(evaluate, ["Nails", "--against", "1"]).stderr
