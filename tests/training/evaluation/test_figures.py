"""The statistics of an evaluation, against independent calculations."""

from types import SimpleNamespace

import numpy as np
import pytest
import scipy
from sklearn.metrics import balanced_accuracy_score, brier_score_loss, roc_auc_score, roc_curve

from coverslip.imaging.coordinates import Window
from training.evaluation import grouping
from training.evaluation.call_figures import call_evaluation
from training.evaluation.comparison import compare
from training.evaluation.records import SlideCall
from training.methods.object_scores import HIT_SHARE, ConnectedAreas
from training.methods.results import Evaluation, Metric
from training.rounds.snapshot_records import SnapshotSlide

ANSWERS = ["positive", "negative"]


def calls_of(pairs, slides_a_case=1):
    """From pairs of a truth and a call."""
    calls = []
    for case, (truth, call) in enumerate(pairs):
        calls += [SlideCall(case * 100 + slide, case, truth, truth, call) for slide in range(slides_a_case)]
    return calls


def scored_calls(truth, scores):
    calls = []
    for number, (positive, score) in enumerate(zip(truth, scores.tolist(), strict=True)):
        label = ANSWERS[not positive]
        class_scores = {"positive": score, "negative": 1 - score}
        calls.append(SlideCall(number, number, label, label, ANSWERS[score < 0.5], score, class_scores))
    return calls


def noisy_scores(seed, noise, count=200):
    truth = np.arange(count) % 3 == 0
    return truth, scipy.special.expit(2 * truth - 1 + np.random.default_rng(seed).normal(0, noise, count)).round(2)


def table(true_positives, false_negatives, false_positives, true_negatives):
    pairs = [("positive", "positive")] * true_positives + [("positive", "negative")] * false_negatives
    return pairs + [("negative", "positive")] * false_positives + [("negative", "negative")] * true_negatives


def test_the_nail_papers_counts_give_its_figures_with_wilsons_intervals():
    figures = call_evaluation(calls_of(table(45, 3, 6, 20)), ANSWERS).estimates
    expected = {
        "sensitivity": (45, 48),
        "specificity": (20, 26),
        "ppv": (45, 51),
        "npv": (20, 23),
        "accuracy": (65, 74),
    }
    for key, (hits, n) in expected.items():
        value = figures[f"case_{key}"]
        low, high = scipy.stats.binomtest(hits, n).proportion_ci(method="wilson")
        assert (value.estimate, value.n, value.low, value.high) == pytest.approx((hits / n, n, low, high))


def test_undetermined_calls_count_against_it_and_are_shown():
    pairs = table(8, 0, 0, 5) + [("positive", "undetermined")] * 2 + [("negative", "undetermined")] * 5
    evaluation = call_evaluation(calls_of(pairs), ANSWERS)
    keys = ("sensitivity", "specificity", "sensitivity_decided", "specificity_decided", "undetermined", "accuracy")
    assert [evaluation.estimates[f"slide_{key}"].estimate for key in keys] == [0.8, 0.5, 1, 1, 7 / 20, 13 / 20]
    assert evaluation.metrics[0].sentence == "It called 8 of 10 positive slides positive, and left 2 undetermined"
    assert evaluation.tables[0].rows[0][:4] == ["positive", "8", "0", "2"]


def test_copies_of_a_slide_do_not_narrow_an_interval():
    one, ten = (call_evaluation(calls_of(table(15, 5, 0, 5), count), ANSWERS).estimates for count in (1, 10))
    assert ten["slide_sensitivity"].n == 20
    assert ten["slide_sensitivity"].low <= one["slide_sensitivity"].low
    assert ten["slide_specificity"].low is None
    assert ten["case_sensitivity"] == one["case_sensitivity"]


def test_auc_curve_and_calibration_agree_with_scikit_learn():
    truth, scores = noisy_scores(0, 1.5)
    evaluation = call_evaluation(scored_calls(truth, scores), ANSWERS)
    assert evaluation.estimates["slide_auc"].estimate == pytest.approx(roc_auc_score(truth, scores))
    assert evaluation.estimates["slide_brier"].estimate == pytest.approx(brier_score_loss(truth, scores))
    curve = np.column_stack(roc_curve(truth, scores, drop_intermediate=False)[:2])
    assert np.allclose(evaluation.charts[0].series[0].points, curve, atol=1e-4)
    bins = np.array(evaluation.charts[-1].series[0].points)
    sizes = [int(row[1]) for row in evaluation.tables[-1].rows]
    assert (len(bins), sum(sizes)) == (10, 200)
    assert np.average(bins, axis=0, weights=sizes) == pytest.approx((scores.mean(), truth.mean()))


def test_labels_without_a_negative_one_get_no_sensitivity():
    pairs = [("a", "a")] * 6 + [("b", "a")] * 2 + [("b", "b")] * 2 + [("c", "undetermined"), ("c", "c")]
    figures = call_evaluation(calls_of(pairs), "abc").estimates
    assert "slide_sensitivity" not in figures
    with pytest.warns(UserWarning, match="not in y_true"):
        expected = balanced_accuracy_score(*zip(*pairs, strict=True))
    assert figures["slide_balanced_accuracy"].estimate == pytest.approx(expected)


