"""Every reference value in the public reader studies, which other software computed."""

import csv
import json
from functools import cache

import numpy as np
import pytest

from coverslip.stats import roc
from coverslip.stats.analysis import analyse
from coverslip.stats.answer_scale import Layout
from coverslip.stats.consensus import median, plurality
from coverslip.stats.dawid_skene import dawid_skene
from coverslip.stats.intervals import clopper_pearson
from coverslip.stats.loading import load_study
from coverslip.stats.readers import wald
from coverslip.stats.study import Question, Study, Vote
from tests.support.helpers import SHARED

pytestmark = pytest.mark.shared
FOLDER = SHARED / "reader-studies"
CHECKS = json.loads((FOLDER / "expected.json").read_text())["checks"] if FOLDER.is_dir() else [None]


def rows(name):
    with (FOLDER / name).open(newline="") as file:
        return list(csv.DictReader(file))


@cache
def results(votes, truth=None, scale="nominal"):
    study, _ = load_study(FOLDER / votes, truth=truth and FOLDER / truth, layout=Layout(scale=scale))
    return analyse(study)


@cache
def document(*arguments, **options):
    return results(*arguments, **options).as_json()


def with_se(figure):
    return {"estimate": figure["estimate"], "se": figure["se"]}


def scores_of(name, truth):
    """For each reader or model, the scores in the order of the truth's cases."""
    found = {}
    for row in rows(name):
        found.setdefault(row.get("reader") or row["model"], {})[row["case"]] = float(row.get("answer") or row["score"])
    return {who: np.array([own[row["case"]] for row in rows(truth)]) for who, own in found.items()}


def positives(truth):
    return np.array([row["truth"] == "1" for row in rows(truth)])


def counts(votes, scale):
    found = document(votes)["counts"]
    names = {"answers": "votes", "missing_cells": "missing_votes", "cases_with_2_or_more": "cases_with_two_votes"}
    return {name: found[names.get(name, name)] for name in ("cases", "readers", *names)}


def krippendorff_alpha(votes, level):
    found = document(votes, scale="nominal" if level == "nominal" else "ordinal")
    return found["krippendorff_alpha_interval" if level == "interval" else "krippendorff_alpha"]["estimate"]


def cohen_kappa(votes, readers, categories):
    graded = isinstance(categories[0], int)
    found = document(votes, scale="ordinal" if graded else "nominal")
    pair = next(each for each in found["cohen_kappa"] if {each["a"], each["b"]} == set(readers))
    figures = {"n": pair["n"], "agreement": pair["agreement"]["estimate"]}
    figures |= {"plain": pair["estimate"], "plain_se": pair["se"]}
    if graded:
        figures |= {"linear": pair["linear"]["estimate"], "quadratic": pair["quadratic"]["estimate"]}
        figures["quadratic_se"] = pair["quadratic"]["se"]
    return figures


def consensus(votes):
    file = votes.replace("answers", "expected-consensus")
    found, expected = results(votes), {row["case"]: row for row in rows(file)}
    panel = found.panel
    table, names = panel.counts(panel.votes).toarray()[:, :-1], np.array(panel.answers)
    assert set(panel.cases) == set(expected)
    for case, own, top, middle in zip(panel.cases, table, plurality(table), median(table), strict=True):
        row = expected[case]
        assert sorted(names[top]) == sorted(row["plurality"].split("|"))
        assert found.consensus.answers[case] == (None if row["tied"] == "TRUE" else row["plurality"])
        assert row["strict_majority"] == (found.consensus.answers[case] if 2 * own.max() > own.sum() else "")
        if row.get("median"):
            assert (names[middle].astype(float).mean(), names[middle][0]) == (float(row["median"]), row["median_low"])
            by_median = results(votes, scale="ordinal").consensus.answers[case]
            assert by_median == (row["median"] if row["median"] == row["median_low"] else None)
    strict = int((2 * table.max(axis=1) > table.sum(axis=1)).sum())
    return {"per_case_file": file, "cases_tied": len(found.consensus.ties), "cases_with_strict_majority": strict}


def fit_dawid_skene(votes, categories, **_):
    columns = [[row[name] for row in rows(votes)] for name in ("case", "reader", "answer")]
    (cases, case), (readers, reader), (_, answer) = (np.unique(each, return_inverse=True) for each in columns)
    fit = dawid_skene(case, reader, answer, cases=len(cases), readers=len(readers), answers=len(categories))
    file = votes.replace("answers", "expected-dawid-skene")
    expected = {row["case"]: row for row in rows(file)}
    probabilities = [[float(expected[case][f"p{each}"]) for each in categories] for case in cases]
    assert fit.probabilities == pytest.approx(np.array(probabilities), abs=1e-3)
    if "repeats" not in votes:
        study = Study(
            question=Question([str(each) for each in categories]),
            votes=list(map(Vote, *columns)),
            consensus="dawid-skene",
        )
        assert analyse(study).consensus.answers == {case: row["label"] for case, row in expected.items()}
    confusion = dict(zip(readers, fit.confusion, strict=True))
    return {
        "priors": fit.priors,
        "log_likelihood": fit.log_likelihood,
        "confusion_true_by_answer": confusion,
        "per_case_file": file,
    }


def rate(measure):
    def compute(votes, truth, reader):
        figure = next(each for each in document(votes, truth)["readers"] if each["name"] == reader)
        figure = figure["against"]["truth"][measure]
        return {
            "x": figure["hits"],
            "n": figure["n"],
            "estimate": figure["estimate"],
            "wilson95": [figure["low"], figure["high"]],
            "clopper_pearson95": clopper_pearson(figure["hits"], figure["n"]),
        }

    return compute


