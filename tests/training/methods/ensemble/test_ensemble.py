"""The method by itself, on synthetic images."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.numpy import save_file

from coverslip.imaging.coordinates import Window
from coverslip.imaging.sources import Source
from coverslip.slides.importer import open_source
from coverslip_site.demo import fluorescence
from tests.support.damaging import zero_the_end
from tests.support.helpers import quietly
from training.methods.data import Dataset, Example, SlideImage
from training.methods.ensemble import finetuning
from training.methods.ensemble.features import BACKBONE_FILE, FeatureExtractor
from training.methods.ensemble.method import METHOD
from training.methods.ensemble.recipes import MOBILENET, PAPER_MEMBERS, Recipe
from training.methods.hardware import best_hardware
from training.methods.interface import Request
from training.methods.networks import CHECKPOINT_FILE, WEIGHTS_FILE, save_tensors
from training.methods.resume_checks import discard_damaged_training

pytestmark = pytest.mark.slow
PART = METHOD.parts[0]
LIGHT = {"members": MOBILENET}


def image_of(folder, name, pixels):
    Image.fromarray(pixels).save(path := folder / f"{name}.png", compress_level=1)
    reader = open_source(Source(path), folder / f"{name}.tif")
    return SlideImage(reader.path, reader.width, reader.height, cache=folder / name)


def field(random, size=(256, 192), yeast_at=None):
    glow = fluorescence.make_background(random, *size)
    if yeast_at:
        fluorescence.draw_yeast(glow, np.array(yeast_at, float), random)
    return fluorescence.photograph(glow, random)


def grey(pixels, bits):
    return pixels[..., 2] if bits == 8 else pixels[..., 2].astype(np.uint16) << (bits - 8)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Colour, grey and 12-bit images of two sizes. Each positive one has a single yeast."""
    folder, random, train = tmp_path_factory.mktemp("fields"), np.random.default_rng(0), []
    for at in range(36):
        pixels = field(random, (256 + 32 * (at % 4 > 1), 192), None if at % 2 else random.uniform(30, 160, 2).tolist())
        image = image_of(folder, str(at), [pixels, grey(pixels, 8), grey(pixels, 12)][at % 3])
        train.append(Example(at, str(at), str(at), image, "negative" if at % 2 else "positive"))
    return Dataset(["fungus"], ["fungus"], train)


def fitted(data, folder, **options):
    plan = PART.plan(data, Request("quick", options=LIGHT | options))
    PART.fit(data, plan, folder, quietly)
    return plan, PART.load(plan, folder)


def predicted(ensemble, image):
    return ensemble.predict(image, Window.covering(image.width, image.height, ensemble.scale(image)))


def test_one_yeast_decides_a_large_image_and_the_overlay_peaks_on_it(data, tmp_path, monkeypatch):
    plan, _ = fitted(data, tmp_path)
    monkeypatch.setenv("COVERSLIP_WEIGHTS", str(tmp_path))  # a version needs no file but its own
    ensemble, outputs = PART.load(plan, tmp_path), []
    for name, place in (("with", (1105, 530)), ("without", None)):
        pixels = field(np.random.default_rng(1), (1400, 700), place)
        outputs.append(predicted(ensemble, image_of(tmp_path, name, grey(pixels, 16))))
    assert outputs[0].scores["positive"] > 0.5 > outputs[1].scores["positive"]
    assert np.unravel_index(outputs[0].map.argmax(), outputs[0].map.shape) == pytest.approx((0, 530, 1105), abs=16)
    assert [each.map.max() for each in outputs] == pytest.approx(
        [each.scores["positive"] for each in outputs], rel=1e-4
    )
    assert "far larger" in ensemble.objection(replace(data.train[0].image, width=90_000, height=60_000))


def test_a_wrong_training_label_is_seen_through(data, tmp_path):
    wrong = replace(data.train[0], label="negative")
    _, ensemble = fitted(replace(data, train=[wrong, *data.train[1:]]), tmp_path)
    doubts = {each.id: ensemble.out_of_fold_scores(each.id)["positive"] for each in data.train[1::2]}
    assert ensemble.out_of_fold_scores(wrong.id)["positive"] > max(0.5, *doubts.values())


def test_a_quick_round_goes_on_with_the_last_members_and_shares_their_weights(data, tmp_path):
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
    earlier, _ = fitted(data, tmp_path / "first")
    plan = PART.plan(data, Request("quick", earlier=earlier))
    PART.fit(replace(data, earlier=tmp_path / "first"), plan, tmp_path / "second", quietly)
    assert (plan.continues, list(plan.pieces)) == (True, [MOBILENET])
    assert (tmp_path / "second" / MOBILENET / BACKBONE_FILE).samefile(tmp_path / "first" / MOBILENET / BACKBONE_FILE)


