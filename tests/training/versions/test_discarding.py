"""Automatic drafts do not pile up on the disk."""

from dataclasses import replace

import pytest

from coverslip.errors import CoverslipError
from coverslip.jobs.waiting import wait_for
from coverslip_ops.archive import importer
from coverslip_ops.backup.backup import back_up
from coverslip_ops.doctor.diagnosis import examine
from tests.plugins import DarknessSegmenter
from tests.support.archives import archive_of, import_archive
from tests.support.helpers import annotated_slide, train, work
from training.import_export.model_export import start_model_export
from training.predictions.scheduling import pin_predictions, shown_predictions
from training.versions import discarding
from training.versions.promotion import promote


@pytest.fixture
def taught(project, cast, monkeypatch):
    monkeypatch.setattr(discarding, "NEWEST_KEPT", 2)
    monkeypatch.setattr(DarknessSegmenter, "fit", lambda part, data, plan, folder, report: write_model(folder))
    return annotated_slide(project, cast.annotator, "taught", "train")


def write_model(folder):
    (folder / "model.json").write_text("{}")


def draft(project):
    version = train(project, automatic=True)
    work()
    return version


def numbers_with_models(project):
    versions = project.versions.order_by("number")
    return [version.number for version in versions if (version.folder / "segmenter" / "model.json").exists()]


@pytest.mark.long
def test_only_old_automatic_drafts_that_nothing_needs_lose_their_models(project, taught):
    train(project)
    train(project, preset="quick")
    draft(project)
    promote(version=draft(project), by=None)
    work()
    pin_predictions(draft(project), [taught])
    released = draft(project)
    released.card = replace(released.card, format=1)
    released.save()
    for _ in range(3):
        draft(project)
    assert numbers_with_models(project) == [1, 2, 4, 5, 6, 8, 9]
    assert [version.number for version in project.versions.all() if version.discarded] == [7, 3]


def test_a_discarded_draft_keeps_its_overlay_and_says_why_it_cannot_be_used(project, cast, taught, signed_in, tmp_path):
    old = draft(project)
    for _ in range(2):
        train(project, automatic=True)
    assert [prediction.version for prediction in shown_predictions(taught)] == [old]
    old.refresh_from_db()
    for use in (
        lambda: promote(version=old, by=None),
        lambda: pin_predictions(old, [taught]),
        lambda: wait_for(start_model_export(version=old, by=None, out=tmp_path / "model.zip")),
    ):
        with pytest.raises(CoverslipError, match="Version 1 is an old automatic draft"):
            use()
    page = signed_in(cast.admin).get(f"/rounds/{old.round_id}/").text
    assert "Its model has been deleted" in page
    assert "/promote/" not in page


@pytest.mark.long
def test_an_installation_with_a_discarded_draft_is_whole(project, taught, tmp_path, monkeypatch):
    tried = []
    monkeypatch.setattr(importer, "check_models_in_sandbox", tried.extend)
    for _ in range(3):
        draft(project)
    back_up(tmp_path / "backup")
    assert examine(quick=True)["failed"] == []
    copy = import_archive(archive_of(project, tmp_path / "project.zip"))
    assert (numbers_with_models(copy), len(tried)) == ([2, 3], 2)
    assert copy.versions.get(number=1).discarded
