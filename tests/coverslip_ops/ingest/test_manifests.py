import zipfile

import pytest
from click.testing import CliRunner
from django.core.files.uploadedfile import SimpleUploadedFile

from coverslip.errors import CoverslipError
from coverslip.jobs.waiting import wait_for
from coverslip.slides.folders import allow_folder
from coverslip.slides.manifest_choices import Choices
from coverslip_ops.ingest.slide_import import start_slide_import
from coverslip_ops.ingest.watched_folders import scan_watched_folders
from coverslip_site.cli.slides import import_labels, import_slides
from tests.support.helpers import named, picture, save_png, work
from tests.support.slide_imports import bring_in

TABLE = "File;Patient name;Diagnosis\ncam11;P1;positive\ncam12;P1;positive\n"
ONE_PATIENT = [("cam11.png", "P1", "positive"), ("cam12.png", "P1", "positive")]


@pytest.fixture
def folder(tmp_path):
    save_png(tmp_path / "in" / "cam11.png", picture(50, 50))
    save_png(tmp_path / "in" / "cam12.png", picture(51, 51))
    return tmp_path / "in"


def slides(project):
    return list(project.slides.values_list("name", "case__name", "label"))


def zipped(folder):
    with zipfile.ZipFile(folder.with_suffix(".zip"), "w") as archive:
        for file in folder.rglob("*.*"):
            archive.write(file, file.relative_to(folder))
    return folder.with_suffix(".zip")


@pytest.mark.parametrize("given", [lambda folder: [folder], lambda folder: [zipped(folder)], lambda f: f.iterdir()])
def test_a_table_among_the_files_is_the_manifest(project, folder, given):
    (folder / "patients.csv").write_text(TABLE)
    result = bring_in(project, *given(folder), mpp=0.5)
    assert (slides(project), result["failed"]) == (ONE_PATIENT, [])
    assert "'Patient name' gives the patient's name. 'Diagnosis' gives the label." in result["notes"][-1]


def test_a_server_folder_brings_its_table_but_none_from_outside(project, cast, signed_in, folder, tmp_path):
    (folder / "patients.csv").write_text(TABLE)
    (tmp_path / "private.csv").write_text("file,case\ncam11.png,other\n")
    (folder / "link.csv").symlink_to(tmp_path / "private.csv")
    signed_in(cast.admin).post(f"/api/folders/{allow_folder(project=project, path=folder, by=None).pk}/imports/")
    work()
    assert slides(project) == ONE_PATIENT


@pytest.mark.parametrize("pack", [lambda folder: folder, zipped])
def test_each_folders_table_means_its_own_files(project, tmp_path, pack):
    for side, name in enumerate(("p1", "p2"), 50):
        save_png(tmp_path / "in" / name / "IMG_0001.png", picture(side, side))
        (tmp_path / "in" / name / "list.csv").write_text(f"file,case\nIMG_0001.png,Fall №{side}\n")
    bring_in(project, pack(tmp_path / "in"))
    assert sorted(project.slides.values_list("width", "case__name")) == [(50, "Fall №50"), (51, "Fall №51")]


def test_two_tables_add_up_and_all_that_is_not_used_is_named(project, folder):
    save_png(folder / "extra.png", picture(52, 52))
    (folder / "cases.csv").write_text("file,case,Room\ncam11,P1,4\ncam12,P1,4\ngone,P2,5\n,P3,6\n")
    (folder / "labels.csv").write_text("file,label\ncam11,1\ncam12,1\n")
    (folder / "boxes.csv").write_text("file,label,x,y\ncam11.png,hypha,1,2\n")
    (folder / "log.csv").write_text("a,b\n1,2\n")
    result = bring_in(project, folder, choices=Choices(columns={"Room": "skip"}), mpp=0.5)
    assert slides(project)[:2] == ONE_PATIENT
    assert (result["unmatched"], result["unlisted"]) == (["gone"], ["extra.png"])
    assert result["notes"] == [
        "No file was given for 1 row of the manifest: gone.",
        "The manifest has no row for 1 file: extra.png.",
        "Taken as the manifest: in/cases.csv, in/labels.csv.",
        "Not taken as a manifest: in/boxes.csv, in/log.csv.",
        "in/cases.csv: Not used: 'Room'. No column gives a label.",
        "Left out 1 row without a file's name: in/cases.csv, line 5.",
    ]


