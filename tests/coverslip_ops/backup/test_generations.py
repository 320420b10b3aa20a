import dataclasses
import json
from datetime import UTC, datetime, timedelta

import pytest

from coverslip.errors import CoverslipError
from coverslip.slides.models import Slide
from coverslip_ops.backup.backup import back_up
from coverslip_ops.backup.generations import list_generations, prune, prune_backup
from coverslip_ops.backup.restore import check_backup
from coverslip_ops.backup.store import BackupStore
from coverslip_ops.erasure.eraser import erase
from tests.coverslip_ops.backup.comparing import damage, files_with
from tests.support.helpers import add_slide, picture, work

NAME = "Planted_Name"


def numbers_in(folder):
    return [generation["number"] for generation in list_generations(folder)["generations"]]


def test_a_chosen_generation_is_restored_and_backups_go_on_from_it(project, slide, target, restore_anew):
    back_up(target)
    later = add_slide(project, "later", picture(64, 48))
    back_up(target)
    assert back_up(target)["new_bytes"] == 0
    assert [generation["slides"] for generation in list_generations(target)["generations"]] == [1, 2, 2]
    with pytest.raises(CoverslipError, match="has no generation 9, only 1, 2, 3"):
        check_backup(target, generation=9)
    assert restore_anew(generation=1, old_home=True)["ledger_complete"]
    assert list(Slide.objects.all()) == [slide]
    assert add_slide(project, "new", picture(64, 40)).pk > later.pk
    assert back_up(target)["generation"] == 4
    check_backup(target, generation=2)


def test_by_default_the_last_seven_stay_with_the_last_of_seven_days_and_four_weeks(project, target):
    back_up(target)
    store = BackupStore(target)
    manifest = store.manifest()
    monday = datetime(2035, 1, 1, 1, tzinfo=UTC)
    for half_days in range(1, 84):  # six weeks, so that generation 84 is that of a Sunday's afternoon
        made_at = monday + timedelta(hours=12 * half_days)
        store.complete(dataclasses.replace(manifest, made_at=made_at.isoformat()))
    prune(store)
    assert numbers_in(target) == [42, 56, 70, 72, 74, 76, *range(78, 85)]


def test_pruning_deletes_only_what_no_generation_needs(project, slide, target):
    gone = add_slide(project, "gone", picture(64, 48))
    back_up(target)
    Slide.objects.filter(pk=gone.pk).delete()
    for _ in range(2):
        back_up(target, keep=3)
    assert BackupStore(target).is_whole(gone.sha256)
    assert prune_backup(target, keep=2)["kept"] == [2, 3]
    assert not BackupStore(target).path(gone.sha256).exists()
    for number in (2, 3):
        check_backup(target, generation=number)


def test_nothing_is_pruned_while_a_backup_is_written(project, target):
    back_up(target)
    with BackupStore(target).locked(), pytest.raises(CoverslipError, match="Another backup is writing"):
        prune_backup(target, keep=1)


def test_a_damaged_generation_stands_in_the_way_of_no_other(slide, target, restore_anew):
    for _ in range(2):
        back_up(target)
    store = BackupStore(target)
    damage(store.path(store.generations()[0].manifest))
    assert "damaged" in list_generations(target)["summary"].splitlines()[0]
    restore_anew()
    assert back_up(target)["notes"] == ["Deleted 1 earlier generation (1), found damaged."]
    assert numbers_in(target) == [2, 3]


def test_the_backup_after_an_erasure_leaves_no_byte_of_the_case(project, slide, target):
    hers = add_slide(project, NAME, picture(64, 48))
    back_up(target)
    erase(subject=hers.case, by=None)
    back_up(target)  # its job has yet to run, and holds the name
    work()
    assert back_up(target)["notes"] == ["Deleted 1 earlier generation (2), which may have held erased cases."]
    assert files_with(target, NAME) == files_with(target, hers.sha256) == []
    back_up(target)
    assert numbers_in(target) == [3, 4]


def test_generations_that_are_kept_through_an_erasure_restore_without_the_case(slide, target, restore_anew):
    back_up(target)
    erase(subject=slide, by=None)
    work()
    back_up(target, keep_erased=True)
    assert restore_anew(generation=1)["repeated"] == {"erased slide": 1}
    assert not Slide.objects.exists()


def test_a_folder_of_format_1_gets_the_ledger_and_takes_the_next_backup(project, slide, target, restore_anew):
    back_up(target)
    store = BackupStore(target)
    fields = dataclasses.asdict(store.manifest())
    for name in ("home", "line", "known_lines", "side_lines", "erasures"):
        del fields[name]
    label = {"format": 1, "version": "0.1.0", "made_at": fields["made_at"], "manifest": store.add_document(fields)}
    (target / "backup.json").write_text(json.dumps(label))
    erase(subject=slide, by=None)
    result = restore_anew(old_home=True)
    assert (result["ledger_complete"], result["repeated"]) == (False, {"erased slide": 1})
    back_up(target)
    assert numbers_in(target) == [2]
