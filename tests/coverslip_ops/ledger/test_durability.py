"""The ledger through crashes, absent disks, damage and other installations."""

import shutil
import threading
import time

import pytest
from django.db import transaction

from coverslip.accounts.models import User
from coverslip.accounts.people import update_person
from coverslip.errors import CoverslipError
from coverslip_ops.backup.backup import back_up
from coverslip_ops.doctor.checks import check_ledger
from coverslip_ops.ledger import mirrors, recording
from coverslip_ops.ledger.files import PENDING, Ledger, home_ledger
from coverslip_ops.ledger.recording import keep_ledger, settle_pending_entries
from tests.support.helpers import at_once


@pytest.fixture(autouse=True)
def backed_up(user, root, target):
    back_up(target)


def deactivate(user):
    update_person(user=user, by=None, active=False)


def was_deactivated(user):
    return User.objects.filter(pk=user.pk, is_active=False, unconfirmed=False).exists()


def entries_in(folder):
    return sorted(folder.glob("ledger/*/*.json"))


def doubt_of(result):
    assert not result["ledger_complete"]
    assert result["unconfirmed"]
    return " ".join(result["notes"])


@pytest.mark.parametrize("worker_came_by", [True, False])
def test_a_process_that_dies_after_the_commit_loses_nothing(user, restore_anew, monkeypatch, worker_came_by):
    monkeypatch.setattr(recording, "_publish", lambda entry_id: None)
    deactivate(user)
    if worker_came_by:
        keep_ledger()
    restore_anew(old_home=not worker_came_by)
    assert was_deactivated(user)


def test_an_entry_is_on_the_disk_before_the_commit_and_goes_after_a_rollback(user, target, restore_anew):
    with transaction.atomic():
        deactivate(user)
        assert len(home_ledger().ids(PENDING)) == 1
        transaction.set_rollback(True)
    assert entries_in(target) == []
    keep_ledger()
    assert restore_anew(old_home=True)["repeated"] == {}


def test_an_entry_whose_transaction_is_under_way_elsewhere_is_not_discarded(user, monkeypatch):
    monkeypatch.setattr(recording, "_publish", lambda entry_id: None)
    written = threading.Event()

    def slowly():
        with transaction.atomic():
            deactivate(user)
            written.set()
            time.sleep(0.3)

    at_once(slowly, lambda: written.wait(10) and settle_pending_entries())
    assert len(home_ledger().ids()) == 1


def test_nothing_is_taken_away_that_the_ledger_cannot_keep(user, home):
    shutil.rmtree(home / "ledger")
    (home / "ledger").touch()
    with pytest.raises(CoverslipError, match="Nothing was changed, as the ledger of removals cannot be written"):
        deactivate(user)
    assert not was_deactivated(user)


def test_a_backup_disk_that_was_away_catches_up(user, target, tmp_path, restore_anew):
    target.rename(tmp_path / "unplugged")
    target.mkdir()
    deactivate(user)
    assert list(target.iterdir()) == []
    assert check_ledger().notes == [f"1 could not be copied to {target}. Let the server reach that folder."]
    (tmp_path / "unplugged").replace(target)
    keep_ledger()
    assert check_ledger().notes == []
    restore_anew()
    assert was_deactivated(user)


def test_a_share_that_hangs_holds_no_removal_up(user, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(mirrors, "PATIENCE_SECONDS", 0.05)
    monkeypatch.setattr(mirrors, "Ledger", lambda *_: released.wait() and home_ledger())
    deactivate(user)
    released.set()
    assert was_deactivated(user)


def test_every_folder_of_a_rotation_gets_the_entry(user, target, tmp_path):
    back_up(tmp_path / "second")
    deactivate(user)
    assert len(entries_in(target)) == len(entries_in(tmp_path / "second")) == 1


def test_the_home_folder_that_made_the_backup_is_read_too(user, target, tmp_path, settings, restore_anew):
    deactivate(user)
    shutil.rmtree(target / "ledger")
    settings.HOME = tmp_path / "bare"
    settings.HOME.mkdir()
    assert "--old-home" in doubt_of(restore_anew())
    assert was_deactivated(user)


def test_a_changed_entry_is_not_applied(user, root, home, target, restore_anew):
    deactivate(user)
    for path in entries_in(home) + entries_in(target):
        path.write_text(path.read_text().replace("deactivated user", "changed password"))
    assert "1 cannot be read" in check_ledger().notes[0]
    result = restore_anew(old_home=True)
    assert "is damaged" in doubt_of(result)
    assert result["repeated"] == {}


def test_a_home_folder_that_is_behind_the_backups_ledger_is_not_trusted(user, home, restore_anew):
    deactivate(user)
    entries_in(home)[0].unlink()
    assert "lacks a part" in doubt_of(restore_anew(old_home=True))
    assert was_deactivated(user)


def test_a_gap_is_remembered_until_a_later_backup(user, target, restore_anew):
    restore_anew()
    assert "an earlier restore" in doubt_of(restore_anew(old_home=True))
    back_up(target)
    assert restore_anew(old_home=True)["ledger_complete"]


def test_the_ledger_of_another_installation_is_refused_and_not_applied(user, home, target, settings, restore_anew):
    own = Ledger(target, settings.SECRET_KEY)
    settings.SECRET_KEY = "another"
    shutil.rmtree(home / "ledger")
    deactivate(user)
    shutil.copytree(home_ledger().folder, own.folder, dirs_exist_ok=True)
    with pytest.raises(CoverslipError, match="holds no ledger of the installation that made this backup"):
        restore_anew(old_home=True)
    assert restore_anew()["repeated"] == {}


def test_a_drill_counts_no_longer_once_the_original_has_backed_up(user, home, target, settings, restore_anew):
    restore_anew(old_home=True)
    deactivate(user)
    drill = settings.HOME
    User.objects.update(is_active=True)  # from here on, the database stands for the original's
    recording.LedgerReceipt.objects.all().delete()
    settings.HOME = home
    back_up(target)
    settings.HOME = drill
    with pytest.raises(CoverslipError, match="is used by the other"):
        back_up(target)
    settings.HOME = home
    result = restore_anew(old_home=True)
    assert (result["ledger_complete"], result["repeated"]) == (True, {})
    assert "Left out: 1 removal in another installation" in result["notes"][0]
