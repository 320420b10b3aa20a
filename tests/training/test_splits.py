from collections import Counter

from training.splits import Hand, deal


def hands(number, start=0, label="positive", lab="", split="", targets=()):
    return [Hand(start + index, split, label, lab, frozenset(targets)) for index in range(number)]


def test_the_first_five_go_to_train_and_the_sixth_to_validation():
    assert Counter(deal(hands(5)).values()) == {"train": 5}
    assert deal(hands(5, split="train") + hands(1, start=5)) == {5: "validation"}


def test_every_label_and_laboratory_gives_a_fifth_to_validation():
    groups = [(label, lab) for label in ("positive", "negative") for lab in "ABC"]
    cases = [hand for index, (label, lab) in enumerate(groups) for hand in hands(20, 20 * index, label, lab)]
    dealt = deal(cases)
    held_out = Counter((hand.label, hand.lab) for hand in cases if dealt[hand.case_id] == "validation")
    assert all(3 <= held_out[group] <= 5 for group in groups)


def test_cases_arriving_one_by_one_from_many_laboratories_are_dealt_too():
    cases = []
    for number in range(50):
        new = Hand(number, "", "positive", f"lab {number}")
        cases.append(Hand(number, deal([*cases, new])[number], new.label, new.lab))
    assert 7 <= sum(hand.split == "validation" for hand in cases) <= 11


def test_the_only_outlines_of_a_target_are_never_held_out():
    assert deal(hands(9, split="train") + hands(1, start=9, targets=["tinea"])) == {9: "train"}
