import json
import shutil
import unicodedata

import pytest

from coverslip.errors import CoverslipError
from coverslip.slides.models import Slide
from coverslip_ops.backup.backup import back_up
from coverslip_ops.backup.generations import list_generations
from coverslip_ops.backup.restore import check_backup
from coverslip_ops.backup.store import open_store
from coverslip_ops.doctor.diagnosis import examine
from coverslip_ops.erasure.eraser import erase
from tests.coverslip_ops.backup.comparing import damage, files_in, files_with
from tests.support.helpers import add_slide, picture

PASSPHRASE = "Färbung of forty slides"


@pytest.fixture
def encrypted(slide, target):
    back_up(target, passphrase=PASSPHRASE)
    return target


def refused(folder, cause, passphrase=PASSPHRASE):
    with pytest.raises(CoverslipError, match=cause):
        check_backup(folder, passphrase=passphrase)


def test_it_shows_no_name_hash_or_pixel_and_restores_whole(encrypted, slide, home, settings, restore_anew):
    files = files_in(home)
    for secret in ("first.png", "Nails", "slides_slide", "IHDR", slide.sha256, settings.SECRET_KEY, str(home)):
        assert files_with(encrypted, secret) == [], secret
    assert back_up(encrypted, passphrase=unicodedata.normalize("NFD", PASSPHRASE))["new_bytes"] == 0
    assert len(list_generations(encrypted, passphrase=PASSPHRASE)["generations"]) == 2
    restore_anew(passphrase=PASSPHRASE)
    assert files_in(settings.HOME) == files


@pytest.mark.parametrize("size", [0, 2**14 - 1, 2**14, 2**21 + 1])
def test_objects_of_any_size_come_back_and_are_known_again(encrypted, size):
    store = open_store(encrypted, PASSPHRASE)
    digest, _ = store.add([bytes(size)])
    assert store.has(digest, size)
    assert store.open(digest).read() == bytes(size)


def test_the_ledger_is_written_without_the_passphrase(encrypted, slide, restore_anew):
    erase(subject=slide, by=None)
    assert files_with(encrypted, slide.sha256) == []
    restore_anew(passphrase=PASSPHRASE)
    assert not Slide.objects.exists()


def test_a_wrong_or_missing_passphrase_is_named_and_changes_nothing(encrypted, tmp_path):
    refused(encrypted, "not the passphrase.*If it is lost, nobody can open", "wrong")
    refused(encrypted, "is encrypted. Add --passphrase-file", None)
    for passphrase, cause in ((None, "is encrypted"), ("another long passphrase", "not the passphrase")):
        with pytest.raises(CoverslipError, match=cause):
            back_up(encrypted, passphrase=passphrase)
    assert len(list_generations(encrypted, passphrase=PASSPHRASE)["generations"]) == 1
    with pytest.raises(CoverslipError, match="too short"):
        back_up(tmp_path / "weak", passphrase="")


def test_a_plain_backup_never_passes_for_an_encrypted_one(slide, target):
    back_up(target)
    refused(target, "is not encrypted")
    with pytest.raises(CoverslipError, match="is not encrypted"):
        back_up(target, passphrase=PASSPHRASE)


def test_changed_cut_and_swapped_objects_are_named_and_mended(encrypted, project, slide):
    other = add_slide(project, "other", picture(64, 48))
    back_up(encrypted, passphrase=PASSPHRASE)
    store = open_store(encrypted, PASSPHRASE)
    for tamper in (
        damage,
        lambda path: path.write_bytes(path.read_bytes()[:-1]),
        lambda path: shutil.copyfile(store.path(other.sha256), path),
    ):
        tamper(store.path(slide.sha256))
        refused(encrypted, "missing or changed: slides/.*/first.png")
        back_up(encrypted, passphrase=PASSPHRASE, verify=True)
    check_backup(encrypted, passphrase=PASSPHRASE)


def test_a_changed_label_or_key_file_is_not_taken_for_a_wrong_passphrase(encrypted):
    for name, field, cause in (
        ("backup.json", "encrypted", "backup.json cannot be read or has been changed"),
        ("encryption.json", "keys", "encryption.json is damaged"),
    ):
        document = json.loads((encrypted / name).read_text())
        (encrypted / name).write_text(json.dumps(document | {field: document[field][::-1]}))
        refused(encrypted, cause)
    (encrypted / "encryption.json").unlink()
    refused(encrypted, "encryption.json is missing")


def test_doctor_repairs_from_it(encrypted, slide):
    damage(slide.path)
    with pytest.raises(CoverslipError, match="is encrypted"):
        examine(quick=True, repairing=True)
    slide.path.unlink()
    assert examine(quick=True, repairing=True, passphrase=PASSPHRASE)["ok"]
