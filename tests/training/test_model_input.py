"""The method `brightness` scores a slide by its mean grey, so its scores tell exactly what a version has seen."""

from dataclasses import replace
from itertools import count

import numpy as np
import pytest

from annotations.labels.answers import label_slide
from coverslip.errors import CoverslipError
from coverslip.imaging.coordinates import Window
from coverslip.jobs.waiting import wait_for
from coverslip.projects.lifecycle import create_project
from coverslip.records import to_json
from tests.plugins import BrightnessScorer, brightness
from tests.support.archives import no_trial  # noqa: F401
from tests.support.fluorescence import HYPHA, add_field, choose, field, save_ome, save_tiff
from tests.support.helpers import add_slide, picture, quietly, train, work
from training.import_export.model_export import start_model_export
from training.import_export.model_import import start_model_import
from training.import_export.validation import parse_card
from training.methods.caching import remembered
from training.methods.model_input import ModelInput
from training.predictions.batch_inference import start_batch_inference
from training.predictions.scheduling import pin_predictions
from training.rounds.proposal import propose_round
from training.rounds.snapshots import to_slide_image
from training.versions.cards import evaluate


@pytest.fixture
def labelled(project, tmp_path):
    seeds = count()

    def add(signal, split="train"):
        seed = next(seeds)
        slide = add_field(project, tmp_path / f"{seed}.tif", field(signal, seed=seed), split=split)
        label_slide(slide=slide, answer="positive" if signal else "negative", by=None)
        return slide

    return add


@pytest.fixture
def version(project, labelled):
    for split in ("train", "validation"):
        labelled(1500, split)
        labelled(0, split)
    return train(project, "brightness")


@pytest.fixture
def half_as_bright(tmp_path):
    return save_tiff(tmp_path / "half.tif", field(750, seed=99))


def predicted(version, *paths):
    job = wait_for(start_batch_inference(version=version, paths=list(map(str, paths)), by=None))
    return {row["file"]: row for row in job.result["files"]}


def high_of(version):
    (window,) = version.card.model_input.windows
    return window.high


def test_only_training_slides_set_the_window_on_the_card(project, labelled, cast, signed_in):
    for signal, split in [(1500, "train"), (0, "train"), (9000, "validation"), (9000, "test"), (9000, "calibration")]:
        labelled(signal, split)
    version = train(project, "brightness")
    assert project.windows[0].high > 9000
    assert high_of(version) == pytest.approx(1600, abs=10)
    page = signed_in(cast.admin).get(f"/rounds/{version.round_id}/").text
    assert f"It sees Grey (uint16) from {version.card.model_input.windows[0].low:g} to {high_of(version):g}" in page


def test_a_version_keeps_its_window_on_slides_and_outside_files(project, version, cast, half_as_bright, tmp_path):
    specked = field(750, seed=99)
    specked[200, 300] = 65535
    choose(project.slides.first(), cast.admin, 0, 200)
    rows = predicted(version, half_as_bright, save_tiff(tmp_path / "speck.tif", specked))
    slide = add_field(project, half_as_bright)
    work_on(project, slide)
    scores = [rows["half.tif"]["score"], rows["speck.tif"]["score"], slide.predictions.get().score]
    assert scores == pytest.approx([0.5] * 3, abs=0.02)


def work_on(project, slide):
    pin_predictions(project.versions.first(), [slide])
    work()


@pytest.mark.usefixtures("no_trial")
def test_an_imported_model_brings_its_window(version, half_as_bright, tmp_path):
    other = create_project(name="Other", template="nail-histology", by=None)
    add_field(other, tmp_path / "bright.tif", field(30000))
    wait_for(start_model_export(version=version, by=None, out=tmp_path / "model.zip"))
    wait_for(start_model_import(project=other, path=tmp_path / "model.zip", by=None))
    imported = other.versions.get()
    assert imported.card.model_input == version.card.model_input
    assert predicted(imported, half_as_bright)["half.tif"]["score"] == pytest.approx(0.5, abs=0.02)


