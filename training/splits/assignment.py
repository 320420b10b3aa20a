"""Dealing newly labelled cases to train and validation."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

FIRST_TO_TRAIN = 5
CASES_TO_MEASURE = FIRST_TO_TRAIN + 1
VALIDATION_SHARE = 0.2
MARKED_TO_TRAIN = 2


@dataclass(frozen=True)
class CaseSummary:
    """A case as dealing sees it. `targets` are the kinds of marks of targets on its slides."""

    case_id: int
    split: str
    label: str
    lab: str
    targets: frozenset[str] = frozenset()
    outlined: bool = False

    @property
    def groups(self) -> list[tuple[object, ...]]:
        kind = (self.label, bool(self.targets))
        return [(), ("kind", kind), ("lab", self.lab), ("both", kind, self.lab)]


def assign_splits(hands: Sequence[CaseSummary]) -> dict[int, str]:
    """A split for each case that has none. Validation gets a fifth, of every label and laboratory alike."""
    dealt, taught = {}, set[str]()
    cases, held_out = Counter[tuple[object, ...]](), Counter[tuple[object, ...]]()
    for hand in (in_order := _in_order(hands)):
        split = hand.split
        if not split:
            owed = [VALIDATION_SHARE * (cases[group] + 1) - held_out[group] for group in hand.groups]
            enough_to_train = cases[()] - held_out[()] >= FIRST_TO_TRAIN and hand.targets <= taught
            is_owed = owed[0] > 0 and sum(owed) / len(owed) >= 0.5
            dealt[hand.case_id] = split = "validation" if enough_to_train and is_owed else "train"
        if split in ("train", "validation"):
            cases.update(hand.groups)
            held_out.update(hand.groups if split == "validation" else ())
            taught |= hand.targets if split == "train" else set()
    for can_be_scored in (lambda hand: hand.outlined, lambda hand: bool(hand.targets)):
        dealt |= _one_to_score(in_order, dealt, can_be_scored)
    for label in sorted({hand.label for hand in hands} - {""}):
        dealt |= _one_of_label(in_order, dealt, label)
    return dealt


def _one_of_label(hands: Sequence[CaseSummary], dealt: dict[int, str], label: str) -> dict[int, str]:
    """Changes to a deal that holds out no case of a label, without which calls of that label cannot be checked."""
    split_of = {hand.case_id: dealt.get(hand.case_id, hand.split) for hand in hands}
    train = [hand for hand in hands if split_of[hand.case_id] == "train"]
    labelled = [hand for hand in hands if hand.label == label]
    is_held_out = any(split_of[hand.case_id] != "train" for hand in labelled)
    if is_held_out or len(train) <= FIRST_TO_TRAIN or len(labelled) <= MARKED_TO_TRAIN:
        return {}
    teachers = Counter(target for hand in train for target in hand.targets)
    undealt = [hand for hand in labelled if not hand.split]
    spare = [hand for hand in undealt if all(teachers[target] > MARKED_TO_TRAIN for target in hand.targets)]
    if not spare:
        return {}
    least_missed = min(reversed(spare), key=lambda hand: len(hand.targets))
    return {least_missed.case_id: "validation"}


def _one_to_score(
    hands: Sequence[CaseSummary], dealt: dict[int, str], can_be_scored: Callable[[CaseSummary], bool]
) -> dict[int, str]:
    """Changes to a deal that has left validation with labels alone, on which nothing that finds objects is scored."""
    train, validation = (
        [hand for hand in hands if dealt.get(hand.case_id, hand.split) == split] for split in ("train", "validation")
    )
    marked = list(filter(can_be_scored, train))
    if not validation or any(map(can_be_scored, validation)) or len(marked) <= MARKED_TO_TRAIN:
        return {}
    teachers = Counter(target for hand in train for target in hand.targets)
    spare = [hand for hand in marked if not hand.split and all(teachers[target] > 1 for target in hand.targets)]
    in_return = [hand for hand in validation if not hand.split and not hand.targets]
    if spare and len(train) > FIRST_TO_TRAIN:
        return {spare[-1].case_id: "validation"}
    return {spare[-1].case_id: "validation", in_return[-1].case_id: "train"} if spare and in_return else {}


def _in_order(hands: Sequence[CaseSummary]) -> list[CaseSummary]:
    """Dealt cases first, then new ones taking turns by label and laboratory, so that the first five are mixed too."""
    turn, seen = {}, Counter[tuple[object, ...]]()
    for hand in sorted(hands, key=lambda hand: hand.case_id):
        turn[hand.case_id] = seen[hand.groups[-1]]
        seen[hand.groups[-1]] += not hand.split
    return sorted(hands, key=lambda hand: (not hand.split, turn[hand.case_id], not hand.targets, hand.case_id))
