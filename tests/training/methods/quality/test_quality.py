"""Flaws of synthetic sections, against a reference learnt from eight others."""

import itertools
import json
from dataclasses import asdict, replace

import cv2
import numpy as np
import pytest

from coverslip_site.demo.nail import make_section
from tests.support.helpers import quietly, save_pyramid
from training.methods.calls.rule import NOT_INSPECTED, CallRule
from training.methods.data import Example, SlideImage
from training.methods.inference.summary import Summary
from training.methods.interface import Predictor
from training.methods.quality import flaws
from training.methods.quality.reference import Reference, learn_reference

MPP, PATCH = 0.25, np.s_[230:270, 300:360]
_numbers = itertools.count()


def tissue(seed, width=640, height=480):
    """With grain at several scales, as real tissue has."""
    random = np.random.default_rng(seed)
    grains = [cv2.GaussianBlur(random.normal(size=(height, width)), (0, 0), sigma) for sigma in (0.8, 2, 6)]
    density = 1 + 0.12 * sum(grain / grain.std() for grain in grains)
    stain = np.array([0.12, 0.55, 0.2]) * random.uniform(0.9, 1.1)
    return (240 * np.exp(-density[..., None].clip(0) * stain)).astype(np.uint8)


def image_of(folder, pixels, mpp=MPP):
    path = save_pyramid(folder / f"{next(_numbers)}.tif", np.ascontiguousarray(pixels))
    return SlideImage(path, pixels.shape[1], pixels.shape[0], mpp)


def rule_from(folder, pictures):
    examples = [Example(at, "", str(at), image_of(folder, pixels), "negative") for at, pixels in enumerate(pictures)]
    reference = learn_reference(examples, [], Predictor(), quietly, scaled=True)
    return CallRule(0.5, validated=True, reference=Reference(**json.loads(json.dumps(asdict(reference)))))


@pytest.fixture(scope="module")
def rule(tmp_path_factory):
    return rule_from(tmp_path_factory.mktemp("taught"), map(tissue, range(8)))


def call(rule, folder, pixels, mpp=MPP):
    summary = Summary(0.0)
    rule.inspect(summary, image_of(folder, pixels, mpp), Predictor(), quietly)
    return rule.call(summary)


def patched(pixels, other, patch=PATCH):
    pixels = pixels.copy()
    pixels[patch] = np.broadcast_to(other, pixels.shape)[patch]
    return pixels


def blurred(pixels):
    return cv2.GaussianBlur(pixels, (0, 0), 5)


def noisy(pixels):
    """Real blur leaves the camera's noise."""
    return (pixels + np.random.default_rng(0).normal(0, 5, (*pixels.shape[:2], 1))).clip(0, 255).astype(np.uint8)


def inked(pixels):
    return (pixels * [0.3, 0.9, 0.4]).astype(np.uint8)


