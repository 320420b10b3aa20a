"""A damaged model gives no result and passes nothing on."""

import pytest
from click.testing import CliRunner

from coverslip.errors import CoverslipError
from coverslip.jobs.waiting import wait_for
from coverslip.storage.checksums import CHECKSUMS_FILE, record_checksums
from coverslip_ops.backup.backup import back_up
from coverslip_ops.doctor import file_checks
from coverslip_ops.doctor.diagnosis import examine
from coverslip_site.cli import base, training
from tests.plugins import DarknessPredictor, DarknessSegmenter
from tests.support.archives import archive_of
from tests.support.damaging import DAMAGES, zero_the_end
from tests.support.helpers import annotated_slide, named, picture, quietly, save_png, train, work
from training.import_export.model_export import start_model_export
from training.methods.arrays import load_sealed_arrays, save_arrays
from training.methods.inference.card import CARD_FILE
from training.methods.interface import Plan
from training.methods.networks import WEIGHTS_FILE
from training.methods.resume_checks import FITTED_FILE
from training.rounds.lifecycle import start_round
from training.rounds.snapshots import build_dataset, validation_key
from training.versions.cards import _load_cached_model, evaluate, load_version
from training.versions.integrity import DamagedModel

DAMAGED = r"Version 1 of Nails is damaged \(changed or missing: segmenter/weights.safetensors\)"


@pytest.fixture
def version(project, cast, monkeypatch):
    """Of a method that stores weights, and whose quick rounds go on from the last version's."""

    def plan(part, data, request):
        goes_on = request.preset == "quick" and request.earlier is not None
        keeps = goes_on and request.seed == 1
        return Plan("Thresholds green.", 1, None, {"shift": 0, "n": 1}, continues=goes_on and not keeps, keeps=keeps)

    def fit(part, data, plan, folder, report):
        save_arrays(folder / WEIGHTS_FILE, {"weights": picture(40, 30)})

    monkeypatch.setattr(DarknessSegmenter, "plan", plan)
    monkeypatch.setattr(DarknessSegmenter, "fit", fit)
    monkeypatch.setattr(file_checks, "SETTLING_SECONDS", 0)
    monkeypatch.setattr(base, "interrupt_on_signals", lambda: None)
    annotated_slide(project, cast.annotator, "judged", "validation")
    annotated_slide(project, cast.annotator, "learnt", "train")
    return train(project)


def weights_of(version):
    return version.folder / "segmenter" / WEIGHTS_FILE


def predict(tmp_path):
    files = [str(save_png(tmp_path / f"{name}.png", picture(400, 300, [(100, 100, 160, 130)]))) for name in "ab"]
    return CliRunner().invoke(training.predict, ["Nails", *files, "--out", str(tmp_path / "out")])


@pytest.mark.parametrize("damage", [*DAMAGES, lambda path: path.unlink()])
def test_predict_names_the_model_and_the_way_out_even_if_it_was_loaded_before(version, tmp_path, damage):
    load_version(version)
    damage(weights_of(version))
    done = predict(tmp_path)
    assert done.exit_code == 1
    assert done.stderr.startswith("Error: Version 1 of Nails is damaged (changed or missing: segmenter/weights.")
    assert "doctor --repair" in done.stderr
    assert not list((tmp_path / "out").iterdir())


def test_a_model_that_cannot_be_loaded_is_not_blamed_on_a_slide(version, tmp_path, monkeypatch):
    _load_cached_model.cache_clear()
    monkeypatch.setattr(DarknessSegmenter, "load", lambda *_: {}["head"])
    done = predict(tmp_path)
    assert done.exit_code == 1
    assert done.stderr.startswith("Error: Version 1 of Nails cannot be loaded")


def test_slides_get_no_call_until_it_is_repaired(version, tmp_path):
    back_up(tmp_path / "backup")
    zero_the_end(weights_of(version))
    work()
    assert not version.predictions.exists()
    assert [failure["file"] for failure in examine(quick=True)["failed"]] == ["Predictions"]
    assert examine(repairing=True)["ok"]
    work()
    assert version.predictions.exclude(call="").count() == 2


def test_a_lost_list_of_hashes_is_not_replaced_by_a_shorter_one(version):
    (version.folder / CHECKSUMS_FILE).unlink()
    record_checksums(version.folder, CARD_FILE)
    with pytest.raises(DamagedModel, match="list of hashes"):
        load_version(version)
    assert "list of its hashes" in examine(quick=True)["failed"][0]["cause"]


def test_it_goes_into_no_model_file_and_no_archive(version, project, tmp_path):
    zero_the_end(weights_of(version))
    with pytest.raises(CoverslipError, match=DAMAGED):
        wait_for(start_model_export(version=version, by=None, out=tmp_path / "model.zip"))
    with pytest.raises(CoverslipError, match=DAMAGED):
        archive_of(project, tmp_path / "project.zip")
    assert not list(tmp_path.glob("*.zip"))


@pytest.mark.parametrize("seed", [0, 1], ids=["continues", "keeps"])
def test_a_round_that_was_planned_on_it_stops(version, project, seed):
    started = start_round(project=project, by=None, method="darkness", preset="quick", seed=seed)
    zero_the_end(weights_of(version))
    with pytest.raises(CoverslipError, match=DAMAGED):
        wait_for(started.job)
    assert project.versions.count() == 1


def test_a_new_round_starts_afresh_and_leaves_the_choice_to_an_admin(version, project, cast):
    zero_the_end(weights_of(version))
    annotated_slide(project, cast.annotator, "new", "validation")
    successor = train(project, preset="quick")
    assert successor.round.earlier is None
    assert "is damaged. An admin decides" in successor.verdict


def test_a_part_that_was_damaged_before_it_had_hashes_is_trained_again(version, project):
    started = start_round(project=project, by=None, method="darkness")
    folder = version.folder.with_name("2") / "segmenter"
    save_arrays(folder / WEIGHTS_FILE, {"weights": picture(40, 30)})
    (folder / FITTED_FILE).touch()
    zero_the_end(folder / WEIGHTS_FILE)
    wait_for(started.job)
    assert load_sealed_arrays(folder / WEIGHTS_FILE)["weights"].all()


def change_a_figure(path):
    path.write_text(path.read_text().replace('"n": 1', '"n": 7'))


@pytest.mark.parametrize("damage", [*DAMAGES, change_a_figure])
def test_a_damaged_evaluation_is_made_again(version, project, damage, monkeypatch):
    snapshot = version.round.snapshot
    arguments = version, build_dataset(snapshot, project), validation_key(snapshot), quietly
    (stored,) = version.folder.glob("evaluations/*/*/*.json")
    before = stored.read_bytes()
    damage(stored)
    assert stored.read_bytes() != before
    evaluate(*arguments)
    assert stored.read_bytes() == before
    monkeypatch.setattr(DarknessPredictor, "predict", None)
    assert named(evaluate(*arguments))["metrics"] == named(version.evaluation)["metrics"]
