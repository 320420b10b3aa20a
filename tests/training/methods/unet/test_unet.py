from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import shapely
import torch
from safetensors.torch import save_file
from torch.nn import functional

from coverslip.errors import CoverslipError
from coverslip.imaging.coordinates import Window
from tests.support.helpers import DARK, picture, quietly, save_pyramid
from training.methods.data import Dataset, Example, Mark, SlideImage
from training.methods.dense.loss import masked_loss
from training.methods.dense.network import build_network
from training.methods.dense.patches import Patches
from training.methods.hardware import Hardware, best_hardware
from training.methods.interface import Request
from training.methods.networks import WEIGHTS_FILE
from training.methods.truth import UNKNOWN
from training.methods.unet.augmentation import _overstain, augment
from training.methods.unet.method import UNet
from training.methods.unet.predictor import UNetPredictor
from training.methods.unet.recipes import RECIPES, Recipe
from training.methods.unet.sampler import Sampler, paper_weights
from training.methods.unet.trainer import fit

BLUE = (40, 70, 200)


def example(folder, number, mpp=0.5):
    """Dark bars are hyphae and blue squares yeast."""
    rng, pixels, marks = (
        np.random.default_rng(number),
        picture(300, 260),
        [Mark("reviewed", None, shapely.box(0, 0, 300, 260))],
    )
    for index, (x, y) in enumerate(np.mgrid[20:260:70, 20:220:70].reshape(2, -1).T + rng.integers(0, 20, (12, 2))):
        name, colour, width, height = (("hypha", DARK, 40, 9), ("yeast", BLUE, 15, 15))[index % 2]
        pixels[y : y + height, x : x + width] = colour
        marks.append(Mark("outline", name, shapely.box(x, y, x + width, y + height)))
    image = SlideImage(save_pyramid(folder / f"{number}.tif", pixels), 300, 260, mpp)
    tally = Counter((mark.kind, mark.name) for mark in marks)
    return Example(number, str(number), str(number), image, tally=tally, load_marks=lambda: marks)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder, names = tmp_path_factory.mktemp("slides"), ["hypha", "yeast"]
    return Dataset(names, names, [example(folder, 1), example(folder, 2)], [example(folder, 3)])


def recipe_for(data, preset="quick", **changes):
    return replace(Recipe.of(UNet().plan(data, Request(preset)).settings), max_seconds=None, **changes)


def test_unknown_pixels_change_neither_loss_nor_gradient():
    torch.manual_seed(0)
    logits, truth = torch.randn(2, 3, 16, 16), torch.randint(UNKNOWN, 3, (2, 16, 16))
    unknown = (truth == UNKNOWN)[:, None].expand_as(logits)
    wider = functional.pad(logits, (0, 9), value=5), functional.pad(truth, (0, 9), value=UNKNOWN)
    outcomes = []
    for predicted, labels in (
        (logits, truth),
        (torch.where(unknown, 50 * torch.randn_like(logits), logits), truth),
        wider,
    ):
        predicted = predicted.clone().requires_grad_()
        loss = masked_loss(predicted, labels, 0.1)
        loss.backward()
        outcomes.append((loss.detach(), predicted.grad[..., :16]))
    for outcome in outcomes[1:]:
        torch.testing.assert_close(outcome, outcomes[0])
    assert not outcomes[0][1][unknown].any()
    assert outcomes[0][1][~unknown].all()


def test_the_papers_loss_is_nine_tenths_entropy_and_one_tenth_dice():
    truth = torch.tensor([[[1, 1, 0, 0]]])
    dice = (2 * 1 + 1) / (2 + 2 + 1)
    loss = masked_loss(torch.zeros(1, 2, 1, 4), truth, RECIPES["paper"].dice_weight)
    assert loss.item() == pytest.approx(0.9 * np.log(2) + 0.1 * (1 - dice))


def test_a_batch_of_only_unknown_pixels_costs_nothing():
    assert masked_loss(torch.randn(1, 2, 4, 4), torch.full((1, 4, 4), UNKNOWN), 0.5).item() == 0


def test_the_papers_sampling_raises_tinea_to_its_share_and_thins_the_three_largest_classes():
    patches = {(100, 900, 0, 0, 0): 2, (0, 1000, 0, 0, 0): 500, (0, 0, 1000, 0, 0): 300, (0, 0, 0, 1000, 0): 200}
    counts = np.repeat([*patches, (0, 0, 0, 0, 1000)], [*patches.values(), 50], axis=0)
    seen = paper_weights(counts, np.arange(5) == 0) @ counts
    assert seen[0] / seen.sum() == pytest.approx(0.025)
    assert seen[2] == pytest.approx(seen[4]) == pytest.approx(seen[3])


def test_the_papers_sampling_never_lowers_tinea():
    counts = np.array([(300, 700), (0, 1000)])
    assert paper_weights(counts, np.array([True, False])) == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize("preset", RECIPES)