SPOILT = {
    "ink": (lambda pixels: patched(pixels, inked(pixels)), flaws.FOREIGN_PATCH),
    "local blur": (lambda pixels: patched(pixels, blurred(pixels)), flaws.BLURRED_PATCH),
    "local defocus": (lambda pixels: patched(pixels, noisy(blurred(pixels))), flaws.BLURRED_PATCH),
    "opaque ink in the stain's colour": (lambda pixels: patched(pixels, pixels.mean(axis=(0, 1))), flaws.BLURRED_PATCH),
    "blur": (blurred, "out of focus"),
    "grey": (lambda pixels: pixels[..., [1, 1, 1]], flaws.GREY),
    "swapped": (lambda pixels: pixels[..., [1, 0, 2]], flaws.OTHER_COLOURS),
    "enlarged": (lambda pixels: cv2.resize(pixels, None, fx=2, fy=2), "out of focus"),
    "shrunk": (lambda pixels: cv2.resize(pixels, None, fx=0.2, fy=0.2), flaws.SCRAP),
    "overexposed": (lambda pixels: cv2.convertScaleAbs(pixels, alpha=1.4), flaws.OVEREXPOSED),
    "burnt out": (lambda pixels: cv2.convertScaleAbs(pixels, alpha=4), flaws.OVEREXPOSED),
    "underexposed": (lambda pixels: pixels // 3, flaws.OTHER_COLOURS),
    "scrap": (lambda pixels: pixels[:100, :100], flaws.SCRAP),
    "sliver": (lambda pixels: pixels[:3, :9], flaws.SCRAP),
}


@pytest.mark.parametrize("seed", range(20, 26))
def test_a_clean_slide_is_negative(rule, tmp_path, seed):
    assert call(rule, tmp_path, tissue(seed)) == ("negative", "")


@pytest.mark.parametrize("kind", SPOILT)
def test_a_spoilt_slide_is_undetermined_with_the_reason(rule, tmp_path, kind):
    spoil, flaw = SPOILT[kind]
    said, reason = call(rule, tmp_path, spoil(tissue(20)))
    assert (said, flaw in reason) == ("undetermined", True), reason


@pytest.mark.parametrize("factor", [0.5, 2, 4])
def test_a_pixel_size_that_is_far_off_is_named(rule, tmp_path, factor):
    assert call(rule, tmp_path, tissue(20), MPP * factor) == ("undetermined", flaws.OTHER_PIXEL_SIZE)


def test_without_a_pixel_size_a_picture_of_half_the_size_is_not_trusted(rule, tmp_path):
    unscaled = replace(rule, reference=replace(rule.reference, pixel_sizes=[], least_area=640 * 480))
    assert call(unscaled, tmp_path, tissue(20, 320, 240), mpp=None) == ("undetermined", flaws.SCRAP)


def test_a_dark_ground_that_is_washed_out_is_overexposed_though_nothing_is_clipped(tmp_path):
    rule = rule_from(tmp_path, [tissue(seed) // 5 for seed in range(2)])
    assert flaws.OVEREXPOSED in call(rule, tmp_path, tissue(20) // 5 + 150)[1]


def test_a_small_section_is_no_scrap(tmp_path):
    rule = rule_from(tmp_path, [tissue(seed, 1200, 900) for seed in range(2)])
    assert call(rule, tmp_path, tissue(20, 400, 300)) == ("negative", "")


@pytest.mark.parametrize("kind", ["ink", "local blur", "blur", "grey", "overexposed"])
def test_one_spoilt_training_slide_does_not_make_its_flaw_usual(tmp_path, kind):
    spoil, flaw = SPOILT[kind]
    rule = rule_from(tmp_path, [*map(tissue, range(5)), spoil(tissue(30))])
    assert flaw in call(rule, tmp_path, spoil(tissue(20)))[1]


def test_a_field_that_is_blurred_to_nothing_is_not_taken_for_an_empty_one(tmp_path):
    def field(seed, sigma=1):
        random = np.random.default_rng(seed)
        pixels = np.full((480, 640), 200.0)
        pixels[random.integers(480, size=6), random.integers(640, size=6)] = -100  # specks of dust
        grey = cv2.GaussianBlur(pixels, (0, 0), sigma) + random.normal(0, 1, pixels.shape)
        return np.dstack([grey.round().astype(np.uint8)] * 3)

    rule = rule_from(tmp_path, map(field, range(4)))
    assert call(rule, tmp_path, field(20)) == ("negative", "")
    assert call(rule, tmp_path, field(20, sigma=8)) == ("undetermined", flaws.NOTHING_SHARP)


@pytest.mark.long
def test_a_negative_call_on_a_large_slide_takes_a_look_at_every_part_of_it(tmp_path):
    def section(seed):
        return make_section(seed, hyphae=0, width=4608, height=3072).pixels

    rule, clean = rule_from(tmp_path, [section(0), section(1)]), section(2)
    assert rule.call(Summary(0.0)) == ("undetermined", NOT_INSPECTED)
    assert call(rule, tmp_path, clean) == ("negative", "")
    rows, columns = np.nonzero(clean[..., 1] < 200)
    for column in np.percentile(columns, [5, 50, 95], method="nearest"):
        row = int(np.median(rows[columns == column]))
        spoilt = patched(clean, inked(clean), np.s_[row - 20 : row + 20, column - 20 : column + 20])
        assert call(rule, tmp_path, spoilt) == ("undetermined", flaws.FOREIGN_PATCH)
