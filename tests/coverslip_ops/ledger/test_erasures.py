"""What was erased after a backup stays erased after its restore, and nothing else is."""

from django.core.files.uploadedfile import SimpleUploadedFile, TemporaryUploadedFile

from coverslip.jobs.files import saved_uploads
from coverslip.jobs.models import Job
from coverslip.projects.lifecycle import create_project
from coverslip.projects.models import Project
from coverslip.slides.details import update_slide_from_row
from coverslip.slides.folders import allow_folder
from coverslip.slides.manifest import ManifestRow
from coverslip.slides.models import Slide
from coverslip_ops.backup.backup import back_up
from coverslip_ops.doctor.diagnosis import examine
from coverslip_ops.erasure.eraser import erase
from coverslip_ops.erasure.projects import delete_project
from coverslip_ops.ingest.slide_import import start_slide_import
from coverslip_ops.ingest.watched_folders import scan_watched_folders
from tests.coverslip_ops.backup.comparing import files_with, rows_in
from tests.support.helpers import add_slide, picture, save_png, work
from tests.support.vote_tables import panel, table_text

NAME = "Planted_Name"


def erase_now(subject):
    erase(subject=subject, by=None)
    work()


def slide_names():
    return set(Slide.objects.values_list("name", flat=True))


def assert_no_trace(home):
    assert NAME not in str(rows_in())
    assert files_with(home, NAME) == []


def test_an_erased_case_stays_erased_although_the_home_folder_is_lost(small, target, restore_anew, settings):
    slide = small.slides.get(name="train.png")
    update_slide_from_row(slide=slide, row=ManifestRow(case=NAME), by=None)
    add_slide(small, NAME, picture(64, 48), case=NAME)
    back_up(target)
    erase_now(slide.case)
    assert files_with(target / "ledger", NAME) == files_with(target / "ledger", slide.sha256) == []
    assert restore_anew()["repeated"] == {"erased case": 1}
    assert slide_names() == {"validation.png"}
    assert not slide.folder.exists()
    assert "was erased" in small.versions.get().card.erased[0]
    assert_no_trace(settings.HOME)
    assert examine(quick=True)["failed"] == []


def test_a_slide_that_had_left_the_case_is_not_erased_with_it(project, target, restore_anew):
    hers = add_slide(project, "hers", picture(64, 48), case="one")
    misfiled = add_slide(project, "misfiled", picture(64, 40), case="one")
    joined = add_slide(project, "joined", picture(64, 32), case="three")
    back_up(target)
    update_slide_from_row(slide=misfiled, row=ManifestRow(case="two"), by=None)
    update_slide_from_row(slide=joined, row=ManifestRow(case="one"), by=None)
    erase_now(hers.case)
    restore_anew()
    assert slide_names() == {"misfiled.png"}


def test_a_file_that_was_imported_again_on_purpose_stays(project, target, restore_anew):
    erase_now(add_slide(project, "again", picture(64, 48)))
    add_slide(project, "again", picture(64, 48))
    back_up(target)
    restore_anew()
    assert slide_names() == {"again.png"}


def test_a_deleted_project_stays_deleted(project, target, restore_anew, settings):
    mistake = create_project(name="Mistake", template="nail-histology", by=None)
    add_slide(mistake, NAME, picture(64, 48))
    back_up(target)
    delete_project(project=mistake, by=None)
    restore_anew()
    assert list(Project.objects.all()) == [project]
    assert_no_trace(settings.HOME)


def test_erasures_add_up_over_several_restores_and_no_id_is_given_out_again(project, slide, target, restore_anew):
    other = add_slide(project, "other", picture(64, 48))
    back_up(target)
    later = add_slide(project, "later", picture(64, 40))
    erase_now(later)
    erase_now(slide)
    restore_anew()
    assert add_slide(project, "new", picture(64, 32)).pk > later.pk
    erase_now(other)
    restore_anew()
    assert slide_names() == set()


def test_an_id_that_two_installations_gave_out_erases_only_the_right_slide(project, target, tmp_path, restore_anew):
    back_up(target)
    innocent = add_slide(project, "innocent", picture(64, 48))
    back_up(tmp_path / "later")
    restore_anew()
    namesake = add_slide(project, "namesake", picture(64, 40))
    assert namesake.pk == innocent.pk
    erase_now(namesake)
    restore_anew(tmp_path / "later", old_home=True)
    assert slide_names() == {"innocent.png"}


def test_an_upload_that_was_waiting_is_not_imported_again(project, target, tmp_path, restore_anew, settings):
    for name, height in ((NAME, 48), ("other", 40)):
        with TemporaryUploadedFile(f"{name}.png", "image/png", 0, None) as file:
            file.write(save_png(tmp_path / "upload.png", picture(64, height)).read_bytes())
            file.flush()
            with saved_uploads([file]) as paths:
                start_slide_import(project=project, paths=paths, by=None)
    back_up(target)
    work()
    erase_now(project.slides.get(name=f"{NAME}.png"))
    restore_anew()
    work()
    assert slide_names() == {"other.png"}
    assert_no_trace(settings.HOME)


def test_a_file_that_failed_before_her_slide_came_leaves_no_name(project, target, tmp_path, restore_anew, settings):
    (tmp_path / f"{NAME}.png").write_text("cut off")
    start_slide_import(project=project, paths=[str(tmp_path / f"{NAME}.png")], by=None)
    work()
    assert NAME in str(rows_in())
    back_up(target)
    erase_now(add_slide(project, NAME, picture(64, 48)))
    restore_anew()
    assert_no_trace(settings.HOME)


def test_a_watched_folder_does_not_bring_it_in_again(project, target, tmp_path, restore_anew, settings):
    def watch():
        for _ in range(3):
            scan_watched_folders()
            work()

    settings.WATCH_SECONDS = 0
    (tmp_path / "scanner").mkdir()
    allow_folder(project=project, path=tmp_path / "scanner", by=None, watched=True)
    back_up(target)
    save_png(tmp_path / "scanner" / f"{NAME}.png", picture(64, 48))
    save_png(tmp_path / "scanner" / "other.png", picture(64, 40))
    watch()
    erase_now(project.slides.get(name=f"{NAME}.png"))
    restore_anew()
    watch()
    assert slide_names() == {"other.png"}
    assert_no_trace(settings.HOME)


def test_a_deleted_table_of_votes_stays_deleted(project, cast, signed_in, target, restore_anew, settings):
    admin = signed_in(cast.admin)
    _, readers = panel()
    table = SimpleUploadedFile(f"{NAME}.csv", table_text(readers).encode())
    job = admin.post(f"/api/projects/{project.pk}/vote-tables/", {"votes": table, "confirm": True}).json()
    work()
    back_up(target)
    assert files_with(target, NAME)
    assert admin.delete(f"/api/vote-tables/{job['id']}/").status_code == 204
    restore_anew()
    assert not Job.objects.exists()
    assert_no_trace(settings.HOME)
