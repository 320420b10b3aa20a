"""A made-up patient's names are planted by every way in. After her erasure, no byte of the installation has one."""

import gzip
import io
import json
import logging
import sqlite3
import tarfile
import uuid
import zipfile
from contextlib import closing
from pathlib import Path

import openpyxl
import pytest
from django.conf import settings
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from PIL import Image

from annotations.import_export.exporter import start_annotation_export
from annotations.notes.writing import add_note
from coverslip.jobs.models import Job
from coverslip.jobs.queue import cancel, retry
from coverslip.projects.lifecycle import create_project
from coverslip.projects.models import Project
from coverslip.slides.folders import allow_folder
from coverslip.slides.uploads import add_piece, begin_upload
from coverslip_ops.archive.exporter import start_project_export
from coverslip_ops.archive.importer import start_project_import
from coverslip_ops.backup.backup import back_up
from coverslip_ops.doctor.diagnosis import examine
from coverslip_ops.erasure.projects import delete_project
from coverslip_ops.ingest.watched_folders import scan_watched_folders
from coverslip_site.monitoring.logs import JsonLogFormatter
from tests.coverslip_ops.backup.comparing import installation_in
from tests.coverslip_ops.backup.conftest import no_waiting, restore_anew, target  # noqa: F401
from tests.coverslip_ops.backup.test_released import RELEASES
from tests.coverslip_ops.erasure.test_erasure import every_page
from tests.support.archives import archive_of, no_trial, repacked  # noqa: F401
from tests.support.helpers import add_slide, annotated_slide, draw, picture, train, work
from tests.support.studies import BOX, send
from tests.support.traces import in_files, in_rows, occurrences
from training.import_export.model_export import start_model_export
from training.import_export.prediction_export import start_prediction_export
from training.import_export.training_set_export import start_training_set_export

NAME = "Vera Zwölfer"
FORMER_NAME = "Vera Quastmann"
PLANTED = ("Zwölfer", "Zwoelfer", "Zwolfer", "Quastmann", "Veruschka")
"""The last is in names of files alone, so that only their rows can tie it to her."""
SQUARE = {"type": "Polygon", "coordinates": [[[9, 9], [60, 9], [60, 60], [9, 9]]]}


def png(pixels):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "png")
    return buffer.getvalue()


def any_png():
    return png(picture(40, 40))


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def geojson(**properties):
    return json.dumps({"type": "Feature", "geometry": SQUARE, "properties": {"name": "serum", **properties}}).encode()


