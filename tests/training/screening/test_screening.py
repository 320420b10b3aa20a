"""Screening in the loop: projects, rounds, the queue, studies and the worklist. All images are synthetic."""

import csv
from dataclasses import replace

import numpy as np
import pytest

from annotations.labels.answers import label_slide
from coverslip.errors import CoverslipError
from coverslip.jobs.claiming import claim
from coverslip.jobs.models import Job
from coverslip.jobs.runner import Run
from coverslip.jobs.waiting import wait_for
from coverslip.projects.classes import add_class, update_class
from coverslip.projects.lifecycle import create_project, update_project
from coverslip.slides.prediction_exposure import record_exposure
from coverslip_ops.catalog.corrections import changing_classes
from coverslip_ops.erasure.eraser import erase
from coverslip_site.demo.fluorescence import make_field
from tests.plugins import BrightnessScorer
from tests.support.helpers import add_slide, at_once, named, picture, save_png, train, work
from tests.support.studies import opened
from tests.support.training.summaries import EARNING, scored
from training.evaluation.cross_validation import start_cross_validation
from training.methods.ensemble.recipes import EFFICIENTNET, MOBILENET
from training.predictions.batch_inference import start_batch_inference
from training.predictions.scheduling import request_predictions
from training.review.handout import take_review_items
from training.rounds.lifecycle import start_round
from training.screening.saved_time import saved_time_of_promoted
from training.screening.triage import screening_support

LIGHT = {"preset": "quick", "options": {"members": MOBILENET}}


def screening(*classes):
    return create_project(name="Sputum", template="fungal-screening", by=None, classes=classes)


def labelled(project, name, pixels, label, **row):
    slide = add_slide(project, name, pixels, **row)
    if label:
        label_slide(slide=slide, answer=label, by=None)
    return slide


