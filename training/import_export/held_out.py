"""Scoring and calibrating an imported version, which has no round, on this project's own held-out cases."""

from dataclasses import replace

from coverslip.projects.models import Split
from training.methods.calls.rule import CallRule
from training.methods.calls.thresholds import unsupported
from training.methods.data import Dataset
from training.methods.interface import Reporter
from training.methods.quality.reference import Reference, learn_reference
from training.rounds.proposal import in_order_of
from training.rounds.snapshots import dataset_of, in_class_names, take_snapshot, validation_key
from training.versions.calibration import find_call_rule, uncalibrated_rule
from training.versions.cards import load_version
from training.versions.models import ModelVersion


def local_cases(version: ModelVersion) -> tuple[Dataset, str]:
    """Call with the project locked. As in a round, the cases keep their split for good and go on the card."""
    project, card = version.project, version.card
    snapshot = in_order_of(version, take_snapshot(project))
    same_task = version.target_ids == snapshot.target_ids
    held_out = project.cases.filter(split__in=[Split.VALIDATION, Split.CALIBRATION] if same_task else [])
    dealt = set(held_out.values_list("id", flat=True))
    entries = [entry for entry in snapshot.slides if entry.case_id in dealt and (entry.mpp or not card.mpp)]
    held_out.filter(pk__in={entry.case_id for entry in entries}).update(split_fixed=True)
    version.card = replace(
        card,
        tuned_on=list(dict.fromkeys([*card.tuned_on, *(entry.case for entry in entries)])),
        seen_cases=sorted({*card.seen_cases, *(entry.case_id for entry in entries)}),
        seen_slides=sorted({*card.seen_slides, *(entry.id for entry in entries)}),
    )
    version.save(update_fields=["card"])
    snapshot = replace(in_class_names(snapshot, version.class_ids), slides=entries)
    return dataset_of(snapshot, project), validation_key(snapshot)


def local_call_rule(version: ModelVersion, data: Dataset, report: Reporter) -> CallRule:
    """What it came with stays, unless local cases support another threshold or show that it misses positives."""
    brought = version.card.call_rule
    start = uncalibrated_rule(version, data, report)
    start = replace(
        start,
        validated=start.validated or brought.validated,
        reference=brought.reference or _local_reference(version, data, report),
        unknown_targets=brought.unknown_targets,
    )
    local = find_call_rule(version, start, data, report)
    if local.supported:
        return local
    local = replace(
        local,
        negative_evidence=local.negative_evidence or brought.negative_evidence,
        misses_positives=local.misses_positives or brought.misses_positives,
    )
    if local.calibrated and (not brought.calibrated or local.threshold < brought.threshold):
        return local
    explanation = f"That came with the model. {unsupported(version.project.sensitivity)}"
    return replace(local, threshold=brought.threshold, calibrated=brought.calibrated, explanation=explanation)


def _local_reference(version: ModelVersion, data: Dataset, report: Reporter) -> Reference | None:
    """A card of format 1 has none. The slides that it is validated on here are the next best."""
    model = load_version(version)
    examples = data.validation if model.finds else ()
    return learn_reference(examples, data.targets, model.predictors[0], report, scaled=bool(model.mpp))
