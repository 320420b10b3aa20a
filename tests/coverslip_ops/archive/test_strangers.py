"""Damaged and ill-meant archives are refused, and leave nothing behind."""

import json
import shutil
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from annotations.shapes.models import Revision
from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.jobs.claiming import claim
from coverslip.jobs.models import Job
from coverslip.jobs.runner import Run
from coverslip.jobs.waiting import wait_for
from coverslip.projects.models import Project, ShapeClass
from coverslip_ops.archive import importer
from tests.support.archives import archive_of, import_archive, members_of, repacked
from tests.support.helpers import draw

SLIDES, VERSIONS = "tables/slides.slide.jsonl", "tables/training.modelversion.jsonl"
REVISIONS, JOBS = "tables/annotations.revision.jsonl", "tables/jobs.job.jsonl"


def setting(*path, to):
    def change(document):
        for step in path[:-1]:
            document = document[step]
        document[path[-1]] = to

    return change


def state_of(home):
    files = {path for path in home.rglob("*") if path.is_file()}
    rows = Project.objects.ready().count() + ShapeClass.objects.count()
    return files, rows, User.objects.count(), Revision.objects.count()


@pytest.mark.long
def test_each_is_refused_with_its_cause_and_nothing_stays(small, home, tmp_path, no_trial):
    archive, version = archive_of(small, tmp_path / "a.zip"), small.versions.get().pk
    pyramid = next(name for name in members_of(archive) if name.endswith("pyramid.tif"))
    tile = next(name for name in members_of(archive) if "/map-" in name)
    cases = [
        ({"../evil": b"x"}, "outside its folder"),
        ({"/tmp/evil": b"x"}, "outside its folder"),
        ({"slides/1/zeros": bytes(150 * 10**6)}, "over 100 times its size"),
        ({"coverslip.json": None}, "not a project archive"),
        ({"coverslip.json": setting("format", to=99)}, "newer Coverslip"),
        ({"coverslip.json": setting("kind", to="model")}, "is a model file"),
        ({"tables/projects.membership.jsonl": b"{}"}, "membership.jsonl, which is unknown"),
        ({"people.json": b"[]"}, "a row that accounts.user lacks"),
        ({REVISIONS: None}, "not the tables that it lists"),
        ({REVISIONS: b""}, "rows of annotations.revision are missing"),
        ({REVISIONS: b"[1"}, "not valid JSON"),
        ({REVISIONS: setting("geometry", to={"type": "Polygon", "coordinates": 7})}, "wrong value"),
        ({REVISIONS: setting("slide", to=10**6)}, "a row that slides.slide lacks"),
        ({REVISIONS: setting("kind", to="spell")}, "wrong value"),
        ({JOBS: setting("kind", to="import-slides")}, "jobs.job.kind, which is unknown"),
        ({JOBS: setting("result", to={"download": "../../secret-key"})}, "jobs.job.result, which is unknown"),
        ({SLIDES: setting("sha256", to="../1")}, "sha256"),
        ({SLIDES: setting("sha256", to="0" * 64)}, "contradict each other"),
        ({SLIDES: setting("pixels_file", to="../../1/a/pyramid.tif")}, "pixels_file"),
        ({SLIDES: setting("name", to="../a.png")}, "name"),
        ({SLIDES: setting("width", to=401)}, "another size"),
        ({pyramid: b"II*\0"}, "damaged"),
        ({tile: b"GIF89a"}, "a tile that is none"),
        ({"tables/projects.shapeclass.jsonl": setting("colour", to="red;x:y")}, "Use #rrggbb"),
        ({"tables/projects.project.jsonl": setting("method", to="os:system")}, "not installed here"),
        ({VERSIONS: setting("card", "finds_like", to=["../../2/1/1"])}, "finds_like"),
        ({VERSIONS: setting("evaluation", "mistakes", 0, "picture", to="../../../../secret-key")}, "picture"),
        ({f"models/{version}/segmenter/a.safetensors": b"\x80\x04pickle"}, "holds no weights"),
        ({"tables/training.round.jsonl": setting("snapshot", "slides", 0, "revisions", to={"1": 1})}, "`array`"),
    ]
    before = state_of(home)
    for changes, cause in cases:
        with pytest.raises(CoverslipError, match=cause):
            import_archive(repacked(archive, changes))
        assert state_of(home) == before, cause

    (cut := tmp_path / "cut.zip").write_bytes(archive.read_bytes()[:-500])
    with pytest.raises(CoverslipError, match="cut off"):
        import_archive(cut)
    with zipfile.ZipFile(squeezed := shutil.copy(archive, tmp_path / "lzma.zip"), "a", zipfile.ZIP_LZMA) as file:
        file.writestr("more", "x")
    with pytest.raises(CoverslipError, match="packed otherwise"):
        import_archive(squeezed)


@pytest.mark.long
def test_a_failure_at_the_very_end_leaves_nothing_either(busy, home, tmp_path, monkeypatch, no_trial):
    archive = archive_of(busy, tmp_path / "a.zip")
    before = state_of(home)
    monkeypatch.setattr(importer, "request_predictions", None)
    with pytest.raises(CoverslipError, match="Something unexpected"):
        import_archive(archive)
    assert state_of(home) == before


