import errno
import gzip
import json
import os
import shutil
import sqlite3
import threading
from contextlib import closing, contextmanager

import pytest

from coverslip.audit.models import Event
from coverslip.errors import CoverslipError
from coverslip.storage.checksums import record_checksums
from coverslip.storage.files import file_sha256
from coverslip_ops.backup import backup, database_snapshot, table_dumps
from coverslip_ops.backup.backup import back_up
from coverslip_ops.backup.restore import check_backup
from coverslip_ops.backup.store import BackupStore
from coverslip_ops.erasure.eraser import erase
from tests.coverslip_ops.backup.comparing import damage
from tests.support.helpers import add_slide, at_once, draw, picture, train, work
from training.predictions.scheduling import delete_predictions


def table(folder, name):
    store = BackupStore(folder)
    with gzip.open(store.path(store.manifest().tables[name]["sha256"])) as lines:
        columns, *rows = map(json.loads, lines)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def kept(folder):
    return {path.name for path in folder.glob("coverslip-objects/*/*")}


def erase_now(slide):
    erase(subject=slide, by=None)
    work()


def around_snapshots(monkeypatch, before=lambda: None, after=lambda: None):
    """Do something just before the first snapshot, and just after it."""
    waiting = [(before, after)]

    @contextmanager
    def disturbed():
        first, then = waiting.pop() if waiting else (list, list)
        first()
        with database_snapshot.snapshot() as database:
            list(Event.objects.using(database)[:1])  # PostgreSQL's begins with its first query
            then()
            yield database

    monkeypatch.setattr(backup, "snapshot", disturbed)


def test_the_tables_agree_although_somebody_keeps_drawing(slide, cast, target):
    done, saved = threading.Event(), [draw(slide, cast.annotator, "tinea", (0, 0, 9, 9))]

    def keep_drawing():
        while not done.wait(0.002):
            saved.append(draw(slide, cast.annotator, "tinea", (0, 0, 9, 9)))

    def back_up_once():
        try:
            return back_up(target)["failed"]
        finally:
            done.set()

    assert at_once(keep_drawing, back_up_once) == [None, []]
    (row,), revisions = table(target, "slides_slide"), table(target, "annotations_revision")
    assert 1 <= row["edits"] == len(revisions) == len(table(target, "annotations_shape")) < len(saved)


@pytest.mark.parametrize("journal", ["truncate", "wal"])
def test_a_copy_of_sqlite_is_whole_and_has_what_was_saved_meanwhile(tmp_path, monkeypatch, journal):
    source, make_equal = tmp_path / "live.sqlite3", database_snapshot._make_equal
    with closing(sqlite3.connect(source, timeout=0, isolation_level=None)) as live:
        live.executescript(f"PRAGMA journal_mode={journal}; CREATE TABLE t (x); INSERT INTO t VALUES (zeroblob(1e6))")
        outcomes = []

        def save_after_each_pass(*files):
            make_equal(*files)
            try:
                outcomes.append(live.execute("UPDATE t SET x = randomblob(2e6)").rowcount)
            except sqlite3.OperationalError:
                outcomes.append("locked")

        monkeypatch.setattr(database_snapshot, "_make_equal", save_after_each_pass)
        database_snapshot.copy_sqlite(source, tmp_path / "copy")
        assert outcomes == ([] if journal == "wal" else [1, "locked"])
        with closing(sqlite3.connect(tmp_path / "copy")) as copy:
            assert copy.execute("SELECT x FROM t").fetchall() == live.execute("SELECT x FROM t").fetchall()


def test_a_prediction_that_goes_after_the_snapshot_is_in_the_backup(small, target, monkeypatch):
    prediction = small.slides.first().predictions.get()
    hashes = {file_sha256(path) for path in prediction.folder.rglob("*") if path.is_file()}
    around_snapshots(monkeypatch, after=lambda: delete_predictions(prediction.slide))
    assert back_up(target)["failed"] == []
    assert not prediction.folder.exists()
    assert prediction.pk in [row["id"] for row in table(target, "training_prediction")]
    assert hashes <= kept(target)


