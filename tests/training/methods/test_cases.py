"""What identifies a case differs between installations, so no result may depend on it."""

from pathlib import Path

import numpy as np

from training.methods.data import Dataset, Example, SlideImage
from training.methods.ensemble.auc import area_counts, area_estimate
from training.methods.ensemble.frozen import assign_folds
from training.methods.ensemble.method import METHOD
from training.methods.folds import Design, make_folds

RISING = [f"case {number:02}" for number in range(24)]
FALLING = RISING[::-1]


def examples_of(cases):
    image = SlideImage(Path("unread"), 300, 300)
    labels = ["positive", "negative"] * (len(cases) // 2)
    return [Example(number, "", case, image, labels[number]) for number, case in enumerate(cases)]


def test_the_folds_of_a_cross_validation_do_not_depend_on_what_cases_are_called():
    def held_out_ids(cases):
        data = Dataset(["fungus"], ["fungus"], examples_of(cases))
        folds = make_folds(METHOD.parts[0], data, Design(), seed=0)
        return [[example.id for example in fold.data.validation] for fold in folds]

    assert held_out_ids(RISING) == held_out_ids(FALLING)


def test_the_folds_of_a_head_do_not_depend_on_what_cases_are_called():
    def fold_numbers(cases):
        folds = assign_folds(examples_of(cases), seed=0)
        return [folds[case] for case in cases]

    assert fold_numbers(RISING) == fold_numbers(FALLING)


def test_the_interval_of_an_auc_does_not_depend_on_what_cases_are_called():
    truth = np.arange(24)[:, None] % 2 == 0
    scores = np.random.default_rng(0).normal(size=truth.shape) + truth
    assert area_estimate(area_counts(scores, truth, RISING)) == area_estimate(area_counts(scores, truth, FALLING))