def stored(number, calls, counts):
    slides = [SnapshotSlide(call.slide_id, call.case_id, "", "", "", call.truth, 1, "", 1, [], []) for call in calls]
    part = SimpleNamespace(
        scores_slides=False, gate_metric="dice", gate_value=lambda rows: np.divide(*rows.sum(axis=0))
    )
    by_case = {slide.case: row for slide, row in zip(slides, counts.tolist(), strict=True)}
    return SimpleNamespace(
        done=True,
        project_id=1,
        split="test",
        version_id=number,
        version=SimpleNamespace(number=number, found_ids=[1], card=SimpleNamespace(parts=[part])),
        snapshot=SimpleNamespace(slides=slides, asked=SimpleNamespace(answers=ANSWERS)),
        evaluation=Evaluation([Metric("dice", "Dice", None, counts=by_case)]),
        calls=calls,
    )


def test_paired_intervals_agree_with_scipys_paired_bootstrap():
    truth, ours = noisy_scores(0, 1.0)
    _, theirs = noisy_scores(0, 1.6)
    random = np.random.default_rng(1)
    their_hits = random.uniform(20, 90, 200)
    our_hits = their_hits + random.normal(2, 3, 200)  # far less than cases differ, so that only pairing shows it
    evaluations = [
        stored(number, scored_calls(truth, scores), np.column_stack([hits, np.full(200, 100)]))
        for number, (scores, hits) in enumerate([(ours, our_hits), (theirs, their_hits)])
    ]
    figures = {figure.key: figure for figure in compare(*evaluations).figures}

    def auc(scores, positive):
        return scipy.stats.mannwhitneyu(scores[positive], scores[~positive])[0] / positive.sum() / (~positive).sum()

    differences = {
        "dice": (lambda rows: (our_hits[rows] - their_hits[rows]).mean() / 100, 0.001),
        "slide_auc": (lambda rows: auc(ours[rows], truth[rows]) - auc(theirs[rows], truth[rows]), 0.01),
        "slide_accuracy": (
            lambda rows: np.mean([1, -1] @ ((np.stack([ours, theirs]) >= 0.5) == truth)[:, rows]),
            0.015,
        ),
    }
    for key, (difference, tolerance) in differences.items():
        rows = np.arange(200)
        interval = scipy.stats.bootstrap((rows,), difference, n_resamples=500, method="percentile", rng=0)
        gap = figures[key].difference
        assert gap.estimate == pytest.approx(difference(rows))
        assert (gap.low, gap.high) == pytest.approx(tuple(interval.confidence_interval), abs=tolerance)
        assert figures[key].finding == "higher"


def test_versions_that_never_differ_get_no_interval_of_zero_width():
    calls = scored_calls(*noisy_scores(0, 1.0, count=30))
    counts = np.column_stack([np.arange(30), np.full(30, 100)])
    figures = {
        figure.key: figure.difference for figure in compare(stored(1, calls, counts), stored(2, calls, counts)).figures
    }
    assert (figures["dice"].low, figures["slide_auc"].low) == (None, None)
    assert figures["slide_accuracy"].low < 0 < figures["slide_accuracy"].high


def test_objects_are_counted_across_windows_as_in_the_whole_picture():
    random = np.random.default_rng(0)
    mask, other = scipy.ndimage.gaussian_filter(random.normal(size=(2, 150, 230)), (0, 2, 2)) > 0.1
    grid = Window(0, 0, 230, 150)
    areas = ConnectedAreas()
    for column, row in grid.cells(64):
        inside = np.s_[row * 64 : (row + 1) * 64, column * 64 : (column + 1) * 64]
        areas.add(grid.cell(column, row, 64), mask[inside].copy(), (mask & other)[inside])
    labels, count = scipy.ndimage.label(mask, np.ones((3, 3)))
    shares = scipy.ndimage.mean(other, labels, range(1, count + 1))
    assert areas.hits() == ((shares >= HIT_SHARE).sum(), count)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([*map(str, range(20, 60))], {"under 30": 10, "30 to under 40": 10, "40 to under 50": 10, "50 and over": 10}),
        (
            [*map(str, range(1, 13)), ">89", "unknown", ""],
            {"under 7": 6, "7 and over": 7, "unknown": 1, "Not given": 1},
        ),
        (["10", "2", "2", "1,5"], {"1,5": 1, "2": 2, "10": 1}),
        (["Toe", "toe", "finger"], {"finger": 1, "Toe": 2}),
        ([f"note {number}" for number in range(30)], {}),
    ],
)
def test_columns_become_subgroups_and_many_numbers_become_bands(cells, expected):
    numbers = {number: number for number in range(len(cells))}
    breakdown = grouping._breakdown("column:x", "X", dict(enumerate(cells)), numbers)
    assert [(subgroup.name, subgroup.cases) for subgroup in breakdown.subgroups] == list(expected.items())
    assert expected or "too many" in breakdown.note
