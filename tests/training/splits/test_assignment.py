from collections import Counter
from dataclasses import replace

import pytest

from training.splits.assignment import CaseSummary, assign_splits


def hands(number, start=0, label="positive", lab="", split="", targets=()):
    return [CaseSummary(start + index, split, label, lab, frozenset(targets)) for index in range(number)]


def test_the_first_five_go_to_train_and_the_sixth_to_validation():
    assert Counter(assign_splits(hands(5)).values()) == {"train": 5}
    assert assign_splits(hands(5, split="train") + hands(1, start=5)) == {5: "validation"}


def test_every_label_and_laboratory_gives_a_fifth_to_validation():
    groups = [(label, lab) for label in ("positive", "negative") for lab in "ABC"]
    cases = [hand for index, (label, lab) in enumerate(groups) for hand in hands(20, 20 * index, label, lab)]
    dealt = assign_splits(cases)
    held_out = Counter((hand.label, hand.lab) for hand in cases if dealt[hand.case_id] == "validation")
    assert all(3 <= held_out[group] <= 5 for group in groups)


def test_cases_arriving_one_by_one_from_many_laboratories_are_dealt_too():
    cases = []
    for number in range(50):
        new = CaseSummary(number, "", "positive", f"lab {number}")
        cases.append(CaseSummary(number, assign_splits([*cases, new])[number], new.label, new.lab))
    assert 7 <= sum(hand.split == "validation" for hand in cases) <= 11


def test_the_only_outlines_of_a_target_are_never_held_out():
    assert assign_splits(hands(9, split="train") + hands(1, start=9, targets=["tinea"])) == {9: "train"}


def outlined(number, start, split=""):
    return [replace(hand, outlined=True) for hand in hands(number, start, split=split, targets=["outline of tinea"])]


@pytest.mark.parametrize(("drawn_on", "only_labelled"), [(3, 3), (3, 40), (4, 4), (5, 1), (6, 100)])
def test_validation_gets_outlines_to_score_however_many_cases_have_only_a_label(drawn_on, only_labelled):
    cases = hands(only_labelled) + outlined(drawn_on, 500)
    dealt = assign_splits(cases)
    assert sum(dealt[hand.case_id] == "validation" for hand in cases if hand.outlined) == 1
    assert Counter(dealt.values())["train"] >= 5


def test_outlines_are_held_out_once_training_can_spare_them():
    labelled = hands(8, split="train") + hands(3, start=8, split="validation")
    assert assign_splits(labelled + outlined(1, 20, "train") + outlined(1, 21)) == {21: "train"}
    assert assign_splits(labelled + outlined(2, 20, "train") + outlined(1, 22)) == {22: "validation"}


@pytest.mark.parametrize("rare", ["positive", "negative"])
@pytest.mark.parametrize("common", [4, 5, 7, 12, 40])
def test_validation_gets_a_case_of_each_label_that_has_three(rare, common):
    other = "negative" if rare == "positive" else "positive"
    cases = hands(common, label=other) + hands(3, 100, label=rare)
    dealt = assign_splits(cases)
    assert {hand.label for hand in cases if dealt[hand.case_id] == "validation"} == {rare, other}
    assert Counter(dealt.values())["train"] >= 5


@pytest.mark.parametrize("only_labelled", [1, 4, 9, 23, 70])
@pytest.mark.parametrize("negative", [0, 3, 12])
def test_cases_that_were_left_without_a_split_do_not_drift_into_validation(only_labelled, negative):
    cases = hands(only_labelled) + hands(negative, 200, label="negative") + outlined(7, 500)
    dealt = assign_splits(cases)
    unused = {hand.case_id for hand in hands(only_labelled) if dealt[hand.case_id] == "train"}
    later = [hand if hand.case_id in unused else replace(hand, split=dealt[hand.case_id]) for hand in cases]
    assert set(assign_splits(later).values()) <= {"train"}
