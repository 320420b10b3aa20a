"""Synthetic slides: dark bars are tinea, an orange block is serum, a blue one bacteria, and the rest is nail."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import shapely
import torch
from safetensors.torch import load_file

from coverslip.imaging.coordinates import Window
from tests.support.helpers import DARK, picture, quietly, save_pyramid
from training.methods.blood_film.segmenter.method import ParasiteSegmenter
from training.methods.data import NEGATIVE, Dataset, Example, Mark, SlideImage
from training.methods.dense.patches import Patches
from training.methods.interface import Output, Predictor, Request
from training.methods.networks import WEIGHTS_FILE
from training.methods.truth import UNKNOWN
from training.methods.unet.further import FurtherLabels
from training.methods.unet.method import UNet
from training.methods.unet.network import to_maps
from training.methods.unet.recipes import RECIPES, Recipe
from training.rounds.proposal import dataset_for_part

CLASSES = ["tinea", "nail", "serum", "bacteria"]
WHOLE = (0, 0, 300, 260)
SERUM = (20, 150, 120, 240)
BACTERIA = (170, 150, 270, 240)
NAIL = (0, 100, 300, 135)
BARS = [(x, y, x + 40, y + 8) for x in (20, 120, 220) for y in (20, 60)]
TINEA = [Mark("outline", "tinea", shapely.box(*bar)) for bar in BARS]
VIEW = Mark("reviewed", None, shapely.box(*WHOLE))


def outline(name, box, **more):
    return Mark("outline", name, shapely.box(*box), **more)


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    pixels = picture(300, 260)
    blocks = [(SERUM, (240, 160, 40)), (BACTERIA, (40, 70, 200)), *((bar, DARK) for bar in BARS)]
    for (x0, y0, x1, y1), colour in blocks:
        pixels[y0:y1, x0:x1] = colour
    return SlideImage(save_pyramid(tmp_path_factory.mktemp("slides") / "nail.tif", pixels), 300, 260, 0.5)


def example(image, *marks, label=""):
    tally = Counter((mark.kind, mark.name) for mark in marks)
    return Example(1, "slide", "case", image, label, tally=tally, load_marks=lambda: marks)


def dataset(*train, further=CLASSES[1:]):
    return Dataset(CLASSES, ["tinea"], train, further=further)


def train(data, folder, steps, request=None):
    plan = UNet().plan(data, request or Request("quick"))
    plan = replace(plan, settings=plan.settings | {"steps": steps, "batch": 6, "crop_px": 48, "max_seconds": None})
    folder.mkdir(exist_ok=True)
    UNet().fit(data, plan, folder, quietly)
    return plan


def maps(plan, folder, image):
    predictor = UNet().load(plan, folder)
    planes = predictor.predict(image, image.grid(predictor.scale(image))).map
    return dict(zip(["tinea", *plan.regions], planes, strict=True))


def share(plane, box):
    x0, y0, x1, y1 = (np.array(box) * plane.shape[1] / 300).astype(int)
    return (plane[y0 + 2 : y1 - 2, x0 + 2 : x1 - 2] > 0.5).mean()


def test_only_outlined_classes_are_mapped_and_the_paper_maps_none(image):
    data = dataset(
        example(image, VIEW, *TINEA, outline("serum", SERUM), Mark("box", "bacteria", shapely.box(*BACTERIA)))
    )
    regions = {preset: UNet().plan(data, Request(preset)).regions for preset in RECIPES}
    assert regions == {"quick": ["serum"], "standard": ["serum"], "paper": []}


def test_the_plan_names_a_class_that_is_drawn_but_cannot_be_learnt(image):
    data = replace(dataset(example(image, VIEW, *TINEA)), validation=[example(image, outline("serum", SERUM))])
    (caveat,) = UNet().plan(data, Request()).caveats
    assert caveat.startswith("It does not map serum:")


def test_in_the_place_of_the_pixel_forest_it_is_given_no_further_classes(image):
    data = dataset(example(image, VIEW, *TINEA, outline("serum", SERUM)))
    assert UNet().plan(dataset_for_part(ParasiteSegmenter(UNet()), data), Request()).regions == []


def test_only_undisputed_outlines_say_which_further_class_a_pixel_has(image):
    marks = [
        outline("serum", (0, 0, 40, 40), author=1),
        outline("tinea", (0, 0, 10, 10), author=1),
        outline("bacteria", (30, 0, 70, 40), author=2),
        outline("nail", (100, 0, 140, 40)),
        Mark("box", "serum", shapely.box(150, 0, 190, 40)),
    ]
    data = dataset(example(image, VIEW, *marks, label=NEGATIVE), further=["serum", "bacteria"])
    numbers = FurtherLabels(Patches(data.train, data, RECIPES["quick"], quietly), data).of_patch(0)
    tinea, serum, disputed, bacteria, not_learnt, boxed, only_viewed = numbers[5, [5, 20, 35, 50, 120, 170, 220]]
    assert (serum, bacteria, not_learnt) == (1, 2, 0)
    assert {tinea, disputed, boxed, only_viewed} == {UNKNOWN}


def test_a_pixel_has_one_class_at_most_and_a_target_comes_first():
    recipe = replace(RECIPES["quick"], targets=1, further=3)
    logits = 3 * torch.randn(1, 2 + 4, 40, 40, generator=torch.Generator().manual_seed(0))
    called = to_maps(recipe, logits)[0] > 0.5
    is_target = logits[0, 1] > logits[0, 0]
    assert torch.equal(called[0], is_target)
    for number in (1, 2, 3):
        assert torch.equal(called[number], ~is_target & (logits[0, 2:].argmax(0) == number))


def test_further_classes_change_no_weight_that_finds_the_targets(image, tmp_path):
    taught = example(image, VIEW, *TINEA, outline("serum", SERUM))
    train(dataset(taught, further=[]), tmp_path / "plain", steps=4)
    train(dataset(taught), tmp_path / "further", steps=4)
    plain = load_file(tmp_path / "plain" / WEIGHTS_FILE)
    further = load_file(tmp_path / "further" / WEIGHTS_FILE)
    assert further.keys() > plain.keys()
    assert all(torch.equal(plain[name], further[name]) for name in plain)


@pytest.fixture(scope="module")
def sparse(image):
    """One stroke of each of two classes, beside a view that was annotated for tinea alone."""
    strokes = example(image, outline("serum", (30, 160, 90, 200)), outline("nail", (100, 100, 200, 130)))
    return dataset(example(image, VIEW, *TINEA), strokes)


@pytest.fixture(scope="module")
def trained(sparse, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    return train(sparse, folder, steps=100), folder


@pytest.mark.slow
def test_a_stroke_teaches_a_class_that_fully_annotated_views_leave_out(trained, image):
    planes = maps(*trained, image)
    assert share(planes["nail"], NAIL) > 0.9
    assert share(planes["serum"], SERUM) > 0.8
    assert share(planes["serum"], NAIL) == 0


@pytest.mark.slow
def test_a_single_outline_does_not_paint_the_slide(image, tmp_path):
    data = dataset(
        example(image, *TINEA, outline("serum", SERUM)), example(image, Mark("reviewed", None, shapely.box(*NAIL)))
    )
    serum = maps(train(data, tmp_path, steps=100), tmp_path, image)["serum"]
    assert share(serum, SERUM) > 0.8
    assert share(serum, NAIL) < 0.02


@pytest.mark.slow
def test_a_continued_round_follows_classes_that_were_renamed_added_and_dropped(trained, image, tmp_path):
    earlier, earlier_folder = trained
    taught = example(image, VIEW, *TINEA, outline("bacteria", BACTERIA), outline("plasma", SERUM))
    data = Dataset(["tinea", "bacteria", "plasma"], ["tinea"], [taught], earlier=earlier_folder)
    request = Request("quick", earlier=earlier, earlier_names={"tinea": "tinea", "serum": "plasma"})
    plan = train(replace(data, further=["bacteria", "plasma"]), tmp_path, steps=1, request=request)
    planes = maps(plan, tmp_path, image)
    assert (plan.continues, list(planes)) == (True, ["tinea", "bacteria", "plasma"])
    assert share(planes["plasma"], SERUM) > 0.8
    assert share(planes["bacteria"], SERUM) < 0.1

    plan = train(data, tmp_path / "none", steps=1, request=request)
    assert list(maps(plan, tmp_path / "none", image)) == ["tinea"]


def test_a_version_of_the_first_release_is_continued_with_further_classes(sparse, image, tmp_path):
    plain = train(replace(sparse, further=[]), tmp_path / "old", steps=1)
    settings = {name: value for name, value in plain.settings.items() if name not in ("further", "earlier_outputs")}
    request = Request("quick", earlier=replace(plain, settings=settings))
    plan = train(replace(sparse, earlier=tmp_path / "old"), tmp_path, steps=1, request=request)
    assert (plan.continues, Recipe.of(plan.settings).earlier_outputs) == (True, (0, 0))
    assert list(maps(plan, tmp_path, image)) == ["tinea", "nail", "serum"]


class Painter(Predictor):
    def __init__(self, *boxes_of_maps):
        self.boxes_of_maps = boxes_of_maps

    def predict(self, slide, region: Window):
        planes = np.zeros((len(self.boxes_of_maps), region.height, region.width), np.float32)
        for plane, boxes in zip(planes, self.boxes_of_maps, strict=True):
            for x0, y0, x1, y1 in boxes:
                plane[y0:y1, x0:x1] = 1
        return Output(map=planes)


def test_a_further_class_is_scored_only_where_people_attended_to_it_and_never_counts_for_the_targets(image):
    for_tinea = example(image, VIEW, *TINEA)
    left_view = Mark("reviewed", None, shapely.box(0, 140, 150, 260))
    for_serum = example(image, left_view, outline("serum", (20, 150, 70, 240)))
    data = replace(dataset(), validation=[for_tinea, for_serum], mapped=["tinea", "bacteria", "serum"])
    figures = UNet().evaluate(Painter(BARS, [], [SERUM, BACTERIA]), data, None, quietly).estimates
    assert figures["dice"].estimate == 1
    assert figures["dice_serum"].estimate == pytest.approx(2 * 50 / (50 + 100))
    assert figures["dice_bacteria"].estimate is None
    assert "dice_nail" not in figures
