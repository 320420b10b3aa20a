from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from training.methods.calls.rule import combine_slide_calls
from training.methods.confusion import Answer, accuracy_metrics
from training.methods.data import Dataset, Example, SlideImage
from training.methods.ensemble.auc import area_counts, area_estimate
from training.methods.ensemble.evaluation import evaluate_scores
from training.methods.ensemble.scores import HeldOutScores
from training.methods.saved_time import Scored, saved_time_report
from training.methods.shortcuts import shortcut_warnings


def test_the_area_is_scikit_learns_and_its_interval_that_of_resampled_cases():
    random = np.random.default_rng(0)
    truth, case = random.integers(3, size=240), np.arange(240) // 3
    scores = (random.normal(size=(240, 3)) + np.eye(3)[truth]).round(1)
    value = area_estimate(area_counts(scores, np.eye(3, dtype=bool)[truth], list(map(str, case))))

    def area(rows):
        return roc_auc_score(np.eye(3)[truth[rows]], scores[rows])

    resampled = [area((3 * random.integers(80, size=(80, 1)) + np.arange(3)).ravel()) for _ in range(200)]
    assert (value.estimate, value.n) == (pytest.approx(area(np.arange(240))), 80)
    assert [value.low, value.high] == pytest.approx(np.percentile(resampled, [2.5, 97.5]), abs=0.015)


def test_perfect_separation_of_a_few_cases_proves_little():
    truth = np.arange(12)[:, None] < 3
    value = area_estimate(area_counts(truth.astype(float), truth, list("abcdefghijkl")))
    assert (value.estimate, value.low < 0.5) == (1, True)


def test_an_accuracy_without_errors_claims_only_what_its_cases_can_show():
    answers = [Answer(f"case {at}", name, name) for at, name in enumerate(["ring"] * 10 + ["schizont"] * 2)]
    balanced, plain = (each.value for each in accuracy_metrics(answers * 3, "objects"))
    of_2, of_10, of_12 = (binomtest(n, n).proportion_ci(method="wilson").low for n in (2, 10, 12))
    assert (plain.low, plain.high) == pytest.approx((of_12, 1))
    assert (balanced.low, balanced.high) == pytest.approx(((of_2 + of_10) / 2, 1))


def test_the_best_threshold_flatters_and_the_one_fixed_beforehand_does_not():
    scores = np.r_[0.3, np.full(9, 0.9), np.full(8, 0.1), 0.5, 0.5]
    scored = Scored(scores, np.arange(20) < 10, [f"case {each}" for each in range(20)])
    report = saved_time_report(scored, sensitivity=0.99, incidence=0.2)
    aimed, fixed, found, best, bound, vouched = report.tables[0].rows[1]
    assert (aimed, fixed[:5], found[:7], best[:5], bound) == ("99%", "66.0%", "9 of 10", "64.0%", "80.2%")
    assert "299" in vouched
    assert report.charts[0].series[0].points[-1] == [1, pytest.approx(0.64)]
    apart = saved_time_report(scored, sensitivity=0.99, incidence=0.2, earlier=np.array([0.05]))
    assert apart.metrics[0].value.estimate == 0


@pytest.mark.parametrize("earlier", [np.array([0.4]), None])
def test_the_threshold_fixed_beforehand_has_the_margin_of_a_calibrated_one(earlier):
    scored = Scored(np.array([0.4, 0.3998, 0.399]), np.array([True, True, False]), ["a", "b", "c"])
    assert scored.fixed_calls(0.99, earlier).tolist() == [True, True, False]


@pytest.mark.parametrize(("cases", "has_interval"), [(9, False), (10, True)])
def test_saved_time_on_a_handful_of_cases_has_counts_and_no_interval(cases, has_interval):
    scored = Scored(np.linspace(1, 0, 20), np.arange(20) < 8, [f"case {each % cases}" for each in range(20)])
    report = saved_time_report(scored, sensitivity=0.95, incidence=0.1, earlier=np.array([0.5]))
    assert report.metrics[0].sentence.endswith("found 8 of 8 positive images and cleared 10 of 12 negative ones")
    assert (report.metrics[0].value.low is not None) == has_interval
    assert {" to " in cell for cell in report.tables[0].rows[0][1:4]} == {has_interval}


@pytest.mark.parametrize("answers", [("positive", "negative"), ("yeast", "mould")])
def test_held_out_images_of_one_label_give_no_area_and_no_error(answers):
    sheet = HeldOutScores(["one"], answers, ["a", "b"], [answers[1]] * 2, np.array([[[0.2, 0.8]], [[0.6, 0.4]]]))
    figures = {each.key: each.value.estimate for each in evaluate_scores([sheet, sheet], Dataset([], [], [])).metrics}
    assert (figures["auc"], figures["balanced_accuracy"]) == (None, 0.5)


@pytest.mark.parametrize(
    ("slides", "expected"),
    [
        ([("negative", {}), ("undetermined", {}), ("positive", {})], "positive"),
        ([("negative", {}), ("undetermined", {})], "undetermined"),
        ([("negative", {}), ("negative", {})], "negative"),
        ([("mould", {"mould": 0.55, "yeast": 0.45}), ("yeast", {"mould": 0.1, "yeast": 0.9})], "yeast"),
    ],
)
def test_a_case_gets_one_call(slides, expected):
    assert combine_slide_calls(slides) == expected


def examples(*groups, case=None):
    rows = [(size, label, about) for count, size, label, about in groups for _ in range(count)]
    return [
        Example(at, "", case(label) if case else str(at), SlideImage(Path(), *size), label, **about)
        for at, (size, label, about) in enumerate(rows)
    ]


def test_the_papers_own_image_sizes_give_the_label_away():
    table = {(4140, 3096): (374, 546), (2040, 1536): (77, 3), (1360, 1024): (231, 13)}
    groups = [
        (n, size, label, {})
        for size, ns in table.items()
        for n, label in zip(ns, ("positive", "negative"), strict=True)
    ]
    [warning] = shortcut_warnings(examples(*groups))
    assert "231 of 244 images of 1360 × 1024 px are positive, against 451 of 1,000 others" in warning


@pytest.mark.parametrize(("field", "word"), [("lab", "laboratory"), ("scanner", "scanner")])
def test_a_source_is_suspect_only_if_many_cases_tie_it_to_the_label(field, word):
    tied = [(10, (9, 9), "positive", {field: "A"}), (10, (9, 9), "negative", {field: "B"})]
    mixed = [(10, (9, 9), "negative", {field: "A"}), (8, (9, 9), "positive", {field: "B"})]
    assert [word in each for each in shortcut_warnings(examples(*tied))] == [True]
    assert shortcut_warnings(examples(*tied, *mixed)) == shortcut_warnings(examples(*tied, case=str)) == []