def test_a_card_with_an_impossible_window_is_refused(version):
    card = to_json(version.card)
    card["model_input"]["windows"][0]["high"] = -5
    with pytest.raises(CoverslipError, match="lower end"):
        parse_card(card)


def test_a_file_unlike_any_it_has_seen_is_undetermined_with_the_reason(version, tmp_path):
    rows = predicted(
        version,
        save_ome(tmp_path / "two.ome.tif", {"DAPI": field(0), "FITC": field(0)}),
        save_tiff(tmp_path / "offset.tif", field(0, ground=32968)),
    )
    assert [row["call"] for row in rows.values()] == ["undetermined"] * 2
    assert "It has DAPI (uint16), FITC (uint16); the model has only seen Grey (uint16)" in rows["two.ome.tif"]["note"]
    assert "far outside" in rows["offset.tif"]["note"]


def test_the_next_version_keeps_a_window_that_still_suits_and_takes_a_chosen_one(project, version, labelled, cast):
    slide = labelled(1600)
    assert train(project, "brightness").card.model_input == version.card.model_input
    choose(slide, cast.admin, 90, 30000)
    third = train(project, "brightness")
    assert high_of(third) == 30000
    # Through the third's window, the first would take every slide for negative.
    rival = evaluate(version, propose_round(project, "brightness").data, "other", quietly, with_pictures=False)
    assert rival.metrics[0].value.estimate == 1


def test_a_part_is_not_kept_for_other_windows(project, version, cast, monkeypatch):
    plan = BrightnessScorer.plan

    def keep_if_possible(self, data, request):
        return replace(plan(self, data, request), keeps=bool(request.earlier))

    monkeypatch.setattr(BrightnessScorer, "plan", keep_if_possible)
    assert propose_round(project, "brightness").plans("quick")["scorer"].keeps
    choose(project.slides.first(), cast.admin, 90, 3000)
    assert not propose_round(project, "brightness").plans("quick")["scorer"].keeps


def test_cached_features_belong_to_one_window(version, project):
    image = to_slide_image(project.slides.filter(label="positive").first())
    (window,) = version.card.model_input.windows

    def cached_grey(high):
        seen = image.seen_through(ModelInput((replace(window, high=high),)))
        return remembered(seen, "grey", lambda: {"mean": np.array([brightness(seen)])})["mean"][0]

    assert cached_grey(1600) / cached_grey(3100) == pytest.approx(2, rel=0.1)


def test_a_model_of_ordinary_pictures_sees_16_bits_as_the_release_did(project, tmp_path):
    for name, grey in (("negative", 200), ("positive", 0)):
        slide = add_slide(project, name, picture(400, 300, ground=(grey,) * 3), split="train")
        label_slide(slide=slide, answer=name, by=None)
    version = train(project, "brightness")
    rows = predicted(
        version,
        save_tiff(tmp_path / "twelve-bits.tif", np.full((300, 400), 100 << 4, np.uint16)),
        save_ome(tmp_path / "two.ome.tif", {"DAPI": field(0), "FITC": field(0)}),
    )
    assert version.card.model_input == ModelInput()
    assert rows["twelve-bits.tif"]["score"] == pytest.approx(0.5, abs=0.001)
    assert "It has 2 channels; the model has only seen ordinary pictures." in rows["two.ome.tif"]["note"]


def test_ordinary_pictures_stay_as_they_are_beside_images_with_windows(project, version, labelled):
    ordinary = add_slide(project, "old", picture(400, 300, ground=(77, 77, 77)), split="train")
    label_slide(slide=ordinary, answer="negative", by=None)
    pixels = {}
    for example in propose_round(project, "brightness").data.train:
        pixels[example.id] = example.image.reader.read(Window(0, 0, 400, 300))[HYPHA].mean().round()
    assert pixels.pop(ordinary.pk) == 77
    assert sorted(pixels.values()) == pytest.approx([1, 254], abs=1)