def test_labels_move_with_the_picture(preset, monkeypatch):
    monkeypatch.setattr("training.methods.unet.augmentation.OVERSTAIN_CHANCE", 0)  # its bright rims fool the threshold
    pixels, rng = picture(340, 340, [(100, 120, 200, 170)]), np.random.default_rng(0)
    for centre in rng.uniform(90, 180, (10, 2)):
        crop, labels = augment(pixels, (pixels[..., 1] < 90).astype(np.int16), centre, RECIPES[preset], rng)
        green = crop[..., 1].astype(float)
        assert ((green < (green.min() + green.max()) / 2) != labels).mean() < 0.01


def test_overstaining_darkens_a_faint_fibre_where_it_lies():
    pixels = picture(80, 80)
    pixels[:, 40:44, 1] -= 15
    green = _overstain(pixels, np.random.default_rng(1))[40, :, 1].astype(int)
    assert sorted(np.argsort(green)[:4]) == [40, 41, 42, 43]
    assert green[10] - green[41] > 30


@pytest.mark.long
def test_the_paper_preset_is_the_published_one_and_takes_a_step(data, tmp_path):
    recipe = recipe_for(data, "paper", steps=1, batch=1)
    assert (recipe.encoder, recipe.mpp, recipe.patch_px, recipe.crop_px) == ("resnet50.a1_in1k", 0.2743, 340, 224)
    assert recipe.scale(data.train[0].image) == pytest.approx(0.2743 / 0.5)
    fit(replace(data, validation=[]), recipe, tmp_path, quietly)
    assert UNetPredictor(recipe, tmp_path).predict(data.train[0].image, Window(0, 0, 50, 40, 0.5486)).map.shape == (
        2,
        40,
        50,
    )


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_mixed_precision_trains_and_predicts_as_full_precision_does(data, tmp_path, monkeypatch, dtype):
    """On a processor without these types they are emulated, which is slow but runs the same code."""
    recipe, window = recipe_for(data, steps=2, batch=2, crop_px=32, halo_px=16), Window(0, 0, 32, 32)

    def predict_with(precision):
        for module in ("networks", "dense.network", "dense.predictor"):
            hardware = Hardware(torch.device("cpu"), precision)
            monkeypatch.setattr(f"training.methods.{module}.best_hardware", lambda hardware=hardware: hardware)
        if precision == dtype:
            fit(replace(data, validation=[]), recipe, tmp_path, quietly)
        return UNetPredictor(recipe, tmp_path).predict(data.train[0].image, window).map

    assert 0 < np.abs(predict_with(dtype) - predict_with(torch.float32)).max() < 0.05
    monkeypatch.setattr("training.methods.dense.predictor.CHECK_TOLERANCE", 1e-7)
    monkeypatch.setattr("training.methods.dense.predictor.best_hardware", lambda: Hardware(torch.device("cpu"), dtype))
    failing_its_check = UNetPredictor(recipe, tmp_path).predict(data.train[0].image, window).map
    assert np.array_equal(failing_its_check, predict_with(torch.float32))


@pytest.mark.parametrize("preset", ["standard", "paper"])
def test_streamlining_changes_no_result(data, tmp_path, preset):
    recipe = recipe_for(data, preset)
    images = torch.randn(2, 3, 64, 64, device=best_hardware().device)
    network = build_network(recipe)
    network(3 * images + 1)  # moves the running statistics
    save_file({name: tensor.contiguous() for name, tensor in network.state_dict().items()}, tmp_path / WEIGHTS_FILE)
    folded = UNetPredictor(recipe, tmp_path).network
    assert not any(isinstance(each, torch.nn.BatchNorm2d) for each in folded.modules())
    torch.testing.assert_close(folded(images), network.eval()(images), atol=1e-3, rtol=1e-3)


def continued(data, **changes):
    earlier = UNet().plan(data, Request("standard"))
    plan = UNet().plan(data, Request("quick", earlier=earlier))
    assert (plan.continues, plan.mpp) == (True, earlier.mpp)
    return replace(Recipe.of(plan.settings), max_seconds=None, **changes)


def test_only_a_quick_round_continues_and_only_its_own_network(data):
    standard, paper = (UNet().plan(data, Request(preset)) for preset in ("standard", "paper"))
    asked = [Request("standard", earlier=standard), Request("quick", earlier=paper), Request("quick")]
    assert not any(UNet().plan(data, request).continues for request in asked)


def test_only_the_decoder_learns_a_few_corrections_to_a_well_trained_network(data):
    def encoder_learns(earlier, dataset=data):
        return UNet().plan(dataset, Request("quick", earlier=earlier)).settings["encoder_rate"] > 0

    plans = [UNet().plan(data, Request("standard"))]
    for _ in range(10):
        plans.append(UNet().plan(data, Request("quick", earlier=plans[-1])))
    assert [encoder_learns(plan) for plan in plans] == [*[False] * 9, True, False]
    assert encoder_learns(plans[0], replace(data, train=[*data.train, *data.train]))
    assert encoder_learns(UNet().plan(data, Request("quick")))
    assert encoder_learns(UNet().plan(data, Request("standard", minutes=0.5)))


