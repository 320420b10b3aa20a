"""Assigning newly labelled cases to training or validation."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

FIRST_TO_TRAIN = 5  # so many cases go to training before any goes to validation
MIN_CASES_FOR_VALIDATION = FIRST_TO_TRAIN + 1
VALIDATION_SHARE = 0.2
MARKED_TO_TRAIN = 2  # so many cases with a target or a label stay in training

Stratum = tuple[object, ...]
ALL_CASES: Stratum = ()


@dataclass(frozen=True)
class CaseSummary:
    """What decides a case's split. `targets` are the kinds of marks of targets on its slides."""

    case_id: int
    split: str
    label: str
    lab: str
    targets: frozenset[str] = frozenset()
    outlined: bool = False

    @property
    def strata(self) -> list[Stratum]:
        """The groups of cases that it belongs to, from the widest to the narrowest."""
        kind = (self.label, bool(self.targets))
        return [ALL_CASES, ("kind", kind), ("lab", self.lab), ("both", kind, self.lab)]


def rarest_classes(classes_by_case: Mapping[int, set[str]]) -> dict[int, str]:
    """For each case, the class of its own that the fewest cases have. Cases without labels are balanced by it."""
    case_counts = Counter[str]()
    for names in classes_by_case.values():
        case_counts.update(names)
    return {case: min(sorted(names), key=case_counts.__getitem__) for case, names in classes_by_case.items()}


def assign_splits(cases: Sequence[CaseSummary]) -> dict[int, str]:
    """A split for each case that has none, by case id. Validation gets a fifth, of every label and laboratory alike."""
    cases = _interleave(cases)
    assigned = _assign_by_share(cases)
    outlined = [case for case in cases if case.outlined]
    assigned |= _hold_out_a_marked_case(cases, assigned, outlined)
    marked = [case for case in cases if case.targets]
    assigned |= _hold_out_a_marked_case(cases, assigned, marked)
    for label in sorted({case.label for case in cases if case.label}):
        assigned |= _hold_out_a_case_of_label(cases, assigned, label)
    return assigned


def _assign_by_share(cases: Sequence[CaseSummary]) -> dict[int, str]:
    """A case goes to validation if its strata are short of their share, and training knows all its targets."""
    assigned = {}
    trained_targets = set[str]()
    totals = Counter[Stratum]()
    held_out = Counter[Stratum]()
    for case in cases:
        split = case.split
        if not split:
            training_count = totals[ALL_CASES] - held_out[ALL_CASES]
            can_be_spared = training_count >= FIRST_TO_TRAIN and case.targets <= trained_targets
            is_needed = _validation_is_short(case, totals, held_out)
            split = "validation" if can_be_spared and is_needed else "train"
            assigned[case.case_id] = split
        if split == "train":
            totals.update(case.strata)
            trained_targets |= case.targets
        elif split == "validation":
            totals.update(case.strata)
            held_out.update(case.strata)
    return assigned


def _validation_is_short(case: CaseSummary, totals: Counter[Stratum], held_out: Counter[Stratum]) -> bool:
    """Whether, counting this case, validation is below its share overall and by half a case in the mean stratum."""
    shortfalls = {stratum: VALIDATION_SHARE * (totals[stratum] + 1) - held_out[stratum] for stratum in case.strata}
    mean_shortfall = sum(shortfalls.values()) / len(shortfalls)
    return shortfalls[ALL_CASES] > 0 and mean_shortfall >= 0.5


def _hold_out_a_marked_case(
    cases: Sequence[CaseSummary], assigned: dict[int, str], marked: Sequence[CaseSummary]
) -> dict[int, str]:
    """Changes to `assigned` that put one `marked` case in validation. Labels alone cannot score a finder of objects."""
    training = _in_split(cases, assigned, "train")
    validation = _in_split(cases, assigned, "validation")
    marked_training = _in_split(marked, assigned, "train")
    if not validation or _in_split(marked, assigned, "validation") or len(marked_training) <= MARKED_TO_TRAIN:
        return {}
    spare = _spare_cases(marked_training, training, keep=1)
    if not spare:
        return {}
    changes = {spare[-1].case_id: "validation"}
    if len(training) > FIRST_TO_TRAIN:
        return changes
    exchangeable = [case for case in validation if not case.split and not case.targets]
    if not exchangeable:
        return {}
    changes[exchangeable[-1].case_id] = "train"
    return changes


def _hold_out_a_case_of_label(cases: Sequence[CaseSummary], assigned: dict[int, str], label: str) -> dict[int, str]:
    """Changes to `assigned` that hold out one case with this label, without which such calls cannot be checked."""
    training = _in_split(cases, assigned, "train")
    labelled = [case for case in cases if case.label == label]
    is_held_out = len(_in_split(labelled, assigned, "train")) < len(labelled)
    if is_held_out or len(training) <= FIRST_TO_TRAIN or len(labelled) <= MARKED_TO_TRAIN:
        return {}
    spare = _spare_cases(labelled, training, keep=MARKED_TO_TRAIN)
    if not spare:
        return {}
    fewest_targets = min(reversed(spare), key=lambda case: len(case.targets))
    return {fewest_targets.case_id: "validation"}


def _in_split(cases: Sequence[CaseSummary], assigned: dict[int, str], split: str) -> list[CaseSummary]:
    return [case for case in cases if assigned.get(case.case_id, case.split) == split]


def _spare_cases(candidates: Sequence[CaseSummary], training: Sequence[CaseSummary], *, keep: int) -> list[CaseSummary]:
    """The new candidates without which training still has `keep` cases of each of their targets."""
    cases_with_target = Counter[str]()
    for case in training:
        cases_with_target.update(case.targets)
    spare = []
    for case in candidates:
        if not case.split and all(cases_with_target[target] > keep for target in case.targets):
            spare.append(case)
    return spare


def _interleave(cases: Sequence[CaseSummary]) -> list[CaseSummary]:
    """Cases with a split first, then new ones taking turns by label and laboratory, so the first five are mixed too."""
    turns = {}
    new_cases = Counter[Stratum]()
    for case in sorted(cases, key=lambda case: case.case_id):
        narrowest = case.strata[-1]
        turns[case.case_id] = new_cases[narrowest]
        if not case.split:
            new_cases[narrowest] += 1
    return sorted(cases, key=lambda case: (not case.split, turns[case.case_id], not case.targets, case.case_id))