def coco(*names):
    images = [{"id": pk, "file_name": name} for pk, name in enumerate(names)]
    boxes = [{"id": pk, "image_id": pk, "category_id": 1, "bbox": [1, 1, 9, 9]} for pk in range(len(names))]
    return json.dumps({"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "serum"}]}).encode()


class Admin:
    """What an admin does, through the API."""

    def __init__(self, client, user, project):
        self.client = client
        self.user = user
        self.project = project

    def post(self, route, **form):
        files = {key: SimpleUploadedFile(*value) for key, value in form.items() if isinstance(value, tuple)}
        url = route if route.startswith("/") else f"/api/projects/{self.project.pk}/{route}/"
        answer = self.client.post(url, form | files)
        assert answer.status_code < 300, answer.text
        return answer.json()["id"]

    def upload(self, name, content, missing=0):
        upload = begin_upload(project=self.project, by=self.user, name=name, size=len(content))
        return add_piece(upload=upload, offset=0, blocks=[content[: len(content) - missing]], checksum=None)

    def send_slides(self, files, **form):
        uploads = ",".join(str(self.upload(name, content).pk) for name, content in files.items())
        return Job.objects.get(pk=self.post("slide-imports", uploads=uploads, **form))

    def cancelled_slides(self, files, **form):
        job = self.send_slides(files, **form)
        cancel(job=job, by=self.user)
        return job

    def erase(self, case):
        answer = send(self.client, "post", f"/api/cases/{case.pk}/erasure/", name=case.name)
        work()
        assert Job.objects.get(pk=answer.json()["id"]).state == "done"


@pytest.fixture
def admin(project, cast, signed_in):
    cast.admin.is_superuser = True
    cast.admin.save()
    return Admin(signed_in(cast.admin), cast.admin, project)


@pytest.fixture
def log(home, caplog):
    handler = logging.FileHandler(home / "server.log", encoding="utf-8")
    handler.setFormatter(JsonLogFormatter())
    caplog.set_level(logging.INFO, "coverslip")
    logging.getLogger().addHandler(handler)
    yield home / "server.log"
    logging.getLogger().removeHandler(handler)
    handler.close()


def stored(words=PLANTED):
    return in_rows(words) + in_files(settings.HOME, words)


def database_files(words=PLANTED):
    """The tests keep SQLite's file, its log and the broker's file in a folder of their own."""
    if connection.vendor != "sqlite":
        return {}
    folder = Path(connection.settings_dict["NAME"]).parent
    counts = {path.name: occurrences(path.read_bytes(), words) for path in folder.glob("*.sqlite3*")}
    assert "broker.sqlite3" in counts
    return {name: count for name, count in counts.items() if count}


def export_everything(project, by):
    jobs = [start_annotation_export(project=project, file_format=name, by=by) for name in ("geojson", "coco", "asap")]
    jobs += [
        start_training_set_export(project=project, by=by),
        start_project_export(project=project, by=by, slides=True),
    ]
    for version in project.versions.all():
        jobs += [start_model_export(version=version, by=by), start_prediction_export(version=version, by=by)]
    work()
    assert [
        job.title for job in Job.objects.filter(pk__in=[job.pk for job in jobs]) if "download" not in job.result
    ] == []


def her_story(admin, cast, tmp_path):
    """Plants a name by one way at a time, and yields what that was."""
    project = admin.project
    neutral = png(picture(400, 300, [BOX]))
    own = png(picture(400, 300, [BOX]))
    files = {"a1.png": neutral, "b Veruschka again.png": neutral, "c_Veruschka_cut.png": own[:300]}
    files["Veruschka.zip"] = zipped({"Veruschka/Zwölfer 2.png": own})
    manifest = workbook(
        ["file", "case", "split"], *([name, FORMER_NAME, "train"] for name in ("a1.png", "Zwölfer 2.png"))
    )
    admin.send_slides(files, manifest=("Veruschka.xlsx", manifest))
    work()
    yield "pictures, a duplicate, a cut-off file, a zip and a manifest"
    admin.post("annotation-imports", files=("Veruschka_annotations.geojson", geojson()), slide="a1.png")
    work()
    yield "annotations onto a slide with a neutral name"
    table = f"file,case,label\na1.png,{FORMER_NAME},positive\nVeruschka 9.png,,negative\n"
    admin.post("label-imports", table=("Veruschka.csv", table.encode("utf-16")))
    work()
    yield "a table of labels"
    admin.post("label-imports", table=("old.csv", f"case,split\n{FORMER_NAME},test\n".encode()))
    work()
    yield "a table of labels that failed"
    for slide in project.slides.filter(case__name=FORMER_NAME):
        draw(slide, cast.annotator, "tinea", BOX)
    train(project)
    work()
    admin.post("label-imports", table=("new.csv", f"file,case\na1.png,{NAME}\nZwölfer 2.png,{NAME}\n".encode()))
    work()
    yield "a new name for her case, after a round"
    other = project.slides.get(name="other.png")
    for by in (admin.user, cast.annotator):
        add_note(subject=other, note_id=uuid.uuid4(), text="Like Zwoelfer, Vera and Vera Quastmann.", by=by)
    hers = project.slides.get(name="a1.png")
    for subject in (hers, hers.case):
        add_note(subject=subject, note_id=uuid.uuid4(), text="They call her Veruschka.", by=cast.annotator)
    yield "notes on her, and on another patient"
    export_everything(project, admin.user)
    yield "downloads"
    admin.post(f"/api/versions/{project.versions.get().pk}/predict/", files=("Veruschka 3.png", any_png()))
    admin.post("annotation-conversions", file=("Veruschka.geojson", geojson()), to="coco")
    work()
    yield "a prediction and a conversion of files"
    admin.post("annotation-previews", files=("all.json", coco("other.png", "Vera_Zwölfer_5.png")))
    work()
    yield "a pending COCO file, escaped"
    admin.post("annotation-previews", files=("Veruschka 6.geojson", geojson()))
    work()
    yield "a pending file that fits no slide"
    admin.post("annotation-previews", files=("other.geojson", geojson(note="as in ZWOELFER, VERA")))
    work()
    yield "a pending file for another slide"
    votes = [["case", "r1", "r2"], [FORMER_NAME, "positive", "negative"], ["x", "negative", "negative"]]
    admin.post("vote-tables", votes=("votes.xlsx", workbook(*votes)), confirm=True)
    work()
    yield "a workbook of votes that waits for confirmation"
    admin.post("vote-tables", votes=("votes.csv", f"who\n{NAME}\n".encode("cp1252")))
    work()
    yield "a table of votes that failed"
    admin.cancelled_slides({"scans.zip": zipped({"inner.zip": zipped({"VeraZwolfer.png": any_png()})})})
    yield "a zip in a zip, in a cancelled import"
    rows = f"file,case\nlater.png,{FORMER_NAME}\nkept.png,Somebody Else\n".encode()
    admin.cancelled_slides({"later.png": any_png(), "kept.png": any_png(), "n.png": own}, manifest=("m.csv", rows))
    yield "a manifest with her former name, in a cancelled import"
    admin.upload("quastmann-vera/1.png", any_png(), missing=9)
    admin.upload("half.zip", zipped({"Veruschka 7.png": any_png()}), missing=30)
    admin.upload("list.gz", gzip.compress(f"case\n{NAME}\n".encode("utf-16-be")))
    yield "uploads that wait or are unfinished"
    (scanner := tmp_path / "scanner").mkdir()
    (scanner / "Veruschka 8.png").write_bytes(neutral)
    (scanner / "Veruschka 9.png").write_bytes(neutral[:300])
    allow_folder(project=project, path=scanner, watched=True, by=None)
    scan_watched_folders()
    scan_watched_folders()
    work()
    yield "a duplicate and a cut-off file in a watched folder"
    archive = archive_of(project, tmp_path / "project.zip")
    hers = project.slides.get(name="Zwölfer 2.png")
    damaged = repacked(archive, {f"slides/{hers.pk}/{hers.pixels_file}": b"no picture"})
    admin.post("/api/project-imports/", file=("damaged.zip", damaged.read_bytes()), name="Damaged")
    work()
    yield "the cause of a damaged archive"
    job_id = admin.post("/api/project-imports/", file=("p.zip", archive.read_bytes()), name="Cancelled")
    cancel(job=Job.objects.get(pk=job_id), by=None)
    yield "an archive whose import was cancelled"
    (scratch := settings.HOME / "uploads" / "tmpkilled" / "0").mkdir(parents=True)
    (scratch / "Zwölfer 2.png").write_bytes(own)
    yield "the scratch folder of a killed job"
    admin.send_slides({"batch/Vera.Zwölfer.png": any_png(), "batch/waiting.png": any_png()})
    admin.post("/api/project-imports/", file=("q.zip", archive.read_bytes()), name="Waiting")
    yield "imports that wait for a worker"


@pytest.fixture
def planted(admin, cast, tmp_path, settings, no_trial):  # noqa: F811
    settings.WATCH_SECONDS = 0
    annotated_slide(admin.project, cast.annotator, "other", "train")
    annotated_slide(admin.project, cast.annotator, "judged", "validation")
    before = stored()
    assert not before
    for way in her_story(admin, cast, tmp_path):
        now = stored()
        assert now - before, f"Nothing was planted by {way}"
        before = now
    return admin.project.cases.get(name=NAME)


def shown(admin):
    urls = [*every_page(admin.project), "/audit/", "/api/audit/table/"]
    urls += [f"/api/jobs/{pk}/" for pk in Job.objects.values_list("pk", flat=True)]
    return {url: b"".join(admin.client.get(url)).decode() for url in urls}


@pytest.mark.long
def test_no_byte_has_her_names_after_the_erasure(log, planted, admin, project):
    [her_file_under_another_name] = (settings.HOME / "uploads").rglob("n.png")
    hashes = list(planted.slides.values_list("sha256", flat=True))
    first_import = f"/jobs/{project.jobs.filter(kind='import-slides').last().pk}/"
    assert "b Veruschka again.png was skipped: it is the same file as a1.png" in admin.client.get(first_import).text
    assert all(stored([word]) for word in [*PLANTED, *hashes])
    assert database_files() or connection.vendor != "sqlite"

    admin.erase(planted)

    assert (stored([*PLANTED, *hashes]), database_files([*PLANTED, *hashes])) == ({}, {})
    assert not her_file_under_another_name.exists()
    assert "Job started" in log.read_text()
    pages = shown(admin)
    assert [url for url, text in pages.items() if occurrences(text.encode(), PLANTED)] == []
    assert "same file as" not in pages[first_import]
    assert set(Project.objects.values_list("name", flat=True)) == {"Nails", "Elsewhere"}

    retry(job=project.jobs.get(state="cancelled", arguments__rows__0__file="kept.png"), by=None)
    scan_watched_folders()
    scan_watched_folders()
    work()
    assert dict(project.slides.values_list("name", "case__name")) == {
        "other.png": "other", "judged.png": "judged", "kept.png": "Somebody Else", "waiting.png": "waiting",
    }  # fmt: skip
    export_everything(project, admin.user)
    assert (stored([*PLANTED, *hashes]), database_files()) == ({}, {})
    assert examine(quick=True)["failed"] == []


@pytest.mark.long
def test_a_restore_takes_her_names_out_again(planted, admin, target, restore_anew):  # noqa: F811
    back_up(target)
    assert in_files(target, PLANTED)
    admin.erase(planted)
    restore_anew()
    work()
    assert (stored(), database_files()) == ({}, {})
    assert len(admin.project.versions.get().card.erased_files) == 2


def test_what_waits_for_other_patients_and_projects_stays(admin, project, cast, tmp_path, no_trial):  # noqa: F811
    hers = add_slide(project, "1234", picture(40, 40), case=NAME)
    add_slide(project, "other", picture(1400, 40), case=f"{NAME}-Lang")
    ring = [[1234, 9], [1234.5, 30], [9, 9], [1234, 9]]
    outline = {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [ring]}, "properties": {}}
    preview = admin.post("annotation-previews", files=("other.geojson", json.dumps(outline, indent=2).encode()))
    work()
    admin.cancelled_slides({"Vera_Zwoelfer_Lang.png": any_png(), "more.zip": zipped({"x.png": any_png()})})
    admin.upload("half.png", any_png(), missing=9)
    elsewhere = Admin(admin.client, admin.user, Project.objects.get(name="Elsewhere"))
    elsewhere.cancelled_slides({f"{NAME}.png": (hers.folder / "original" / hers.name).read_bytes()})
    archive = archive_of(elsewhere.project, tmp_path / "elsewhere.zip")
    cancel(job=start_project_import(path=archive, by=None, name="Copy"), by=None)
    waiting = set((settings.HOME / "uploads").rglob("*"))

    admin.erase(hers.case)

    assert set((settings.HOME / "uploads").rglob("*")) == waiting
    assert admin.client.get(f"/api/annotation-imports/{preview}/views/0/").status_code == 200
    assert Project.objects.filter(name="Copy").exists()


def test_her_name_goes_from_a_slide_that_had_been_filed_under_it(admin, project):
    hers = add_slide(project, "hers", picture(40, 40), case=NAME)
    add_slide(project, "misfiled", picture(40, 40), case=NAME)
    admin.post("label-imports", table=("t.csv", b"file,case\nmisfiled.png,P2\n"))
    work()
    admin.erase(hers.case)
    assert stored() == {}


def test_a_deleted_project_takes_its_waiting_uploads_along(admin):
    admin.project = create_project(name="Mistake", template="nail-histology", by=admin.user)
    admin.cancelled_slides({f"{NAME}.png": any_png()})
    assert stored()
    delete_project(project=admin.project, by=None)
    assert stored() == {}


@pytest.mark.slow
@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_an_upgraded_installation_forgets_a_case_although_its_cards_are_old(release, tmp_path):
    with tarfile.open(release / "installation.tar.xz") as archive:
        archive.extractall(tmp_path, filter="tar")
    home = tmp_path / "home"
    with closing(sqlite3.connect(home / "coverslip.sqlite3")) as database:
        query = "SELECT p.name FROM projects_project p JOIN projects_case c ON c.project_id = p.id WHERE c.name = ?"
        [(project,)] = database.execute(query, ["field-4"])
    before = in_files(home, ["field-4"])
    assert "coverslip.sqlite3" in before
    assert [name for name in before if name.endswith("card.json")]
    site = installation_in(tmp_path)
    site.run("erase-case", project, "field-4", "--yes")
    assert in_files(home, ["field-4"]) == {}
    assert site.run("doctor")["ok"]
