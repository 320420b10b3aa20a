"""Every job that writes GeoJSON writes it so that QuPath loads it, with the project's colours."""

import pytest

from annotations.labels.answers import label_shape
from coverslip.jobs.waiting import wait_for
from tests.support.annotation_files import send_out
from tests.support.annotations.qupath_rules import load_as_qupath
from tests.support.helpers import annotated_slide, draw, picture, save_png, train, work
from training.import_export.prediction_export import start_prediction_export
from training.import_export.training_set_export import start_training_set_export
from training.predictions.batch_inference import start_batch_inference

TINEA = ("tinea", "#123456")


@pytest.fixture
def taught(project, cast):
    project.classes.filter(name="tinea").update(colour=TINEA[1])
    annotated_slide(project, cast.annotator, "judged", "validation")
    return annotated_slide(project, cast.annotator, "learnt", "train")


def classes_in(path):
    return [(loaded.name, loaded.colour) for loaded in load_as_qupath(path)]


def test_an_export_with_reviewed_rejected_and_disputed_shapes_loads(project, cast, taught, tmp_path):
    draw(taught, cast.annotator, "serum", (50, 50, 60, 60), class_id=None, origin="rejected")
    disputed = draw(taught, cast.annotator, "tinea", (10, 10, 40, 40))
    label_shape(shape=disputed.shape, shape_class=project.classes.get(name="serum"), by=cast.admin)
    send_out(project, tmp_path, "geojson")
    classes = classes_in(tmp_path / "learnt.geojson")
    assert sorted(name for name, _ in classes) == ["ignore", "rejected", "reviewed", "tinea"]
    assert TINEA in classes


def test_a_training_set_loads(project, taught, tmp_path):
    wait_for(start_training_set_export(project=project, by=None, out=tmp_path / "set"))
    assert classes_in(tmp_path / "set/train/objects/learnt.geojson") == [TINEA]


def test_stored_predictions_load(project, taught, tmp_path):
    version = train(project)
    work()
    wait_for(start_prediction_export(version=version, by=None, out=tmp_path))
    assert classes_in(tmp_path / "learnt.predictions.geojson") == [TINEA]


def test_predictions_of_outside_files_load_with_todays_name_and_colour(project, taught, tmp_path):
    save_png(tmp_path / "in" / "sick.png", picture(400, 300, [(100, 100, 160, 130)]))
    save_png(tmp_path / "in" / "clean.png", picture(400, 300))
    version = train(project)
    project.classes.filter(name="tinea").update(name="hyphae", colour="#abcdef")
    wait_for(start_batch_inference(version=version, paths=[str(tmp_path / "in")], by=None, out=tmp_path))
    assert classes_in(tmp_path / "sick.geojson") == [("hyphae", "#abcdef")]
    assert classes_in(tmp_path / "clean.geojson") == []