@cache
def two_arms(first, second, truth, scale="nominal"):
    """The first file stands in for the assisted arm, since differences are assisted minus unassisted."""
    study, _ = load_study(FOLDER / second, truth=FOLDER / truth, layout=Layout(scale=scale))
    assisted = [Vote(**row) for row in rows(first)]
    return analyse(Study(question=study.question, votes=study.votes, truth=study.truth, assisted=assisted))


def mcnemar_exact(first, second, truth, reader, cases):
    measure = {"all": "accuracy", "positive": "sensitivity", "negative": "specificity"}[cases]
    test = two_arms(first, second, truth).assistance.readers[reader].differences[measure].mcnemar
    return {"only_first_correct": test.only_first, "only_second_correct": test.only_second, "p": test.p}


def auc_delong(scores, truth, model=None, reader=None):
    if reader:
        area = results(scores, truth, "ordinal").ratings.readers[reader]
    else:
        area = roc.auc(scores_of(scores, truth)[model], positives(truth))
    return {"auc": area.estimate, "variance": area.se**2, "ci95": [area.low, area.high]}


def delong_paired(*files, models=None, reader=None):
    *tables, truth = files
    sides = [scores_of(tables[0], truth)[each] for each in models or ()]
    test = roc.delong(*(sides or [scores_of(each, truth)[reader] for each in tables]), positives(truth))
    return {"difference": test.estimate, "z": test.statistic, "p": test.p, "ci95": [test.low, test.high]}


def means(first, second, truth, covariance):
    a, b = (list(scores_of(each, truth).values()) for each in (first, second))
    return [
        roc.areas(own, positives(truth), minus=minus, covariance=covariance)
        for own, minus in ((a, None), (b, None), (a, b))
    ]


def obuchowski_rockette(first, second, truth, covariance, design):
    *arms, gap = means(first, second, truth, covariance)
    test, tests = gap.test(), [arm.test() for arm in arms]
    if covariance == "jackknife" and "mrmc" in first:
        reported = two_arms(first, second, truth, "ordinal").ratings.assisted.obuchowski_rockette
        assert (reported.estimate, reported.p) == pytest.approx((test.estimate, test.p))
    error, same_arm = np.mean([arm.error for arm in arms]), np.mean([arm.covariance for arm in arms])
    return {
        "mean_auc": [each.estimate for each in tests],
        "mean_auc_se": [each.se for each in tests],
        "mean_auc_df": [each.df for each in tests],
        "mean_auc_ci95": [[each.low, each.high] for each in tests],
        "difference": test.estimate,
        "se": test.se,
        "ci95": [test.low, test.high],
        "F": test.statistic**2,
        "ddf": test.df,
        "p": test.p,
        "var_error": error,
        "cov1": error - gap.error / 2,
        "cov2": same_arm,
        "cov3": same_arm - gap.covariance / 2,
    }


def fixed_readers(first, second, truth, covariance):
    """No report takes readers as fixed, but the published figures check our error and covariance."""
    gap = means(first, second, truth, covariance)[2]
    readers = len(gap.figures)
    test = wald(gap.estimate, (gap.error + (readers - 1) * max(gap.covariance, 0)) / readers)
    return {"chi2": test.statistic**2, "p": test.p, "se": test.se, "ci95": [test.low, test.high]}


COMPUTE = {
    "auc_delong": auc_delong,
    "balanced_accuracy_per_reader": lambda votes, truth: [
        each["against"]["truth"]["balanced_accuracy"]["estimate"] for each in document(votes, truth)["readers"]
    ],
    "cohen_kappa": cohen_kappa,
    "consensus": consensus,
    "counts": counts,
    "dawid_skene": fit_dawid_skene,
    "delong_paired": delong_paired,
    "fleiss_kappa": lambda votes: document(votes)["fleiss_kappa"]["estimate"],
    "fleiss_kappa_gwet_generalised": lambda votes: with_se(document(votes)["fleiss_kappa"]),
    "fleiss_kappa_per_category": lambda votes: {
        name: each["fleiss_kappa"]["estimate"] for name, each in document(votes)["by_answer"].items()
    },
    "fleiss_kappa_z_null": lambda votes: document(votes)["fleiss_z"],
    "gwet_ac1": lambda votes: with_se(document(votes)["gwet_ac1"]),
    "gwet_ac2": lambda votes, weights: with_se(document(votes, scale="ordinal")["gwet_ac2"]),
    "krippendorff_alpha": krippendorff_alpha,
    "mcnemar_exact": mcnemar_exact,
    "obuchowski_rockette": obuchowski_rockette,
    "obuchowski_rockette_fixed_readers": fixed_readers,
    "percent_agreement_pairwise": lambda votes: document(votes)["percent_agreement"]["estimate"],
    "percent_agreement_unanimous": lambda votes: document(votes)["unanimous"]["estimate"],
    "sensitivity": rate("sensitivity"),
    "specificity": rate("specificity"),
}


def assert_close(found, expected, tolerance, what="value"):
    if isinstance(expected, dict):
        for name, each in expected.items():
            assert_close(found[name], each, tolerance, name)
    elif isinstance(expected, str):
        assert found == expected, what
    else:
        assert np.array(found) == pytest.approx(np.array(expected), abs=tolerance, rel=0), what


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check and f"{check['statistic']}-{check['files'][0]}")
def test_a_reference_value_is_reproduced(check):
    found = COMPUTE[check["statistic"]](*check["files"], **check.get("params", {}))
    assert_close(found, check["value"], check["abs_tolerance"])
