import csv
import io
import json
import shutil
import uuid
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from PIL import Image

from annotations.import_export.importer import start_annotation_import
from annotations.labels.answers import label_slide
from annotations.notes.models import Note
from annotations.shapes.editing import save_shape
from annotations.shapes.geometry import from_geojson
from annotations.shapes.models import Revision
from coverslip.accounts.models import User
from coverslip.audit.models import Event
from coverslip.imaging.reader import open_slide
from coverslip.jobs.models import Job
from coverslip.jobs.waiting import wait_for
from coverslip.projects.lifecycle import create_project
from coverslip.projects.models import Project
from coverslip.slides.models import Embargo
from coverslip_ops.erasure.eraser import erase
from coverslip_site.cli import base, sharing
from tests.coverslip.imaging.test_tile_pyramid import profile_named
from tests.support.conversions import difference, noise, whole
from tests.support.fluorescence import field, save_ome
from tests.support.helpers import add_slide, annotated_slide, draw, picture, work
from tests.support.microscope_files import save_dicom
from tests.support.scans import DESCRIPTION, SECRET, save_svs
from tests.support.slide_imports import bring_in
from tests.support.stacks import save_imagej

NAME = "Xylander"
NEVER_SHARED = (NAME, "Müller", SECRET.decode(), "Aperio", "1961-04-12", "2019:03:04", "Nordklinik", "home/slides")
ENCODINGS = ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "cp1252", "unicode_escape")
LABEL_COLOUR = (1, 254, 3)
MANIFEST = f"""file,case,split,label,lab,scanner,age,site,Date of birth,Remark
{NAME} he.svs,{NAME} 1,train,positive,Nordklinik,{NAME}'s scanner,61,toe,1961-04-12,Mrs Müller
{NAME} photo.jpg,{NAME} 1,train,,Nordklinik,{NAME}'s scanner,61,toe,1961-04-12,
{NAME} dicom.dcm,Müller 2,test,negative,Nordklinik,,47,thumb,,
{NAME} stack.tif,Müller 2,test,,Nordklinik,,47,thumb,,
{NAME} dyes.ome.tif,Müller 3,,,,,,,,
"""


def save_planted_files(folder):
    folder.mkdir()
    profile = profile_named("srgb") + NAME.encode()
    scan = save_svs(folder / f"{NAME} he.svs", picture(1000, 800, [(100, 100, 160, 130)]), profile=profile)
    with tifffile.TiffFile(scan, mode="r+b") as tiff:
        tiff.pages.first.tags["ImageDescription"].overwrite(f"{DESCRIPTION}|Filename = {NAME}|Date = 1961-04-12")
    label = np.full((40, 60, 3), LABEL_COLOUR, np.uint8)
    label.ravel()[: len(NAME)] = list(NAME.encode())
    tifffile.imwrite(scan, label, append="force", description=f"Aperio\nlabel {NAME}", subfiletype=1, metadata=None)

    exif = Image.Exif()
    exif.update({0x010E: NAME, 0x0132: "2019:03:04 10:00:00", 0x9C9C: "Müller".encode("utf-16-le"), 0x0112: 6})
    photo = Image.fromarray(picture(400, 300, [(20, 40, 90, 70)]))
    photo.save(folder / f"{NAME} photo.jpg", exif=exif, comment=NAME, xmp=f"<x>{NAME}</x>".encode())
    save_dicom(folder / f"{NAME} dicom.dcm", noise(1, 1, 128, 192, 3), PatientName=NAME, InstitutionName="Nordklinik")
    save_imagej(folder / f"{NAME} stack.tif", noise(3, 100, 150), software=NAME, datetime="2019:03:04 10:00:00")
    save_ome(folder / f"{NAME} dyes.ome.tif", {f"DAPI {NAME}": field(), "FITC Müller": field(seed=1)})
    return folder


@pytest.fixture
def planted(project, cast, trainee, tmp_path):
    """The scan of a project that has names wherever they can be."""
    result = bring_in(project, save_planted_files(tmp_path / NAME), manifest=MANIFEST)
    assert (len(result["imported"]), result["failed"]) == (5, [])
    Project.objects.filter(pk=project.pk).update(name=f"Dr {NAME}'s nails")
    User.objects.filter(pk=cast.annotator.pk).update(username=NAME, last_name="Müller")
    scan = project.slides.get(name=f"{NAME} he.svs")
    assert open_slide(scan.path).backend._slide.associated_images
    draw(scan, cast.annotator, "tinea", (100, 100, 160, 130))
    draw(scan, cast.annotator, None, (0, 0, 500, 400))
    draw(project.slides.get(name=f"{NAME} photo.jpg"), cast.annotator, "serum", (230, 20, 260, 90))
    draw(project.slides.get(name=f"{NAME} stack.tif"), cast.annotator, "tinea", (10, 20, 30, 40), plane=2)
    line = {"type": "LineString", "coordinates": [[0, 0], [30, 40]]}
    ruler = {"kind": "distance", "geometry": line, "name": f"Depth of {NAME}"}
    save_shape(slide=scan, shape_id=uuid.uuid4(), base_version=0, by=cast.annotator, **ruler)
    label_slide(slide=scan, answer="positive", by=cast.annotator)
    draw(scan, trainee, "tinea", (700, 700, 750, 750))
    label_slide(slide=scan, answer="negative", by=trainee)
    Note.objects.create(id=uuid.uuid4(), project=project, slide=scan, author=cast.admin, body=f"Ask {NAME}")
    return scan