def test_a_continued_round_favours_the_corrections_and_rehearses_the_rest(data):
    corrected = replace(data.train[0], load_changes=lambda: [shapely.box(0, 0, 4, 4), shapely.box(2, 2, 6, 6)])
    changed, recipe = replace(data, train=[corrected, data.train[1]]), continued(data)

    def places(dataset):
        patches = Patches(dataset.train, dataset, recipe, quietly)
        sampler = Sampler(patches, dataset, recipe, np.random.default_rng(0))
        drawn = [sampler._draw_position() for _ in range(600)]
        own = [centre for patch, centre in drawn if patch in patches.by_example[dataset.train[0]]]
        return sum(centre.max() < 26 for centre in own) / 600, 1 - len(own) / 600

    (before, _), (after, elsewhere) = places(data), places(changed)
    assert after - before > 0.15
    assert elsewhere > 0.3


def test_missing_weights_are_an_error_and_never_random(data, tmp_path, monkeypatch):
    monkeypatch.setenv("COVERSLIP_WEIGHTS", str(tmp_path))
    with pytest.raises(CoverslipError, match=r"resnet18\.a1_in1k\.safetensors are not in the folder"):
        fit(data, recipe_for(data), tmp_path, quietly)


class Interrupted(Exception):
    pass


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    """Interrupted after half, then resumed. Returns the predictor, each run's progress, and the folder."""
    folder, recipe, runs = tmp_path_factory.mktemp("model"), recipe_for(data, steps=80, batch=8, crop_px=48), [[], []]

    def until_interrupted(fraction, message="", curves=None):
        runs[0].append(fraction)
        if fraction > 0.55:
            raise Interrupted

    with pytest.raises(Interrupted):
        fit(data, recipe, folder, until_interrupted)
    fit(
        data,
        recipe,
        folder,
        lambda fraction, message="", curves=None: "Training" in message and runs[1].append(fraction),
    )
    return UNetPredictor(recipe, folder), runs, folder


@pytest.mark.slow
def test_training_resumes_from_its_last_check(trained):
    assert 0.3 < trained[1][1][0] < trained[1][0][-1]


@pytest.mark.slow
def test_it_learns_two_targets_apart(trained, data):
    figures = {each.key: each.value.estimate for each in UNet().evaluate(trained[0], data, None, quietly).metrics}
    assert min(figures["dice_hypha"], figures["dice_yeast"]) > 0.8


@pytest.mark.slow
def test_a_continued_round_keeps_what_was_learnt_and_owes_nothing_to_the_validation_cases(trained, data, tmp_path):
    recipe, weights = continued(data, steps=4), []
    upside_down = [Mark("outline", "yeast", shapely.box(0, 0, 300, 260))]
    for validation in (data.validation, [replace(data.validation[0], load_marks=lambda: upside_down, state="other")]):
        fit(replace(data, validation=validation, earlier=trained[2]), recipe, tmp_path, quietly)
        weights.append((tmp_path / WEIGHTS_FILE).read_bytes())
    assert weights[0] == weights[1] != (trained[2] / WEIGHTS_FILE).read_bytes()
    assert UNet().evaluate(UNetPredictor(recipe, tmp_path), data, None, quietly).metrics[0].value.estimate > 0.75


@pytest.mark.slow
def test_regions_meet_without_a_seam(trained, data):
    predictor, image = trained[0], data.validation[0].image
    window = Window.covering(image.width, image.height, predictor.scale(image))
    halves = [window.part(0, 0, 101, window.height), window.part(101, 0, window.width - 101, window.height)]
    stitched = np.concatenate([predictor.predict(image, half).map for half in halves], axis=2)
    assert np.abs(stitched - predictor.predict(image, window).map).max() < 0.03


def test_training_stops_early_and_keeps_the_best_state(data, tmp_path, monkeypatch):
    scores, states, reports = iter([0.2, 0.9, *[0.5] * 8]), [], []

    def scripted(trainer, *_):
        states.append(trainer.network.state_dict()["segmentation_head.0.bias"].clone())
        return next(scores)

    monkeypatch.setattr("training.methods.unet.trainer.Trainer.dice", scripted)
    recipe = recipe_for(data, steps=10, checks=10, batch=2)
    fit(data, recipe, tmp_path, lambda fraction, *_: reports.append(fraction))
    assert reports[-1] < 0.9
    assert torch.equal(UNetPredictor(recipe, tmp_path).network.state_dict()["segmentation_head.0.bias"], states[1])


def test_reloading_downloads_nothing(data, monkeypatch):
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("it went online"))
    images = torch.zeros(2, 3, 32, 32, device=best_hardware().device)
    assert build_network(recipe_for(data))(images).shape == (2, 3, 32, 32)