@pytest.mark.long
def test_a_slide_that_comes_and_goes_around_the_snapshot_costs_another(small, home, target, monkeypatch):
    def bring():
        train(small)
        work()
        add_slide(small, "mistake", picture(64, 48))

    around_snapshots(monkeypatch, bring, lambda: erase_now(small.slides.get(name="mistake.png")))
    assert back_up(target)["failed"] == []
    assert [row["name"] for row in table(target, "slides_slide")] == ["train.png", "validation.png"]
    assert f"models/{small.pk}/2" in BackupStore(target).manifest().folders


@pytest.mark.long
def test_a_second_backup_copies_what_is_new_and_drops_what_is_gone(small, target):
    doomed, version = add_slide(small, "doomed", picture(64, 48)), small.versions.get()
    (cache := doomed.folder / "cache").mkdir(exist_ok=True)
    back_up(target)
    assert doomed.sha256 in kept(target)
    assert not [path for path in (target, *target.rglob("*")) if path.stat().st_mode & 0o077]

    old_card = file_sha256(version.folder / "card.json")
    (version.folder / "card.json").write_text("{}")
    record_checksums(version.folder, "card.json")
    (cache / "tissue").write_text("Not worth keeping")
    assert back_up(target)["new_bytes"] == 2 + (version.folder / ".checksums.json").stat().st_size
    erase_now(doomed)
    back_up(target)
    assert not {doomed.sha256, old_card} & kept(target)
    check_backup(target)


@pytest.mark.parametrize(
    "mishap", [lambda path: path.write_text("cut"), os.unlink, lambda path: shutil.rmtree(path.parent)]
)
def test_damage_at_home_is_named_and_does_not_cost_the_good_copy(slide, target, mishap):
    good = file_sha256(slide.path)
    back_up(target)
    mishap(slide.path)
    for _ in range(2):
        assert [each["file"] for each in back_up(target)["failed"]] == ["Slide first.png in Nails"]
    store = BackupStore(target)
    assert store.document(*store.manifest().folders.values())["pyramid.tif"]["sha256"] == good
    check_backup(target)


def test_a_decayed_backup_is_found_and_mended(slide, target):
    back_up(target)
    damage(BackupStore(target).path(slide.sha256))
    with pytest.raises(CoverslipError, match=r"is damaged; missing or changed: slides/.*/original/first.png"):
        check_backup(target)
    back_up(target, verify=True)
    check_backup(target)


def test_a_disk_that_fills_up_leaves_the_earlier_backup_whole(slide, project, target, monkeypatch):
    made_at = back_up(target)["made_at"]
    add_slide(project, "second", picture(64, 48))
    erase_now(slide)

    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(table_dumps, "dump_table", full)
    for folder in (target, first := target.with_name("first")):
        with pytest.raises(CoverslipError, match="No space left on device"):
            back_up(folder)
    assert check_backup(target)["made_at"] == made_at
    with pytest.raises(CoverslipError, match="was never completed"):
        check_backup(first)


def test_folders_that_would_be_harmed_or_useless_are_refused(slide, home, target, tmp_path, settings, monkeypatch):
    (tmp_path / "papers").mkdir()
    (tmp_path / "papers" / "thesis.doc").touch()
    (tmp_path / "shortcut").symlink_to(home)
    for folder, cause in (
        (tmp_path / "shortcut" / "backup", "inside the home folder"),
        (tmp_path / "papers", r"other things \(thesis.doc\)"),
        (tmp_path / "papers" / "thesis.doc", "Not a directory"),
    ):
        with pytest.raises(CoverslipError, match=cause):
            back_up(folder)

    back_up(target)
    Event.objects.all().delete()
    with pytest.raises(CoverslipError, match="later work than this database"):
        back_up(target)
    settings.SECRET_KEY = "another"
    with pytest.raises(CoverslipError, match="another installation"):
        back_up(target)
    monkeypatch.setattr(backup, "SPARE_BYTES", 10**18)
    with pytest.raises(CoverslipError, match=r"needs .* TB more"):
        back_up(tmp_path / "small")
    assert not kept(tmp_path / "small")


def test_a_projects_admin_finds_the_backup_among_its_exports(project, cast, signed_in, target):
    back_up(target)
    [event] = signed_in(cast.admin).get(f"/api/projects/{project.pk}/audit/?kind=exported").json()["results"]
    assert event["sentence"] == f"Began to copy the project {project.name} into a backup."