@pytest.fixture
def export(project, cast, signed_in):
    admin = signed_in(cast.admin)

    def run(**options):
        started = admin.post(f"/api/projects/{project.pk}/pseudonymous-exports/", options, "application/json")
        assert started.status_code == 202, started.json()
        work()
        job = admin.get(f"/api/jobs/{started.json()['id']}/").json()
        download = admin.get(f"/api/jobs/{job['id']}/download/")
        if download.status_code != 200:
            return SimpleNamespace(job=job)
        content = download.getvalue()
        return SimpleNamespace(job=job, content=content, zip=zipfile.ZipFile(io.BytesIO(content)))

    return run


def rows_of(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def shapes_of(slide):
    shapes = Revision.objects.with_measurements().filter(slide=slide, deleted=False)
    described = [
        (shape.kind, str(shape.shape_class), shape.plane, from_geojson(shape.geometry).bounds) for shape in shapes
    ]
    return sorted(described)


@pytest.mark.long
def test_no_planted_name_is_in_the_export(planted, export, project):
    shared = export(columns=["age"])
    assert shared.job["result"]["failed"] == []
    members = {name: shared.zip.read(name) for name in shared.zip.namelist()}
    everything = b"".join([shared.content, *members.values()]).lower()
    for text in NEVER_SHARED:
        for encoding in ENCODINGS:
            assert text.encode(encoding).lower() not in everything, (text, encoding)
    assert b"m\\u00fcller" not in everything
    assert {member.date_time for member in shared.zip.infolist()} == {(1980, 1, 1, 0, 0, 0)}

    pictures = [name for name in members if name.startswith("slides/")]
    assert [name[7:].partition(".")[0] for name in pictures] == sorted(s.pseudonym for s in project.slides.all())
    for name in pictures:
        with tifffile.TiffFile(io.BytesIO(members[name])) as tiff:
            assert len(tiff.series) == 1, name
            tags = {tag.name for page in tiff.pages for tag in page.aspage().tags}
            assert tags.isdisjoint({"DateTime", "Software", "InterColorProfile", "ExifTag", "XMP"}), name
            assert tiff.is_ome or "ImageDescription" not in tags, name
    for feature in json.loads(members[f"shapes/{planted.pseudonym}.geojson"])["features"]:
        assert "id" not in feature

    assert list(rows_of(members["manifest.csv"])[0])[5:] == ["split", "lab", "scanner", "age"]
    by_case = {row["case"]: row for row in rows_of(members["by-case.csv"])}
    assert [by_case[planted.case.pseudonym][column] for column in ("slide_count", "label", "age")] == [
        "2", "positive", "61",
    ]  # fmt: skip
    of_scan = [row for row in rows_of(members["by-rater.csv"]) if planted.pseudonym in row["file"]]
    assert [(row["rater"][:5], row["label"]) for row in of_scan] == [("Rater", "positive"), ("impor", "positive")]
    assert "1 shape of trainees left out, as nobody has approved them." in shared.job["result"]["notes"]


@pytest.mark.long
def test_another_coverslip_imports_the_export(planted, export, project, tmp_path):
    shared = export(columns=["age", "site"], lab_names=True)
    (tmp_path / "shared.zip").write_bytes(shared.content)
    shared.zip.extractall(tmp_path / "shared")
    other = create_project(name="Other", template="nail-histology", by=None)
    assert bring_in(other, tmp_path / "shared.zip")["failed"] == []
    annotations = start_annotation_import(project=other, paths=[str(tmp_path / "shared/shapes")], by=None)
    assert wait_for(annotations).result["failed"] == []

    assert other.slides.count() == 5
    for slide in project.slides.all():
        copy = other.slides.get(name__startswith=f"{slide.pseudonym}.")
        for fact in ("width", "height", "planes", "stain", "label"):
            assert getattr(copy, fact) == getattr(slide, fact), (slide.name, fact)
        assert copy.mpp == pytest.approx(slide.mpp)
        case = slide.case
        assert (copy.case.name, copy.case.split, copy.case.lab) == (case.pseudonym, case.split, case.lab)
        details = slide.case_details.filter(private=False).values_list("title", "value")
        assert list(copy.case_details.values_list("title", "value")) == list(details)
        assert difference(whole(open_slide(copy.path)), whole(open_slide(slide.path))) < 0.5
        assert shapes_of(copy) == shapes_of(slide)
    assert Revision.objects.with_measurements().filter(slide__project=other).count() == 5


def test_the_key_is_a_download_of_its_own_and_is_audited(project, cast, export, signed_in):
    slide = add_slide(project, "=anna", picture(64, 64), case="Anna Roth", lab="North", scanner="S60")
    label_slide(slide=slide, answer="positive", by=cast.annotator)
    shared = export()
    key = rows_of(signed_in(cast.admin).get(f"/api/projects/{project.pk}/pseudonym-key/").content)
    names = {row["pseudonym"]: row["name"] for row in key}
    (row,) = rows_of(shared.zip.read("manifest.csv"))
    (label,) = rows_of(shared.zip.read("by-rater.csv"))
    pseudonyms = [row["file"].removesuffix(".tif"), row["case"], row["lab"], row["scanner"], label["rater"]]
    assert [names[pseudonym] for pseudonym in pseudonyms] == ["'=anna.png", "Anna Roth", "North", "S60", "annotator"]
    audit = signed_in(cast.admin).get(f"/projects/{project.pk}/audit/").text
    assert "Downloaded the key" in audit
    assert "tables under pseudonyms" in audit


def test_one_split_is_exported_without_what_she_judges_blind(project, cast, export, signed_in):
    annotated_slide(project, cast.annotator, "learnt", "train")
    shown = annotated_slide(project, cast.annotator, "shown", "test")
    hidden = annotated_slide(project, cast.annotator, "hidden", "test", label="positive")
    Embargo.objects.create(slide=hidden, user=cast.admin, holder="study:1")
    shared = export(split="test")
    tables = ["README.md", "by-case.csv", "by-rater.csv", "manifest.csv"]
    assert shared.zip.namelist() == [f"shapes/{shown.pseudonym}.geojson", f"slides/{shown.pseudonym}.tif", *tables]
    assert not any(hidden.case.pseudonym.encode() in shared.zip.read(table) for table in tables)
    assert "1 slide left out, which you are to judge blind." in shared.job["result"]["notes"]
    key = signed_in(cast.admin).get(f"/api/projects/{project.pk}/pseudonym-key/").text
    assert ("shown.png" in key, "hidden" in key) == (True, False)


def test_a_private_column_is_neither_offered_nor_exported(project, cast, signed_in, slide):
    other = add_slide(project, "other", picture(64, 64))
    slide.case_details.create(title="Age", value="61", private=False)
    slide.case_details.create(title="Remark", value="open", private=False)
    other.case_details.create(title="remark", value="Mrs Roth", private=True)
    admin = signed_in(cast.admin)
    page = admin.get(f"/projects/{project.pk}/sharing/").text
    assert ('value="Age"' in page, "emark" in page) == (True, False)
    refused = admin.post(f"/api/projects/{project.pk}/pseudonymous-exports/", {"columns": "Remark"})
    assert refused.json()["detail"] == "'Remark' is private, or no further column. These can be shared: Age."


def test_a_broken_slide_is_named_and_the_others_are_exported(project, cast, export):
    broken = annotated_slide(project, cast.annotator, "broken")
    sound = annotated_slide(project, cast.annotator, "sound")
    broken.path.unlink()
    shared = export()
    assert shared.job["result"]["failed"] == [{"file": "broken.png", "cause": "its file is missing; import it again"}]
    assert [row["case"] for row in rows_of(shared.zip.read("manifest.csv"))] == [sound.case.pseudonym]
    sound.path.unlink()
    assert export().job["cause"].startswith("No slide could be exported.")


def test_a_full_disk_stops_it_before_it_writes(slide, export, settings):
    settings.MIN_FREE_BYTES = shutil.disk_usage(settings.HOME).total
    job = export().job
    assert job["cause"].startswith("Nothing was exported, because the server's disk is too full")
    assert list(Job.objects.get(pk=job["id"]).folder.rglob("*")) == []


def test_an_erasure_takes_a_finished_export_away(slide, export, cast, signed_in):
    job = Job.objects.get(pk=export().job["id"])
    erase(subject=slide.case, by=cast.admin)
    work()
    assert not job.folder.exists()
    assert signed_in(cast.admin).get(f"/api/jobs/{job.pk}/download/").status_code == 404


def test_a_project_without_labels_has_no_column_for_them(home, tmp_path, monkeypatch):
    monkeypatch.setattr(base, "migrate", lambda: None)
    monkeypatch.setattr(base, "interrupt_on_signals", lambda: None)
    project = create_project(name="Skin", template="tissue-regions", classes=["dermis"], by=None)
    slide = add_slide(project, "anna", picture(64, 64))
    out = tmp_path / "out"
    for command, file in ((sharing.export_pseudonymous, "shared.zip"), (sharing.export_key, "key.csv")):
        assert CliRunner().invoke(command, ["Skin", "--out", str(out / file)], catch_exceptions=False).exit_code == 0
    assert sorted(file.name for file in out.iterdir()) == ["key.csv", "shared.zip"]
    with zipfile.ZipFile(out / "shared.zip") as shared:
        assert shared.namelist() == [f"slides/{slide.pseudonym}.tif", "README.md", "by-case.csv", "manifest.csv"]
        assert not any(b"label" in shared.read(name) for name in shared.namelist()[1:])
    assert Event.objects.filter(action="downloaded pseudonym key").exists()
