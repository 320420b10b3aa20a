"""A case's split is locked for as long as a version exists that learnt from it or was tuned on it."""

from collections import defaultdict
from collections.abc import Sequence

from coverslip.errors import CoverslipError
from coverslip.jobs.models import ACTIVE_STATES
from coverslip.projects.models import Project, Split, SplitSource
from training.rounds.snapshot_records import SnapshotSlide
from training.versions.models import ModelVersion

CASE_MOVED = (
    "A case that this round uses has been moved to another split or joined to another case. The round has stopped "
    "without a model, so that no model learns from a case that is to measure it. Start a new round."
)


def cases_in_training(project: Project) -> set[int]:
    """The ids of cases in rounds that have yet to make a version. They are not locked; moving one stops the round."""
    snapshots = project.rounds.filter(job__state__in=ACTIVE_STATES, version=None).values_list("snapshot", flat=True)
    case_ids = set[int]()
    for snapshot in snapshots:
        case_ids.update(entry.case_id for entry in snapshot.slides)
    return case_ids


def require_unchanged_splits(project: Project, entries: Sequence[SnapshotSlide]) -> None:
    """Raise if one of a round's cases has been moved or joined since the round was planned."""
    _splits_by_case(project, entries)


def _splits_by_case(project: Project, entries: Sequence[SnapshotSlide]) -> dict[int, str]:
    """How a round uses each case that its slides are in now. Raises if that contradicts a case's present split."""
    rows = project.slides.order_by().values_list("pk", "case", "case__split", "case__split_fixed")
    cases_by_slide = {slide_id: (case_id, split, locked) for slide_id, case_id, split, locked in rows}
    splits: dict[int, str] = {}
    for entry in entries:
        if entry.id not in cases_by_slide:
            raise CoverslipError(CASE_MOVED)
        case_id, split, locked = cases_by_slide[entry.id]
        # The queue moves cases to training while a round runs. That this round only measures on one does no harm.
        harmless = split in ("", entry.split) or (split == Split.TRAIN and not locked)
        is_used_both_ways = splits.get(case_id, entry.split) != entry.split
        if not harmless or is_used_both_ways:
            raise CoverslipError(CASE_MOVED)
        splits[case_id] = entry.split
    return splits


def lock_splits(project: Project, entries: Sequence[SnapshotSlide]) -> None:
    """Lock the splits of a round's cases. Call with the project locked, in the transaction that stores the version."""
    cases_by_split = defaultdict(list)
    for case_id, split in _splits_by_case(project, entries).items():
        cases_by_split[split].append(case_id)
    for split, case_ids in cases_by_split.items():
        cases = project.cases.filter(pk__in=case_ids)
        cases.filter(split="").update(split=split, split_source=SplitSource.DEALT)
        cases.update(split_fixed=True)


def unlock_splits(version: ModelVersion) -> None:
    """Frees the cases that no other version has seen. Call with the project locked, as the version is deleted."""
    unused = version.seen_cases
    for other in version.project.versions.exclude(pk=version.pk).only("project", "card"):
        if unused:
            unused -= other.seen_cases
    cases = version.project.cases.filter(pk__in=unused)
    cases.filter(split_source=SplitSource.DEALT).update(split="", split_source="")
    cases.update(split_fixed=False)