@pytest.mark.parametrize(
    ("name", "table", "message"),
    [
        ("patients.xls", "", "patients.xls is in a format that is not read"),
        ("patients.csv", "Patient,Diagnosis\nP1,positive\n", "no other column names the slides"),
        ("list.csv", "Slide,Patient\n11,P1\n12,P1\n", "names none of the files, but 11, 12"),
        ("list.csv", "Foto,Spender\ncam11,P1\ncam12,P1\n", "Say what these are: Spender"),
        ("list.csv", "Foto,Spender,Diagnosis\ncam11,7,pos\ncam12,7,pos\n", "Say what these are: Spender"),
    ],
)
def test_a_table_that_is_not_understood_stops_the_import(project, folder, name, table, message):
    (folder / name).write_text(table)
    with pytest.raises(CoverslipError, match=message):
        bring_in(project, folder)
    assert slides(project) == []
    result = bring_in(project, folder, choices=Choices(no_manifest=True))
    assert (len(result["imported"]), result["notes"][0]) == (2, f"Not taken as a manifest: in/{name}.")


def test_a_request_has_the_same_choices(project, cast, signed_in, folder):
    body = {
        "files": [SimpleUploadedFile(file.name, file.read_bytes()) for file in folder.iterdir()],
        "manifest": SimpleUploadedFile("t.csv", b"Foto,Spender,Diagnosis\ncam11,P1,Tinea\ncam12,P2,Tinea\n"),
        "columns.Spender": "case",
        "labels.Tinea": "positive",
        "cells.cam12:case": "P1",
    }
    assert signed_in(cast.admin).post(f"/api/projects/{project.pk}/slides/", body).status_code == 202
    work()
    assert slides(project) == ONE_PATIENT


def test_the_commands_have_the_same_choices(project, folder):
    (table := folder / "t.csv").write_text("Foto,Spender,Diagnosis\ncam11,P1,Tinea\ncam12,P2,Tinea\n")
    choices = ["--column", "Spender=case", "--set", "cam12:case=P1"]
    printed = CliRunner().invoke(import_slides, [project.name, str(folder), *choices, "--label", "Tinea="]).output
    assert "'Spender' gives the case" in printed
    assert slides(project) == [(name, case, "") for name, case, _ in ONE_PATIENT]
    CliRunner().invoke(import_labels, [project.name, str(table), *choices, "--label", "Tinea=positive"])
    assert slides(project) == ONE_PATIENT


def test_a_job_that_the_first_release_queued_still_finds_its_files(project, folder):
    job = start_slide_import(project=project, paths=[str(folder)], by=None)
    del job.arguments["notes"]
    job.arguments["rows"] = [{"file": name.upper(), "case": case, "label": label} for name, case, label in ONE_PATIENT]
    job.save()
    wait_for(job)
    assert slides(project) == ONE_PATIENT


def test_a_watched_folder_follows_its_table_whenever_that_comes(project, folder, settings):
    settings.WATCH_SECONDS = 0
    allow_folder(project=project, path=folder, watched=True, by=None)

    def look():
        for _ in range(2):
            scan_watched_folders()
        work()
        return project.jobs.filter(kind="import-slides").first()

    look()
    (folder / "patients.csv").write_text(TABLE + "cam13;P2;unsure\n")
    save_png(folder / "cam13.png", picture(52, 52))
    assert "line 4: The label 'unsure'" in named(look().cause)
    assert project.slides.count() == 2
    (folder / "patients.csv").write_text(TABLE + "cam13;P2;negative\n")
    look()
    assert slides(project) == [*ONE_PATIENT, ("cam13.png", "P2", "negative")]
    (folder / "patients.csv").write_text(TABLE + "cam13;P2;negative\ncam14;P1;negative\n")
    jobs = project.jobs.count()
    look()
    assert project.jobs.count() == jobs
    save_png(folder / "cam14.png", picture(53, 53))
    assert named(look().result)["skipped"] == []
    assert slides(project)[-1] == ("cam14.png", "P1", "negative")


@pytest.mark.parametrize(
    ("rows", "typed"),
    [
        ("cam11;Aaa Bbb\ncam12.png;Bbb, Aaa\n", {"cam12.png:case": "Aaa Bbb"}),
        ("cam11;Aaa Bbb\n", {"cam12.png:case": "aaa bbb"}),
        ("cam11;0012345\n", {"cam12.png:case": "0012345"}),
        ("cam11;Aab\ncam12;Aac\n", {"cam11:case": "Aaa", "cam12:case": "Aaa"}),
    ],
)
def test_a_name_that_is_typed_as_a_case_gets_the_patients_code(project, folder, rows, typed):
    (folder / "patients.csv").write_text(f"File;Patient name\n{rows}")
    bring_in(project, folder, choices=Choices(cells=typed))
    (case,) = project.cases.all()
    assert (case.name[:2], case.slides.count()) == ("P-", 2)


def test_a_number_that_is_typed_in_place_of_a_name_is_the_case(project, folder):
    (folder / "patients.csv").write_text("File;Patient name\ncam11;Aaa Bbb\n")
    bring_in(project, folder, choices=Choices(cells={"cam11:case": "H24-0101"}))
    assert slides(project)[0] == ("cam11.png", "H24-0101", "")
