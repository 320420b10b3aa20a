"""A name that a disk can just hold leaves no room for another ending."""

import pytest

from annotations.import_export.exporter import start_annotation_export
from annotations.import_export.importer import start_annotation_import
from coverslip.jobs.waiting import wait_for
from coverslip_ops.ingest.slide_import import start_slide_import
from tests.support.archives import archive_of, import_archive
from tests.support.helpers import annotated_slide, draw, picture, save_png, train, work
from training.import_export.prediction_export import start_prediction_export
from training.import_export.training_set_export import start_training_set_export
from training.predictions.batch_inference import start_batch_inference

NAMES = [f"{'ä' * 125}{last}.png" for last in "12"]
BOX = (100, 100, 160, 130)


@pytest.mark.long
def test_every_export_has_the_slides_with_the_longest_names(project, cast, tmp_path):
    (tmp_path / "in").mkdir()
    for width, name in enumerate(NAMES, 400):
        save_png(tmp_path / "in" / name, picture(width, 300, [BOX]))
    paths = [str(tmp_path / "in")]
    wait_for(start_slide_import(project=project, paths=paths, by=None, mpp=0.25))
    for slide in project.slides.all():
        draw(slide, cast.annotator, "tinea", BOX)
    annotated_slide(project, cast.annotator, "short", "train", mpp=0.25)
    version = train(project)
    work()
    exports = {
        "shapes": lambda out: start_annotation_export(project=project, file_format="geojson", by=None, out=out),
        "set": lambda out: start_training_set_export(project=project, by=None, out=out),
        "predictions": lambda out: start_prediction_export(version=version, by=None, out=out),
        "batch": lambda out: start_batch_inference(
            version=version, paths=paths, mpp=0.25, masks=True, by=None, out=out
        ),
    }
    for folder, start in exports.items():
        assert not wait_for(start(tmp_path / folder)).result.get("failed"), folder
        assert len(list((tmp_path / folder).rglob("ä*.geojson"))) == 2, folder

    draw(project.slides.get(name=NAMES[0]), cast.annotator, "serum", BOX)
    assert "are kept as" in wait_for(exports["shapes"](tmp_path / "shapes")).result["notes"][-1]
    again = wait_for(start_annotation_import(project=project, paths=[str(tmp_path / "shapes")], by=None))
    assert not again.result["failed"]
    copy = import_archive(archive_of(project, tmp_path / "archive.zip"))
    assert set(NAMES) < set(copy.slides.values_list("name", flat=True))