@pytest.mark.parametrize("name", PAPER_MEMBERS)
def test_each_published_architecture_takes_a_step_and_gives_a_heat_map(name, data):
    torch.manual_seed(0)
    member = finetuning.TunedMember(name, Recipe((name,), ("positive", "negative"), size_px=(100, 70)))
    images = np.stack([member.pixels(each.image) for each in data.train[:2]])
    first = next(each for each in member.network.parameters() if each.ndim == 4)
    torch.nn.init.normal_(next(member.network.get_classifier().parameters()), std=0.1)
    before = first.detach().clone()
    assert np.isfinite(finetuning.Trainer(member).step(images, [0, 1], 0))
    assert not torch.equal(first, before)
    opinion = member.predict(data.train[0].image, [0, 1])
    assert (opinion.probabilities.sum(), opinion.heat[0].shape) == (pytest.approx(1), (3, 4))
    assert max(each.max() for each in opinion.heat) == 1


@pytest.mark.parametrize("damaged", ["", CHECKPOINT_FILE, f"best-{WEIGHTS_FILE}"])
def test_the_published_schedule_resumes_after_a_crash_from_intact_files(data, tmp_path, monkeypatch, damaged):
    small = replace(data, train=data.train[:8], validation=data.train[8:10])
    plan = PART.plan(small, Request("paper"))
    assert (list(plan.pieces), plan.settings["epochs"], plan.settings["size_px"]) == ([*PAPER_MEMBERS], 150, (952, 716))
    plan = PART.plan(small, Request("paper", options=LIGHT))
    plan, rates, step = (
        replace(plan, settings=plan.settings | {"epochs": 3, "size_px": (96, 72)}),
        [],
        finetuning.Trainer.step,
    )

    def watched(trainer, *arguments):
        loss = step(trainer, *arguments)
        rates.append(trainer.optimizer.param_groups[0]["lr"])
        return loss

    def crashing(fraction, message="", curves=None):
        if "epoch 2" in message:
            raise MemoryError

    monkeypatch.setattr(finetuning.Trainer, "step", watched)
    with pytest.raises(MemoryError):
        PART.fit(small, plan, tmp_path, crashing)
    if damaged:
        zero_the_end(tmp_path / MOBILENET / damaged, sparing=0.5)
        rates.clear()
    PART.fit(small, plan, tmp_path, quietly)
    assert rates == pytest.approx([1e-3, 1e-3 / 3, 1e-3 / 9])
    ensemble = PART.load(plan, tmp_path)
    assert predicted(ensemble, data.train[0].image).map.shape == (1, 192, 256)
    assert len(PART.describe(ensemble, tmp_path / "pictures").mistakes) == 8


def test_a_processor_with_bf16_gives_the_same_features_and_opinions(data, tmp_path, monkeypatch):
    image, recipe = replace(data.train[0].image, cache=None), Recipe((MOBILENET,), ("positive", "negative"))
    tuned = finetuning.TunedMember(MOBILENET, replace(recipe, size_px=(96, 72)), pretrained=True)
    tuned.network.cpu()
    outcomes = []
    try:
        for has_bf16 in (False, True):
            monkeypatch.setenv("COVERSLIP_DEVICE", "cpu")
            monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda has_bf16=has_bf16: has_bf16)
            best_hardware.cache_clear()
            assert (best_hardware().dtype == torch.bfloat16) == has_bf16
            outcomes.append(
                (FeatureExtractor(MOBILENET, recipe, tmp_path).cells(image), tuned.predict(image).probabilities)
            )
    finally:
        best_hardware.cache_clear()
    for full, with_bf16 in zip(*outcomes, strict=True):
        assert np.array_equal(full, with_bf16)


def test_features_of_unknown_precision_or_of_other_weights_are_not_used(data, tmp_path):
    image, recipe = replace(data.train[0].image, cache=tmp_path), Recipe((MOBILENET,), ("positive", "negative"))
    trunk = FeatureExtractor(MOBILENET, recipe, tmp_path / "ours")
    fresh = trunk.cells(replace(image, cache=None))
    of_the_release = {"levels": np.zeros(fresh.shape, np.uint8), "low": fresh[0, 0], "step": fresh[0, 0]}
    save_file(of_the_release, tmp_path / f"{MOBILENET}-shallow-0-1-cells-1.safetensors")
    assert np.array_equal(trunk.cells(image), fresh)

    trunk.store()
    assert FeatureExtractor(MOBILENET, recipe, tmp_path / "ours").weights_hash == trunk.weights_hash
    weights = trunk.network.module.state_dict()
    save_tensors(tmp_path / "theirs" / BACKBONE_FILE, weights | {"conv_stem.weight": -weights["conv_stem.weight"]})
    assert not np.array_equal(FeatureExtractor(MOBILENET, recipe, tmp_path / "theirs").cells(image), fresh)
    assert np.array_equal(trunk.cells(image), fresh)


def test_a_member_that_was_damaged_during_its_round_is_trained_again(data, tmp_path):
    plan, _ = fitted(data, tmp_path)
    trunk = tmp_path / MOBILENET / BACKBONE_FILE
    before = trunk.read_bytes()
    zero_the_end(trunk)
    discard_damaged_training(tmp_path)
    PART.fit(data, plan, tmp_path, quietly)
    assert trunk.read_bytes() == before
