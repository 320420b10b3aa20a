"""Dealing newly labelled cases to train and validation."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

FIRST_TO_TRAIN = 5
VALIDATION_SHARE = 0.2


@dataclass(frozen=True)
class Hand:
    """A case as dealing sees it. `targets` are the kinds of marks of targets on its slides."""

    case_id: int
    split: str
    label: str
    lab: str
    targets: frozenset[str] = frozenset()

    @property
    def groups(self) -> list[tuple[object, ...]]:
        kind = (self.label, bool(self.targets))
        return [(), ("kind", kind), ("lab", self.lab), ("both", kind, self.lab)]


def deal(hands: Sequence[Hand]) -> dict[int, str]:
    """A split for each case that has none. Validation gets a fifth, of every label and laboratory alike."""
    dealt, taught = {}, set[str]()
    cases, held_out = Counter[tuple[object, ...]](), Counter[tuple[object, ...]]()
    for hand in _in_order(hands):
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
    return dealt


def _in_order(hands: Sequence[Hand]) -> list[Hand]:
    """Dealt cases first, then new ones taking turns by label and laboratory, so that the first five are mixed too."""
    turn, seen = {}, Counter[tuple[object, ...]]()
    for hand in sorted(hands, key=lambda hand: hand.case_id):
        turn[hand.case_id] = seen[hand.groups[-1]]
        seen[hand.groups[-1]] += not hand.split
    return sorted(hands, key=lambda hand: (not hand.split, turn[hand.case_id], not hand.targets, hand.case_id))
