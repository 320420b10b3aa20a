"""What a version has to be before it calls a slide negative."""

import csv
import io

import pytest

from annotations.labels.answers import label_slide
from coverslip.jobs.claiming import claim
from coverslip.jobs.models import Job
from coverslip.jobs.runner import Run
from coverslip.jobs.waiting import wait_for
from coverslip.projects.lifecycle import create_project
from tests.support.archives import no_trial, repacked  # noqa: F401
from tests.support.helpers import add_slide, annotated_slide, class_id, draw, picture, save_png, train, work
from tests.training.import_export.test_models import exported, imported
from training.methods.calls.rule import MISSES_POSITIVES, NOT_VALIDATED
from training.methods.data import Dataset, Example
from training.methods.registry import get_method
from training.predictions.batch_inference import start_batch_inference
from training.predictions.scheduling import record_presence
from training.rounds.lifecycle import start_round

BOX = (100, 100, 160, 130)


@pytest.fixture
def clean(project, cast):
    annotated_slide(project, cast.annotator, "learnt", "train")
    annotated_slide(project, cast.annotator, "judged", "validation")
    return add_slide(project, "clean", picture(400, 300))


@pytest.fixture
def make_target(project, cast, signed_in):
    def patch(name, is_target=True):
        url = f"/api/classes/{class_id(project, name)}/"
        assert signed_in(cast.admin).patch(url, {"is_target": is_target}, "application/json").status_code == 200

    return patch


def call_on(slide):
    return slide.predictions.values_list("call", "reason").get(version__promoted=True)


def predicted(version, folder, pixels):
    version.refresh_from_db()
    paths = [str(save_png(folder / "new.png", pixels))]
    wait_for(start_batch_inference(version=version, paths=paths, by=None, out=folder / "out"))
    [row] = csv.DictReader(io.StringIO((folder / "out" / "results.csv").read_text()))
    return row


def test_a_version_that_was_never_validated_calls_nothing_negative(project, cast, tmp_path):
    annotated_slide(project, cast.annotator, "learnt", "train")
    clean = add_slide(project, "clean", picture(400, 300))
    version = train(project)
    work()
    assert call_on(clean) == ("undetermined", NOT_VALIDATED)
    assert predicted(version, tmp_path, picture(400, 300))["note"] == NOT_VALIDATED
    assert predicted(version, tmp_path, picture(400, 300, [BOX]))["call"] == "positive"


def test_a_version_that_found_nothing_on_its_validation_cases_calls_nothing_negative(project, cast):
    annotated_slide(project, cast.annotator, "learnt", "train")
    draw(add_slide(project, "pale fungus", picture(400, 300), split="validation"), cast.annotator, "tinea", BOX)
    clean = add_slide(project, "clean", picture(400, 300))
    assert train(project).validated
    work()
    assert call_on(clean) == ("undetermined", MISSES_POSITIVES)


def test_a_slide_that_was_predicted_before_validation_gets_its_negative_call_afterwards(project, clean, cast):
    record_presence(slide=clean, user=cast.annotator, x=0, y=0)
    start_round(project=project, by=None, method="darkness")
    while job := claim(Job.objects.all()):
        Run(job, Job.objects.all()).execute()
    assert call_on(clean) == ("negative", "")
    assert Job.objects.filter(arguments__slide=clean.pk).count() == 2


@pytest.mark.parametrize(("preset", "call"), [("standard", "positive"), ("paper", "undetermined")])
def test_a_light_infection_is_not_diluted_except_by_the_published_rule(project, clean, tmp_path, preset, call):
    version = train(project, preset=preset)
    tile, section = (predicted(version, tmp_path, picture(*size, [BOX])) for size in ((400, 300), (2400, 1800)))
    assert (tile["call"], section["call"]) == ("positive", call)
    assert (tile["score"] == section["score"]) == (preset != "paper")


def test_a_new_target_withdraws_negative_calls_at_once(project, clean, make_target, cast, signed_in, tmp_path):
    version = train(project)
    work()
    assert call_on(clean) == ("negative", "")
    make_target("bacteria")
    call, reason = call_on(clean)
    assert (call, "not learnt bacteria" in reason) == ("undetermined", True)
    assert predicted(version, tmp_path, picture(400, 300))["note"] == reason
    for page in ("", "worklist/", "rounds/"):
        assert reason.encode() in signed_in(cast.admin).get(f"/projects/{project.pk}/{page}").content, page
    make_target("bacteria", False)
    assert call_on(clean) == ("negative", "")


def test_a_class_that_is_added_as_a_target_does_so_too(project, clean, cast, signed_in):
    train(project)
    work()
    mite = {"name": "mite", "colour": "#112233", "is_target": True}
    signed_in(cast.admin).post(f"/api/projects/{project.pk}/classes/", mite, "application/json")
    assert "not learnt mite" in call_on(clean)[1]


def test_findings_of_a_former_target_make_no_slide_positive(project, clean, make_target):
    train(project)
    work()
    make_target("bacteria")
    make_target("tinea", False)
    call, reason = call_on(project.slides.get(name="judged.png"))
    assert (call, "tinea, which is no longer a target" in reason) == ("undetermined", True)


def test_a_round_is_not_promoted_if_a_target_was_added_while_it_trained(project, clean, make_target):
    started = start_round(project=project, by=None, method="darkness")
    make_target("bacteria")
    result = wait_for(started.job).result
    assert (result["promoted"], "today's classes" in result["summary"]) == (False, True)


def test_a_target_without_any_example_is_not_learnt(project, clean, make_target, cast):
    make_target("bacteria")
    train(project)
    work()
    assert "not learnt bacteria" in call_on(clean)[1]


def test_a_label_without_any_training_image_is_not_learnt(home):
    project = create_project(
        name="Sputum", template="fungal-screening", by=None, classes=["yeast", "mould", "negative"]
    )
    examples = [Example(at, "", "", None, label) for at, label in enumerate(("yeast", "negative"))]
    data = Dataset([], [], examples, answers=project.answers)
    assert get_method(project.method).parts[0].untaught(data) == ["mould"]


def test_a_held_out_slide_that_has_vanished_does_not_stop_calibration(project, clean):
    gone = add_slide(project, "gone", picture(400, 300, [BOX]), split="calibration")
    label_slide(slide=gone, answer="positive", by=None)
    gone.path.unlink()
    assert train(project).promoted
    work()
    assert call_on(clean) == ("negative", "")


@pytest.mark.long
def test_a_model_file_brings_what_its_negative_calls_rest_on(project, clean, tmp_path):
    def as_format_1(card):
        rule = card["call_rule"]
        card["call_rule"] = {name: rule[name] for name in ("threshold", "calibrated", "explanation", "untrained")}
        card["call_rule"] |= {"supported": True, "familiar": [[0.1, 0.2, 0.3, 0.4]]}
        card["format"] = 1
        del card["field_px"]

    path = exported(train(project), tmp_path / "model.zip")
    for name, file, call in (
        ("New", path, "negative"),
        ("Old", repacked(path, {"card.json": as_format_1}), "undetermined"),
    ):
        version = imported(create_project(name=name, template="nail-histology", by=None), file)
        assert predicted(version, tmp_path, picture(400, 300))["call"] == call
        assert predicted(version, tmp_path, picture(400, 300, [BOX]))["call"] == "positive"
