"""A pixel size given for a batch only fills in what is missing, on every way in."""

import csv
import zipfile

import pytest

from coverslip.jobs.waiting import wait_for
from tests.plugins import DarknessPredictor
from tests.support.helpers import annotated_slide, named, picture, save_png, train, work
from tests.support.scans import save_svs
from tests.support.slide_imports import bring_in, causes
from training.predictions.batch_inference import start_batch_inference

OWN_USED = (
    "The file's own pixel size of 0.25 µm was used, not the 0.4 µm given for files without one. "
    "If the file is wrong, give the right one in a manifest."
)
OVERRULED = "The manifest's pixel size of 0.5 µm overrules the file's own 0.25 µm."


@pytest.fixture
def mixed(tmp_path):
    """A camera image without a pixel size, and a scan that states 0.25 µm."""
    save_png(tmp_path / "in" / "photo.png", picture(300, 300))
    save_svs(tmp_path / "in" / "scan.svs", picture(480, 480))
    return tmp_path / "in"


def sizes(project):
    return dict(project.slides.values_list("name", "mpp"))


@pytest.mark.parametrize("way", ["folder", "zip", "upload"])
def test_a_scan_keeps_its_own_pixel_size_beside_a_camera_image(project, cast, signed_in, mixed, tmp_path, way):
    if way == "folder":
        bring_in(project, mixed, mpp=0.4)
    elif way == "zip":
        with zipfile.ZipFile(tmp_path / "both.zip", "w") as archive:
            for file in mixed.iterdir():
                archive.write(file, file.name)
        bring_in(project, tmp_path / "both.zip", mpp=0.4)
    else:
        with (mixed / "photo.png").open("rb") as photo, (mixed / "scan.svs").open("rb") as scan:
            signed_in(cast.admin).post(f"/api/projects/{project.pk}/slides/", {"files": [photo, scan], "mpp": 0.4})
        work()
    assert sizes(project) == {"photo.png": 0.4, "scan.svs": 0.25}
    assert named(project.jobs.get(kind="import-slides").result)["notes"] == [f"scan.svs: {OWN_USED}"]


def test_scans_with_the_same_note_share_it_and_agreement_needs_none(project, mixed):
    save_svs(mixed / "second.svs", picture(480, 400))
    assert bring_in(project, mixed, mpp=0.4)["notes"] == [f"scan.svs, second.svs: {OWN_USED}"]
    third = save_svs(mixed / "third.svs", picture(480, 320))
    assert bring_in(project, third, mpp=0.2501)["notes"] == []


def test_a_manifest_overrules_a_file_and_says_so(project, mixed):
    result = bring_in(project, mixed, manifest="file,mpp\nscan.svs,0.5\nphoto.png,0.1\n", mpp=0.4)
    assert sizes(project) == {"photo.png": 0.1, "scan.svs": 0.5}
    assert result["notes"] == [f"scan.svs: {OVERRULED}"]


def test_importing_again_fills_in_what_is_missing_and_only_a_manifest_changes_the_rest(project, mixed):
    bring_in(project, mixed)
    [note] = bring_in(project, mixed, mpp=0.4)["notes"]
    assert sizes(project) == {"photo.png": 0.4, "scan.svs": 0.25}
    assert note.startswith("scan.svs: The slide was there already and keeps its pixel size of 0.25 µm, not the 0.4")

    [note, unlisted] = bring_in(project, mixed, manifest="file,mpp\nscan.svs,0.5\n")["notes"]
    assert unlisted == "The manifest has no row for 1 file: photo.png."
    assert sizes(project) == {"photo.png": 0.4, "scan.svs": 0.5}
    assert note == "scan.svs: The manifest changed the pixel size from 0.25 to 0.5 µm."

    [note] = bring_in(project, mixed)["notes"]
    assert sizes(project) == {"photo.png": 0.4, "scan.svs": 0.5}
    assert "keeps its pixel size of 0.5 µm, although the file says 0.25 µm" in note


def test_a_stain_given_for_a_batch_only_fills_in_too(project, mixed):
    bring_in(project, mixed, manifest="file,stain\nscan.svs,GMS\n", mpp=0.25, stain="H&E")
    assert list(project.slides.values_list("stain", flat=True)) == ["H&E", "GMS"]
    project.slides.filter(name="photo.png").update(stain="")
    [note] = bring_in(project, mixed, stain="PAS")["notes"]
    assert list(project.slides.values_list("stain", flat=True)) == ["PAS", "GMS"]
    assert note.startswith("scan.svs: The slide was there already and keeps its stain GMS, not PAS.")


@pytest.fixture
def predict(project, cast, mixed, tmp_path, monkeypatch):
    """Gives the result, each file's note in results.csv, and the pixel size that the model got for each width."""
    annotated_slide(project, cast.annotator, "learnt", "train", mpp=0.5)
    version = train(project)
    seen = {}
    original = DarknessPredictor.predict

    def watched(self, slide, window):
        seen[slide.width] = slide.mpp
        return original(self, slide, window)

    def run(manifest=None):
        monkeypatch.setattr(DarknessPredictor, "predict", watched)
        if manifest:
            (tmp_path / "list.csv").write_text(manifest)
        options = {"out": tmp_path / "out", "mpp": 0.4, "manifest": manifest and tmp_path / "list.csv"}
        result = wait_for(start_batch_inference(version=version, paths=[str(mixed)], by=None, **options)).result
        rows = csv.DictReader((tmp_path / "out" / "results.csv").read_text("utf-8").splitlines())
        return result, {row["file"]: row["note"] for row in rows}, seen

    work()
    return run


def test_predict_takes_a_scan_at_its_own_pixel_size(predict):
    result, notes, seen = predict()
    assert seen == {300: 0.4, 480: 0.25}
    assert result["notes"] == [f"scan.svs: {OWN_USED}"]
    assert notes["scan.svs"].endswith(OWN_USED)
    assert "given for files" not in notes["photo.png"]


def test_predict_says_where_a_manifest_overruled_a_file(predict):
    result, notes, seen = predict("file,mpp\nscan.svs,0.5\n")
    assert seen == {300: 0.4, 480: 0.5}
    assert result["notes"] == [f"scan.svs: {OVERRULED}"]
    assert notes["scan.svs"].endswith(OVERRULED)


def test_predict_gives_no_rows_pixel_size_to_a_file_that_only_shares_its_name(predict, mixed):
    (mixed / "other").mkdir()
    save_svs(mixed / "other" / "scan.svs", picture(480, 480))
    result, _, seen = predict("file,mpp\nscan.svs,0.5\n")
    assert "several files have this name" in causes(result)["scan.svs"]
    assert seen == {300: 0.4}