def test_nobody_sees_half_a_project_and_what_a_dead_worker_left_goes(small, signed_in, tmp_path, monkeypatch, no_trial):
    archive, boss = archive_of(small, tmp_path / "a.zip"), signed_in(User.objects.create_superuser("boss"))
    people = User.objects.count()
    with monkeypatch.context() as dying:
        dying.setattr(importer, "_move_folders_into_home", None)
        dying.setattr(importer, "discard_imported_data", lambda job, guard: None)
        with pytest.raises(CoverslipError):
            import_archive(archive)
    assert Revision.objects.count() == 8
    assert [each["name"] for each in boss.get("/api/projects/").json()["results"]] == ["Elsewhere", "Nails"]
    import_archive(archive)
    assert (Revision.objects.count(), User.objects.count()) == (8, people + 1)


def test_the_upload_of_a_damaged_archive_is_not_kept(small, home, tmp_path):
    damaged = repacked(archive_of(small, tmp_path / "a.zip"), {"tables/slides.slide.jsonl": b"{"})
    (upload := home / "uploads" / "sent").mkdir()
    with pytest.raises(CoverslipError, match="is damaged"):
        import_archive(Path(shutil.copy(damaged, upload)))
    assert not upload.exists()


def test_an_archive_that_would_fill_the_disk_is_not_begun(project, tmp_path, monkeypatch):
    archive = archive_of(project, tmp_path / "a.zip")
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=10**3))
    with pytest.raises(CoverslipError, match="cannot be imported, as the server's disk is too full"):
        importer.start_project_import(path=archive, by=None, name="Copy")


def test_a_snapshot_cannot_reach_another_projects_shapes_and_pickles_stay_out(small, cast, tmp_path, no_trial):
    archive, version = archive_of(small, tmp_path / "a.zip"), small.versions.get().pk
    foreign = draw(small.slides.first(), cast.admin, "tinea", (0, 0, 5, 5)).pk
    changes = {"tables/training.round.jsonl": setting("snapshot", "slides", 0, "revisions", to=[foreign])}
    changes |= {
        f"models/{version}/segmenter/checkpoint.pt": b"x",
        f"models/{version}/evaluations/segmenter/a.json": b"1",
    }
    changes["people.json"] = json.dumps(
        [{"id": cast.annotator.pk, "username": "admin", "name": "X", "is_superuser": True}]
    )
    copy = import_archive(repacked(archive, changes))
    assert not Revision.objects.filter(pk__in=copy.rounds.get().snapshot.slides[0].revisions).exists()
    assert not [*copy.versions.get().folder.rglob("*.pt"), *copy.versions.get().folder.glob("evaluations")]
    authors = {shape.author for slide in copy.slides.all() for shape in slide.shapes.all()}
    assert [(each.guest, each.is_superuser) for each in authors] == [(True, False)]


def test_a_model_that_does_not_work_stops_the_import(small, tmp_path):
    broken = {VERSIONS: setting("card", "plans", "segmenter", "settings", "n", to=10**6)}
    with pytest.raises(CoverslipError, match=r"does not work here: .*MemoryError"):
        import_archive(repacked(archive_of(small, tmp_path / "a.zip"), broken))


def test_a_snapshots_pixel_size_cannot_lead_a_prediction_out_of_its_folder(small, tmp_path, no_trial):
    climbing = {"tables/training.round.jsonl": setting("snapshot", "slides", 1, "mpp", to="/../../../../elsewhere")}
    with pytest.raises(CoverslipError, match=r"training\.round has a wrong value.*mpp"):
        import_archive(repacked(archive_of(small, tmp_path / "a.zip"), climbing))


def test_no_file_of_a_slide_may_name_files_outside_its_folder(project, slide, tmp_path):
    index = b"[Virtual Microscope Specimen]\nNoJpegColumns=1\nNoJpegRows=1\nImageFile=../../1/a/original/a.jpg\n"
    archive = archive_of(project, tmp_path / "a.zip")
    for name in (slide.pixels_file, "pyramid.stack/plane-1.tif"):
        with pytest.raises(CoverslipError, match="names files outside its folder"):
            import_archive(repacked(archive, {f"slides/{slide.pk}/{name}": index}))


def test_a_stalled_worker_that_wakes_leaves_its_replacements_project_alone(project, tmp_path, monkeypatch, no_trial):
    job = importer.start_project_import(path=archive_of(project, tmp_path / "a.zip"), by=None, name="Copy")
    stalled = Run(claim(Job.objects.filter(pk=job.pk)))
    stalled.release()
    monkeypatch.setattr(importer, "_move_folders_into_home", lambda *_: stalled.execute())
    assert wait_for(job).project.classes.count() == project.classes.count()


def test_an_error_after_the_last_transaction_leaves_the_project_whole(project, slide, tmp_path, monkeypatch, no_trial):
    archive = archive_of(project, tmp_path / "a.zip")
    publish = importer._publish

    def publish_then_fail(*arguments):
        publish(*arguments)
        raise OSError("The staging folder cannot be removed")

    monkeypatch.setattr(importer, "_publish", publish_then_fail)
    job = importer.start_project_import(path=archive, by=None, name="Copy")
    with pytest.raises(CoverslipError, match="Something unexpected"):
        wait_for(job)
    assert job.project.slides.get().path.exists()
