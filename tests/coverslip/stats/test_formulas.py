"""Shortcuts against the slow way of getting the same number."""

import numpy as np
import pytest

from coverslip.stats import roc
from coverslip.stats.accuracy import JudgedReads
from coverslip.stats.coefficients import krippendorff_alpha
from coverslip.stats.comparison import measure_verdict, paired_differences
from coverslip.stats.model_performance import ModelOutput
from coverslip.stats.panel import Panel
from coverslip.stats.power import power
from coverslip.stats.readers import Reads
from coverslip.stats.screening import positives_needed, saved_time, vouched_sensitivity
from tests.support.simulated_studies import Population


@pytest.fixture
def random():
    return np.random.default_rng(5)


@pytest.mark.parametrize(("found", "false", "saved"), [(0.89, 0, 0.911), (0.94, 0, 0.906), (0.90, 0.02, 0.892)])
def test_saved_time_has_the_published_values(found, false, saved):
    assert saved_time(found, 1 - false) == pytest.approx(saved)


@pytest.mark.parametrize(("sensitivity", "positives"), [(0.98, 149), (0.99, 299), (0.995, 598)])
def test_a_sensitivity_needs_its_positives(sensitivity, positives):
    assert positives_needed(sensitivity) == positives
    assert vouched_sensitivity(positives - 1, positives - 1) < sensitivity <= vouched_sensitivity(positives, positives)


@pytest.mark.parametrize("level", ["nominal", "ordinal", "interval"])
def test_the_standard_error_of_alpha_is_the_jackknifes(random, level):
    grades = (random.exponential(1, (200, 1)) + random.normal(0, 0.5, (200, 5))).round().clip(0, 3)
    counts = ((grades[..., None] == np.arange(4)) & (random.random((200, 5, 1)) < 0.8)).sum(axis=1)
    without = [krippendorff_alpha(np.delete(counts, case, 0), level=level).estimate for case in range(200)]
    assert krippendorff_alpha(counts, level=level).se == pytest.approx(np.sqrt(199 * np.var(without)), rel=0.03)


def test_the_area_without_a_patient_is_that_of_the_other_cases(random):
    scores, positive, patient = random.integers(0, 6, 60), random.random(60) < 0.4, random.integers(0, 12, 60)
    area, shifts = roc.shifts(scores, positive, patient, "jackknife")
    expected = [roc.auc(scores[patient != each], positive[patient != each]).estimate for each in np.unique(patient)]
    assert area + shifts == pytest.approx(expected)


def test_covariances_with_missing_reads_are_those_of_leaving_out_each_patient(random):
    right, read, patient = random.random((4, 30)) < 0.7, random.random((4, 30)) < 0.7, np.arange(30) // 3
    reader, case = np.nonzero(read)
    mean = Reads(reader, case, patient[case]).mean(right[read])
    without = [(right & read)[:, patient != each].sum(1) / read[:, patient != each].sum(1) for each in range(10)]
    covariance = 9 * np.cov(np.transpose(without), bias=True)
    assert mean.error == pytest.approx(covariance.diagonal().mean())
    assert mean.covariance == pytest.approx(covariance[np.triu_indices(4, 1)].mean())


def test_the_predicted_power_is_how_often_the_verdict_passes(random):
    population, passed = Population(prevalence=1), 0  # one class, so that each reader has one skill
    for _ in range(300):
        study = population.draw(random, population.skills(random, 5), 200)
        panel = Panel(study)
        reads, truth = panel.reads(panel.votes), panel.truth[panel.votes.case]
        model = ModelOutput(panel, study.models[0]).answer[panel.votes.case]
        gaps = paired_differences(
            JudgedReads(panel, reads, model, truth), JudgedReads(panel, reads, panel.votes.answer, truth)
        )
        passed += measure_verdict(gaps["accuracy"], 0.05)[0] == "non-inferior"
    assert power(cases=200, readers=5, endpoint="accuracy") == pytest.approx(passed / 300, abs=0.08)


def test_power_grows_with_the_design_and_is_the_level_at_the_margin():
    design = {"cases": 300, "readers": 5}
    for more in ({"cases": 600}, {"readers": 11}, {"margin": 0.1}, {"advantage": 0.02}, {"endpoint": "sensitivity"}):
        assert power(**design | more) > power(**design)
    assert power(cases=5000, readers=11, endpoint="accuracy", advantage=-0.05) == pytest.approx(0.025, abs=0.005)
    assert power(cases=300, readers=1) == power(cases=300, readers=5, positives=0) == 0
