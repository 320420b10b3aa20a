from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart
from django.utils import timezone

from coverslip.accounts.models import User
from coverslip.slides.folders import allow_folder
from coverslip.slides.uploads import add_piece, begin_upload
from coverslip_ops.erasure.eraser import erase
from coverslip_ops.ingest.previews import delete_abandoned_previews
from tests.support.helpers import picture, save_png, work
from tests.support.slide_imports import bring_in
from tests.support.traces import in_files, in_rows

TABLE = b"Slide,Patient,Diagnosis\na,7,Tinea\nlost,8,negative\n"


@pytest.fixture
def admin(cast, signed_in):
    return signed_in(cast.admin)


@pytest.fixture
def start(project, cast, admin, tmp_path):
    def start(table=TABLE):
        files = {"lab/patients.csv": table}
        for side, name in enumerate(("lab/a.png", "lab/b.png"), 50):
            files[name] = save_png(tmp_path / name, picture(side, side)).read_bytes()
        ids = []
        for name, content in files.items():
            upload = begin_upload(project=project, by=cast.admin, name=name, size=len(content))
            ids.append(str(add_piece(upload=upload, offset=0, blocks=[content], checksum=None).pk))
        body = {"uploads": ",".join(ids), "stain": "HE"}
        return f"/api/import-previews/{admin.post(f'/api/projects/{project.pk}/slide-previews/', body).json()['id']}/"

    return start


def change(client, address, **choices):
    return client.patch(address, choices, content_type="application/json").json()


def test_nothing_is_imported_but_what_she_has_seen_and_confirmed(project, admin, start, home):
    address = start()
    first = admin.get(address).json()
    assert [column["use"] for column in first["columns"]["lab/patients.csv"]] == ["file", "case", "label"]
    assert [(row["subject"], row["line"], row["file"]) for row in first["rows"]] == [
        ("a", 2, "a.png"),
        ("lost", 3, ""),
        ("b.png", 0, "b.png"),
    ]
    assert first["labels"] == {"Tinea": None, "negative": "negative"}
    assert "The label 'Tinea'" in admin.post(address).json()["detail"]
    seen = change(admin, address, labels={"Tinea": "positive"})["digest"]
    latest = change(admin, address, cells={"lost:file": "b.png"})["digest"]
    assert "have changed" in admin.post(address, {"seen": seen}).json()["detail"]
    assert not project.jobs.exists()
    assert [admin.post(address, {"seen": latest}).status_code for _ in range(2)] == [202, 404]
    work()
    slides = project.slides.values_list("name", "case__name", "label", "stain")
    assert list(slides) == [("a.png", "7", "positive", "HE"), ("b.png", "8", "negative", "HE")]
    assert list((home / "uploads").iterdir()) == []


def test_a_corrected_table_needs_no_second_upload(project, admin, start):
    address = start(b'file,case\n"a,7\n')
    assert "quotation marks" in admin.get(address).json()["problems"][0]
    body = encode_multipart(BOUNDARY, {"manifest": SimpleUploadedFile("new.csv", b"file,case\na,7\nb,7\n")})
    assert admin.patch(address, body, content_type=MULTIPART_CONTENT).json()["problems"] == []
    admin.post(address)
    work()
    assert list(project.slides.values_list("case__name", flat=True)) == ["7", "7"]


def test_a_preview_is_its_makers_alone_and_leaves_nothing_behind(project, admin, signed_in, start, home):
    address = start()
    assert signed_in(User.objects.create_superuser("owner")).get(address).status_code == 404
    assert "Open its preview" in admin.get(f"/projects/{project.pk}/files/").text
    admin.delete(address)
    start()
    project.import_previews.update(created_at=timezone.now() - timedelta(days=8))
    delete_abandoned_previews()
    assert (project.import_previews.count(), list((home / "uploads").iterdir())) == (0, [])


@pytest.mark.parametrize("known_by", ["Patient name\nold,Vera Zwölfer", "case,Surname,Forename\nold,007,Zwölfer,Vera"])
def test_nothing_of_an_erased_patient_stays_in_a_preview(project, admin, start, home, tmp_path, known_by):
    bring_in(project, save_png(tmp_path / "old.png", picture(40, 40)), manifest=f"file,{known_by}\n")
    address = start("file,Patient name,Born\na,Vera Zwölfer,9.9.1909\n".encode())
    change(admin, address, cells={"b.png:case": "Zwölfer"})
    erase(subject=project.cases.get(), by=None)
    assert "An erasure is searching" in admin.post(address).json()["detail"]
    work()
    words = ["Zwölfer", "9.9.1909"]
    assert (in_rows(words), in_files(home, words)) == ({}, {})
    assert "Something was erased" in admin.get(address.removeprefix("/api")).text
    assert [row["file"] for row in admin.get(address).json()["rows"]] == ["a.png", "b.png"]


def test_a_server_folders_table_is_previewed_but_not_for_somebody_who_judges_blind(project, cast, admin, tmp_path):
    save_png(tmp_path / "share" / "a.png", picture(40, 40))
    (tmp_path / "share" / "patients.csv").write_text("file,case\na,7\n")
    previews = f"/api/folders/{allow_folder(project=project, path=tmp_path / 'share', by=None).pk}/previews/"
    admin.post(f"/api/import-previews/{admin.post(previews).json()['id']}/")
    work()
    project.slides.get(case__name="7").embargoes.create(user=cast.admin, holder="study:1")
    assert "judging blind" in admin.post(previews).json()["detail"]