def fields(project, count, split="train", seed=0):
    random, labels = np.random.default_rng(seed), ["positive", "negative"] * (count // 2)
    return [
        labelled(project, f"{split}-{at}", make_field(random, positive=label == "positive"), label, split=split)
        for at, label in enumerate(labels)
    ]


@pytest.mark.parametrize(
    ("given", "answers", "targets"),
    [
        ((), ["positive", "negative"], ["fungus"]),
        (("Negative", "POSITIVE"), ["positive", "negative"], ["fungus"]),
        (("TSH", "BASH", "Negative"), ["TSH", "BASH", "negative"], ["TSH", "BASH"]),
    ],
)
def test_classes_become_the_labels_of_images(home, given, answers, targets):
    project = screening(*given)
    assert (project.answers, [each.name for each in project.classes.filter(is_target=True)]) == (answers, targets)


def test_labels_stay_distinct_and_in_step_with_their_classes(home):
    for classes in (["yeast"], ["yeast", "Yeast"], ["yeast", "disputed"]):
        with pytest.raises(CoverslipError, match=r"two or more|meaning of its own"):
            screening(*classes)
    project = screening("yeast", "mould")
    added = add_class(project=project, by=None, name="algae", colour="#00ff00", is_target=True)
    assert project.answers == ["yeast", "mould", "algae"]
    with changing_classes(project):
        update_class(shape_class=added, by=None, name="alga")
    assert project.answers == ["yeast", "mould", "alga"]


def test_what_cannot_work_is_said_before_any_training(home, monkeypatch, tmp_path):
    project = screening()
    labelled(project, "one", picture(64, 64), "negative")
    with pytest.raises(CoverslipError, match=r"All training images are labelled negative.*Label some as positive"):
        start_round(project=project, by=None)
    labelled(project, "two", picture(64, 64), "positive")
    with pytest.raises(CoverslipError, match="in 5 folds takes at least 5 cases"):
        start_cross_validation(project=project, by=None)
    for options, message in (
        ({"augmentation": "mixup"}, "not one of: poisson, paste, none"),
        ({"colour": "blue"}, "no option 'colour'"),
        ({"members": "../secret"}, "no name of a timm model"),
    ):
        with pytest.raises(CoverslipError, match=message):
            start_round(project=project, by=None, options=options)
    monkeypatch.setenv("COVERSLIP_WEIGHTS", str(tmp_path))
    for members, message in (
        ("resnet1000", "timm has no pretrained model"),
        ("resnet18", r"resnet18\.a1_in1k.* not in"),
    ):
        job = start_round(project=project, by=None, options={"members": members}).job
        with pytest.raises(CoverslipError, match=message):
            wait_for(job)
        assert not job.pieces.exists()


@pytest.mark.slow
def test_two_workers_share_a_round_whose_page_and_queue_show_the_ensemble(cast, signed_in):
    project = create_project(name="Sputum", template="fungal-screening", by=cast.admin)
    taught, held = fields(project, 20), fields(project, 6, "validation", seed=1)
    label_slide(slide=taught[0], answer="negative", by=None)
    client, options = (
        signed_in(cast.admin),
        {"preset": "quick", "options.augmentation": "poisson", "options.members": ""},
    )
    assert b'name="options.augmentation"' in client.get(f"/projects/{project.pk}/rounds/").content
    started = client.post(f"/api/projects/{project.pk}/rounds/", options).json()
    Run(claim(Job.objects.all())).execute()
    pieces = [claim(Job.objects.all()) for _ in range(2)]
    assert {job.arguments["piece"] for job in pieces} == {MOBILENET, EFFICIENTNET}
    at_once(*(Run(job).execute for job in pieces))
    result = wait_for(project.rounds.get().job).result
    assert (result["promoted"], result["metrics"]["auc"]["estimate"]) == (True, 1)

    page = client.get(f"/rounds/{started['id']}/").content.decode()
    for text in ("ROC curves", "efficientnet_b0", "Saved time at high", "99.5%", "by Poisson blending", "Yen"):
        assert text in page
    examples = [each for each in named(project.versions.get().evaluation)["mistakes"] if "Synthetic" in each["heading"]]
    assert len(examples) == 8
    assert not any(slide.name in each["caption"] for each in examples for slide in held)
    work()
    [first] = take_review_items(project=project, by=cast.admin)
    assert (first.slide, "labelled negative, but the model gives positive" in first.reason) == (taught[0], True)

    version, source = project.versions.get(), project.slides.get(pk=examples[0]["slide_id"])
    wait_for(erase(subject=source.case, by=None))
    left = "".join(each.read_text() for each in (version.folder / "classifier").glob("*/[!.]*.json"))
    assert (source.name in left, f'"{examples[0]["slide_id"]}"' in left) == (False, False)


@pytest.mark.slow
def test_out_of_fold_scores_stand_in_for_the_model_in_a_study(home, monkeypatch):
    monkeypatch.setattr("training.methods.ensemble.heads.FEWEST_STEPS", 20)
    project = screening()
    slides = fields(project, 10)
    tried = start_cross_validation(project=project, by=None, folds=2, repeats=2, **LIGHT)
    result = wait_for(tried.job).result
    assert result["metrics"]["auc"]["n"] == 10
    assert "From repeat to repeat" in [table["title"] for table in result["tables"]]
    tried.refresh_from_db()
    items = opened(project, slides, version=None, cross_validation=tried).items.all()
    assert {item.source: (item.model_answer, item.model_score) for item in items} == {
        source: (guess["answer"], pytest.approx(guess["scores"]["positive"])) for source, guess in tried.guesses.items()
    }


@pytest.mark.slow
def test_several_classes_give_a_score_for_each_and_one_call_for_a_case(home, tmp_path):
    project = screening("dots", "stripes", "plain")
    patterns = {
        "dots": [(x, y, x + 6, y + 6) for x in range(4, 96, 16) for y in range(4, 96, 16)],
        "stripes": [(x, 0, x + 5, 96) for x in range(4, 96, 16)],
        "plain": [],
    }
    for name, boxes in patterns.items():
        for at in range(5):
            labelled(project, f"{name}{at}", picture(96, 96, boxes[at:]), name, split="train" if at else "validation")
    version = train(project, "", **LIGHT)
    assert named(version.evaluation)["metrics"][0]["key"] == "balanced_accuracy"
    paths = [str(save_png(tmp_path / f"{name}.png", picture(96, 96, boxes))) for name, boxes in patterns.items()]
    (manifest := tmp_path / "list.csv").write_text("File;Case\ndots.png;A\nSTRIPES.png;B\nlost.png;b\n")
    job = start_batch_inference(version=version, paths=paths, by=None, out=tmp_path / "out", manifest=manifest)
    wait_for(job)
    rows, cases = (
        list(csv.DictReader((tmp_path / "out" / name).read_text("utf-8-sig").splitlines()))
        for name in ("results.csv", "cases.csv")
    )
    assert [(row["call"], float(row[f"score_{row['call']}"]) > 0.5) for row in rows] == [
        (each, True) for each in patterns
    ]
    assert [(row["case"], row["call"], row["files_missing"]) for row in cases] == [
        ("A", "dots", "0"),
        ("B", "stripes", "1"),
        ("plain.png", "plain", "0"),
    ]


def test_empty_fields_are_not_taken_for_blurred_ones(project):
    def shade(level, grain):
        return (np.full((64, 64, 3), level) + np.random.default_rng().integers(grain, size=(64, 64, 1))).astype(
            np.uint8
        )

    for at, split in enumerate(("train", "train", "validation")):
        labelled(project, f"busy{at}", shade(120, 60), "positive", split=split)
        labelled(project, f"empty{at}", shade(200, 2), "negative", split=split)
    new = add_slide(project, "new", shade(201, 2))
    train(project, "brightness")
    work()
    assert new.predictions.get().call == "negative"


@pytest.mark.long
def test_the_worklist_sets_whole_cases_aside_once_enough_positives_support_it(project, cast, signed_in, monkeypatch):
    """At a sensitivity of 50%, five held-out positive cases are enough."""

    def add(name, darkness, label="", **row):
        grain = np.random.default_rng(0).integers(-15, 16, (64, 64, 1))
        return labelled(project, name, (picture(64, 64) + grain - darkness // 2).astype(np.uint8), label, **row)

    def look():
        client = signed_in(cast.annotator)
        work()
        rows = client.get(f"/api/projects/{project.pk}/worklist/").json()["results"]
        support = client.get(f"/api/projects/{project.pk}/screening/").json()["support"]
        return [row["slide_name"] for row in rows if row["likely_negative"]], support["more_needed"]

    update_project(project=project, by=None, sensitivity=0.5)
    for name, darkness, label in (("dark", 100, "positive"), ("pale", 0, "negative")):
        add(name, darkness, label, split="train")
    for at in range(5):
        add(f"held{at}", 40 + 2 * at, "positive", split="calibration", case=f"held{min(at, 3)}")
    add("clear", 6, "negative", split="calibration")
    add("checked", 6, "negative", split="validation")
    late = add("late", 30, split="calibration")
    for name, darkness, case in (("alone", 2, "A"), ("near", 34, "B"), ("pair", 4, "C"), ("partner", 90, "C")):
        add(name, darkness, case=case)
    train(project, "brightness")
    assert look() == ([], 1)
    page = signed_in(cast.annotator).get(f"/projects/{project.pk}/worklist/").content
    assert b"finds 50% takes 5 positive cases that had no part in its training. You have 4." in page
    assert (
        late.predictions.count(),
        signed_in(cast.admin).get(f"/api/slides/{late.pk}/predictions/").json()["count"],
    ) == (1, 0)
    record_exposure(cast.annotator, [late.pk])
    label_slide(slide=late, answer="positive", by=cast.annotator)
    add("unscored", 60, "positive", split="calibration", stain="GMS")
    request_predictions(project, parent=None)
    assert look() == ([], 1)
    assert "1 labelled with the model in view and 1 without a score" in screening_support(project).explanation
    label_slide(slide=late, answer="positive", by=None)
    assert look() == (["alone.png"], 0)
    calls = signed_in(cast.annotator).get(f"/api/projects/{project.pk}/case-calls/").json()["results"]
    assert {each["name"]: each["call"] for each in calls}.items() >= {("A", "negative"), ("C", "positive")}

    assert "saved_by_worklist" in [each.key for each in saved_time_of_promoted(project)[1].metrics]
    with monkeypatch.context() as patched:
        patched.setattr(BrightnessScorer, "is_tuned_on_validation", lambda self, plan: True)
        assert look()[1] == 0
        project.cases.filter(name="held0").update(split="validation")
        assert look() == ([], 1)

    update_project(project=project, by=None, sensitivity=0.98, incidence=0.25)
    assert look() == ([], 144)
    assert b"If 25% of images are positive" in signed_in(cast.admin).get(f"/projects/{project.pk}/saved-time/").content


def test_a_threshold_fixed_beforehand_does_not_come_from_the_case_it_is_tried_on(project):
    for name, darkness, split in (("dark", 100, "train"), ("pale", 0, "train"), ("clear", 0, "validation")):
        labelled(
            project,
            name,
            picture(64, 64) - np.uint8(darkness // 2),
            "positive" if darkness else "negative",
            split=split,
        )
    for darkness in (20, 30, 40):
        labelled(project, f"faint{darkness}", picture(64, 64) - np.uint8(darkness // 2), "positive", split="validation")
    train(project, "brightness")
    work()
    assert "it found 2 of 3 positive images" in saved_time_of_promoted(project)[1].metrics[0].sentence


def test_what_is_probably_one_of_several_finds_is_not_called_negative():
    def call(threshold, **scores):
        return replace(EARNING, threshold=threshold).call(scored(**scores))[0]

    assert call(0.5, yeast=0.31, hyphae=0.33, negative=0.36) == "hyphae"
    assert [call(each, yeast=0.2, hyphae=0.1, negative=0.7) for each in (0.5, 0.25)] == ["negative", "yeast"]
    assert call(0.5, yeast=0.4, hyphae=0.3, mould=0.3) == "yeast"
