from dataclasses import replace

import pytest

from tests.support.training.summaries import EARNING, found, scored
from training.methods.calls.rule import HAS_FINDINGS, MISSES_POSITIVES, NO_NEGATIVE_CASES, SUSPICIOUS
from training.methods.calls.thresholds import HeldOutSlide, calibrate

NEGATIVE = ("negative", "")


def cases(positive, *summaries, **options):
    return [HeldOutSlide(f"{positive}-{id(summary)}", positive, summary, **options) for summary in summaries]


def many(count, findings):
    return [found(findings) for _ in range(count)]


def image(score):
    return scored(positive=score, negative=1 - score)


def rule_from(slides, start=0.0025, highest=1.0):
    return calibrate(replace(EARNING, threshold=start), slides, sensitivity=0.95, highest=highest)


def test_the_threshold_does_not_climb_to_the_lightest_positive():
    rule = rule_from(cases(True, *many(80, 8)), start=1e-12)
    assert [rule.call(found(count))[0] for count in (0, 1, 7)] == ["negative", "positive", "positive"]


def test_it_rises_just_above_the_negative_cases_but_not_past_a_positive_one():
    negatives = cases(False, *many(3, 4))
    assert [rule_from(negatives + cases(True, found(9))).call(found(count))[0] for count in (4, 5)] == [
        "undetermined",
        "positive",
    ]
    assert rule_from(negatives + cases(True, found(9), found(3))).call(found(3))[0] == "positive"


def test_it_falls_to_the_lightest_slide_of_a_positive_case():
    slides = [HeldOutSlide("one", True, found(count)) for count in (0, 1, 30)]
    assert rule_from(slides, start=0.5).threshold == 0.999 * found(1).score


def test_the_image_that_sets_the_threshold_is_positive_with_the_rounding_of_another_device():
    slides = cases(True, image(0.08525727)) + cases(False, image(0.2), image(0.3))
    assert rule_from(slides, start=0.5, highest=0.5).call(image(0.08525722))[0] == "positive"


@pytest.mark.parametrize(
    ("positives", "expected"),
    [
        (cases(True, *many(59, 8)), NEGATIVE),
        (cases(True, *many(58, 8)), ("undetermined", HAS_FINDINGS)),
        (cases(True, *many(59, 8), vouches=False), ("undetermined", HAS_FINDINGS)),
        ([HeldOutSlide("one", True, summary) for summary in many(100, 8)], ("undetermined", HAS_FINDINGS)),
        (cases(True, *many(58, 8), found(0)), ("undetermined", HAS_FINDINGS)),
    ],
    ids=["enough", "one too few", "swayed", "slides of one case", "one missed"],
)
def test_a_finding_is_passed_over_only_once_59_cases_vouch(positives, expected):
    rule = rule_from(positives + cases(False, *many(3, 2)))
    assert rule.call(found(2)) == expected
    assert ("59 positive cases" in rule.explanation) == (expected != NEGATIVE)


def test_more_evidence_than_the_negative_cases_show_is_never_negative():
    rule = rule_from(cases(True, *many(59, 8)) + cases(False, *many(3, 2)), start=0.5)
    assert rule.call(found(2)) == NEGATIVE
    assert rule.call(found(3)) == rule.call(found(1, confidence=0.99)) == ("undetermined", SUSPICIOUS)


def test_without_negative_cases_no_finding_is_passed_over():
    rule = rule_from(cases(True, *many(59, 8)), start=0.5)
    assert [rule.call(found(1, confidence=0.51))[0], rule.call(found(0))[0]] == ["undetermined", "negative"]


def test_one_wrong_negative_label_excuses_no_infection():
    rule = rule_from(cases(True, *many(59, 8)) + cases(False, found(0), found(7)))
    assert rule.call(found(2))[0] == "positive"


def test_a_faint_spot_counts_if_the_negative_cases_have_none():
    rule = rule_from(cases(False, found(0, 0.05), found(0, 0.1)))
    assert [rule.call(found(0, peak)) for peak in (0.15, 0.3)] == [NEGATIVE, ("undetermined", SUSPICIOUS)]


def test_an_image_that_scores_above_the_negative_cases_is_never_negative():
    positives = cases(True, image(0.9), image(0.8))
    rule = rule_from(positives + cases(False, image(0.04), image(0.05), image(0.06)), start=0.5, highest=0.5)
    assert [rule.call(image(score))[0] for score in (0.03, 0.07, 0.45, 0.6)] == [
        "negative",
        "undetermined",
        "undetermined",
        "positive",
    ]
    assert rule_from(positives, start=0.5, highest=0.5).call(image(0.01)) == ("undetermined", NO_NEGATIVE_CASES)


@pytest.mark.parametrize(("missed", "caught", "trusted"), [(1, 0, False), (3, 7, False), (1, 9, True)])
def test_a_version_that_misses_known_positives_calls_nothing_negative(missed, caught, trusted):
    rule = rule_from(cases(True, *many(missed, 0), *many(caught, 3)))
    assert rule.call(found(0)) == (NEGATIVE if trusted else ("undetermined", MISSES_POSITIVES))
