import os
import shutil

import pytest

from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.imaging.errors import UnreadableSlide
from coverslip.imaging.reader import open_slide
from coverslip.slides.folders import allow_folder
from coverslip_ops.ingest.watched_folders import scan_watched_folders
from tests.support.helpers import add_slide, named, picture, save_png, save_pyramid, work
from tests.support.slide_imports import bring_in, causes
from tests.support.studies import by_link, opened, reading_of


@pytest.fixture
def share(tmp_path):
    (tmp_path / "share" / "march").mkdir(parents=True)
    save_pyramid(tmp_path / "share" / "march" / "a.tif", picture(300, 300))
    return tmp_path / "share"


def test_only_a_site_admin_allows_a_folder(project, cast, signed_in, share, home):
    url, owner = f"/api/projects/{project.pk}/folders/", User.objects.create_superuser("owner")
    assert signed_in(cast.admin).post(url, {"path": str(share)}).status_code == 404
    paths = (home / "uploads", share / "none", "share", share)
    assert [signed_in(owner).post(url, {"path": str(path)}).status_code for path in paths] == [400, 400, 400, 200]
    assert str(share) in signed_in(cast.admin).get(f"/projects/{project.pk}/files/").text


def test_an_import_from_a_folder_reaches_nothing_outside_it(project, cast, signed_in, share, tmp_path):
    private = save_png(tmp_path / "private" / "p.png", picture(50, 50))
    (share / "link.png").symlink_to(private)
    (share / "door").symlink_to(private.parent)
    url, admin = f"/api/folders/{allow_folder(project=project, path=share, by=None).pk}/", signed_in(cast.admin)
    for inside in ("../private", str(private), "door", "link.png"):
        assert "outside" in admin.post(f"{url}imports/", {"inside": inside}).json()["detail"]
    admin.post(f"{url}imports/")
    work()
    result = named(project.jobs.get(kind="import-slides").result)
    assert (result["imported"], list(causes(result))) == (["a.tif"], ["link.png"])


def test_the_home_folder_stays_shut_inside_an_allowed_one(project, tmp_path):
    add_slide(project, "first", picture(50, 50))
    allow_folder(project=project, path=tmp_path, by=None)
    result = bring_in(project, tmp_path, in_place=True)
    assert result["imported"] == result["skipped"] == []


def test_a_slide_in_place_is_never_copied_changed_or_mistaken(project, cast, signed_in, share):
    with pytest.raises(CoverslipError, match="allow-folder"):
        bring_in(project, share, in_place=True)
    allow_folder(project=project, path=share, by=None)
    bring_in(project, share, in_place=True)
    slide, original, admin = project.slides.get(), share / "march" / "a.tif", signed_in(cast.admin)
    assert (slide.path.resolve(), open_slide(slide.path).width) == (original, 300)

    shutil.copy(original, share / "a.tif")
    save_pyramid(original, picture(300, 300))
    with pytest.raises(UnreadableSlide, match="changed or gone"):
        open_slide(slide.path)
    original.unlink()
    assert "cannot be shown" in admin.get(f"/slides/{slide.pk}/").text

    assert bring_in(project, share, in_place=True)["skipped"] == ["a.tif"]
    assert open_slide(slide.path).width == 300
    assert admin.delete(f"/api/slides/{slide.pk}/").status_code == 204
    work()
    assert ((share / "a.tif").is_file(), slide.folder.exists()) == (True, False)


def test_a_reader_does_not_learn_the_name_of_a_slide_that_has_changed(project, share):
    allow_folder(project=project, path=share, by=None)
    bring_in(project, share, in_place=True)
    study = opened(project, project.slides.all())
    save_pyramid(share / "march" / "a.tif", picture(300, 300))
    reader, case = by_link(study, "A"), f"/api/readings/{reading_of(study, 'A').pk}/cases/0/"
    for answer in map(reader.get, (case, f"{case}picture/", f"{case}tiles/0/0/0/")):
        assert (answer.status_code, "a.tif" in answer.text) == (400, False)


def test_a_watched_folder_imports_each_slide_once_when_it_has_stopped_growing(project, share, settings):
    settings.WATCH_SECONDS = 0
    allow_folder(project=project, path=share, watched=True, by=None)
    whole = save_png(share / "b.png", picture(50, 50)).read_bytes()

    def look():
        scan_watched_folders()
        work()
        return sorted(project.slides.values_list("name", flat=True))

    os.truncate(share / "b.png", 40)
    assert look() == []
    (share / "b.png").write_bytes(whole)
    assert look() == ["a.tif"]
    assert look() == ["a.tif", "b.png"]
    shutil.rmtree(share)
    look()
    assert [job.result["failed"] for job in project.jobs.filter(kind="import-slides")] == [[], []]
    assert all(slide.path.is_file() for slide in project.slides.all())
