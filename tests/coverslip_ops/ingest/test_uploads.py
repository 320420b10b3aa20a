import hashlib
import io
import os
import re
from base64 import b64encode
from datetime import timedelta
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from coverslip.slides.models import Upload
from coverslip.slides.uploads import delete_abandoned_uploads
from tests.support.helpers import picture, save_png, work

TUS = {"Tus-Resumable": "1.0.0"}


class Sender:
    def __init__(self, client, project):
        self.client, self.root = client, f"/api/projects/{project.pk}/"

    def begin(self, name, size):
        headers = {"Upload-Length": str(size), "Upload-Metadata": f"filename {b64encode(name.encode()).decode()}"}
        return self.client.post(f"{self.root}uploads/", headers=TUS | headers)

    def send(self, url, offset, piece, meant=None):
        digest = b64encode(hashlib.sha256(meant or piece).digest()).decode()
        headers = TUS | {"Upload-Offset": str(offset), "Upload-Checksum": f"sha256 {digest}"}
        return self.client.patch(url, piece, "application/offset+octet-stream", headers=headers).status_code

    def whole(self, name, content):
        begun = self.begin(name, len(content))
        self.send(begun["Location"], 0, content)
        return begun.json()["id"]

    def finish(self, *ids, **options):
        return self.client.post(f"{self.root}slide-imports/", {"uploads": ",".join(ids), **options})


@pytest.fixture
def sender(project, cast, signed_in):
    return Sender(signed_in(cast.admin), project)


@pytest.fixture
def content(tmp_path):
    return save_png(tmp_path / "a.png", picture(300, 300)).read_bytes()


def test_only_checked_pieces_in_order_count(sender, project, content, home):
    begun = sender.begin("März/a.png", len(content))
    url, key = begun["Location"], begun.json()["id"]
    assert sender.send(url, 0, content[:100]) == 204
    assert sender.send(url, 0, content[:100]) == 409
    assert sender.send(url, 100, bytes(200), meant=content[100:300]) == 460
    assert sender.send(url, 100, content) == 400
    assert sender.client.head(url, headers=TUS)["Upload-Offset"] == "100"
    assert "has not arrived whole" in sender.finish(key).json()["detail"]
    assert sender.send(url, 100, content[100:]) == 204
    assert [sender.finish(key).status_code for _ in range(2)] == [202, 400]
    work()
    assert (project.slides.get().folder / "original" / "a.png").read_bytes() == content
    assert list((home / "uploads").iterdir()) == []


def test_a_refused_manifest_costs_no_second_upload(sender, project, content):
    key = sender.whole("a.png", content)
    for label, status in (("maybe", 400), ("negative", 202)):
        manifest = io.BytesIO(f"file,label\na.png,{label}\n".encode())
        manifest.name = "list.csv"
        assert sender.finish(key, manifest=manifest).status_code == status
    work()
    assert project.slides.get().label == "negative"


@pytest.mark.parametrize(
    ("name", "size", "status", "cause"),
    [
        ("a.svs", 51 * 10**9, 413, "the limit is 50 GB"),
        ("../a.svs", 9, 400, "outside its folder"),
        ("/a.svs", 9, 400, "outside its folder"),
        ("a" * 300, 9, 400, "too long"),
        ("a.svs", -1, 400, "number of bytes"),
    ],
)
def test_an_upload_is_refused_before_its_first_byte(sender, name, size, status, cause):
    answer = sender.begin(name, size)
    assert (answer.status_code, cause in answer.json()["detail"], Upload.objects.count()) == (status, True, 0)


def test_uploads_together_cannot_promise_more_than_the_disk_has(sender, settings, home):
    settings.MAX_SLIDE_BYTES, disk = 10**17, os.statvfs(home)
    size = int(0.6 * (disk.f_bavail * disk.f_frsize - settings.MIN_FREE_BYTES))
    assert sender.begin("a.svs", size).status_code == 201
    assert "disk is too full" in sender.begin("b.svs", size).json()["detail"]


def test_an_upload_is_its_senders_own(sender, project, cast, signed_in, content):
    key = sender.whole("a.png", content)
    project.memberships.filter(user=cast.annotator).update(role="admin")
    colleague = Sender(signed_in(cast.annotator), project)
    assert (colleague.client.delete(f"/api/uploads/{key}/").status_code, colleague.finish(key).status_code) == (
        404,
        400,
    )


def test_only_abandoned_uploads_are_cleared(sender, content, home):
    old, fresh = (sender.whole(name, content) for name in ("old.png", "fresh.png"))
    Upload.objects.filter(pk=old).update(touched_at=timezone.now() - timedelta(days=8))
    (home / "uploads" / "left").mkdir()
    os.utime(home / "uploads" / "left", (0, 0))
    delete_abandoned_uploads()
    assert {path.stem for path in (home / "uploads").iterdir()} == {fresh}


def test_a_disk_below_its_reserve_says_how_much_it_has(sender, settings):
    settings.MIN_FREE_BYTES = 10**15
    assert re.search(r"it has [\d,.]+ .B free, and 1,000.0 TB must stay free", sender.begin("a", 9).json()["detail"])


def test_only_an_admins_files_reach_the_disk(project, cast, signed_in, slide):
    answer = signed_in(cast.annotator).post(f"/api/slides/{slide.pk}/live/", {"x": 1, "y": 1, "a": io.BytesIO(b"a")})
    assert (answer.status_code, answer.json()["detail"]) == (403, "Only a project's admins can upload files.")


def test_a_get_stays_a_get_whatever_its_header_says(sender, content):
    key = sender.whole("a.png", content)
    sender.client.get(f"/api/uploads/{key}/", headers={"X-HTTP-Method-Override": "DELETE"})
    assert Upload.objects.count() == 1


@pytest.mark.parametrize("stored_by_the_release", [False, True])
def test_a_waiting_upload_moves_with_the_home_folder(sender, project, content, home, settings, stored_by_the_release):
    sender.finish(sender.whole("a.png", content))
    arguments = project.jobs.get().arguments
    settings.HOME = home.rename(home.with_name("moved"))
    if stored_by_the_release:
        project.jobs.update(arguments=arguments)
        migration = import_module("coverslip.jobs.migrations.0007_movable_uploads")
        migration.take_out_home(MigrationLoader(None).project_state().apps, SimpleNamespace(connection=connection))
    work()
    assert (project.slides.get().name, list((settings.HOME / "uploads").iterdir())) == ("a.png", [])
