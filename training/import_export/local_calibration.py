"""Scoring and calibrating an imported version, which has no round, on this project's own held-out cases."""

from dataclasses import replace

from coverslip.projects.models import Split
from training.methods.calls.rule import CallRule
from training.methods.calls.thresholds import explain_unsupported
from training.methods.data import Dataset
from training.methods.interface import Reporter
from training.methods.quality.reference import Reference
from training.rounds.snapshot_records import SnapshotSlide
from training.rounds.snapshots import build_dataset, take_snapshot, validation_key, with_class_names, with_target_order
from training.versions.calibration import find_call_rule, measure_reference, uncalibrated_rule
from training.versions.cards import load_version
from training.versions.models import ModelVersion


def claim_held_out_cases(version: ModelVersion) -> tuple[Dataset, str]:
    """The project's held-out slides that the version can be scored on, and their `validation_key`.

    As in a round, their cases' splits are locked, and they go on the version's card. Call with the project locked.
    """
    project = version.project
    snapshot = with_target_order(take_snapshot(project), version.target_ids)
    held_out = project.cases.filter(split__in=[Split.VALIDATION, Split.CALIBRATION])
    if not version.suits_targets(snapshot.target_ids):
        held_out = held_out.none()
    held_out_ids = set(held_out.values_list("id", flat=True))
    entries = [entry for entry in snapshot.slides if entry.case_id in held_out_ids]
    if version.card.mpp:
        entries = [entry for entry in entries if entry.mpp]
    held_out.filter(pk__in={entry.case_id for entry in entries}).update(split_fixed=True)
    _add_to_card(version, entries)
    snapshot = replace(with_class_names(snapshot, version.card.classes), slides=entries)
    snapshot = replace(snapshot, model_input=version.card.model_input)
    return build_dataset(snapshot, project), validation_key(snapshot)


def _add_to_card(version: ModelVersion, entries: list[SnapshotSlide]) -> None:
    card = version.card
    tuned_on = card.tuned_on + [entry.case for entry in entries]
    case_ids = card.seen_cases + [entry.case_id for entry in entries]
    slide_ids = card.seen_slides + [entry.id for entry in entries]
    version.card = replace(
        card,
        tuned_on=list(dict.fromkeys(tuned_on)),
        seen_cases=sorted(set(case_ids)),
        seen_slides=sorted(set(slide_ids)),
    )
    version.save(update_fields=["card"])


def local_call_rule(version: ModelVersion, data: Dataset, report: Reporter) -> CallRule:
    """The imported rule, unless local cases support another threshold or show that it misses positives."""
    card = version.card
    imported = card.call_rule
    if list(data.targets) != card.targets:  # the labels here answer another question, or none
        data = replace(data, targets=card.targets, answers=card.answers or data.answers, validation=(), calibration=())
    start = uncalibrated_rule(version, data, report)
    start = replace(
        start,
        validated=start.validated or imported.validated,
        reference=imported.reference or _local_reference(version, data, report),
        unknown_targets=imported.unknown_targets,
        untaught_classes=imported.untaught_classes,
    )
    local = find_call_rule(version, start, data, report)
    if local.supported or not card.targets:
        return local
    local = replace(
        local,
        negative_evidence=local.negative_evidence or imported.negative_evidence,
        misses_positives=local.misses_positives or imported.misses_positives,
    )
    if local.calibrated and (not imported.calibrated or local.threshold < imported.threshold):
        return local
    explanation = f"That came with the model. {explain_unsupported(version.project.sensitivity)}"
    return replace(local, threshold=imported.threshold, calibrated=imported.calibrated, explanation=explanation)


def _local_reference(version: ModelVersion, data: Dataset, report: Reporter) -> Reference | None:
    """A card of format 1 has no reference, so the local validation slides stand in for its training slides."""
    model = load_version(version)
    examples = data.validation if model.finds else ()
    return measure_reference(model, examples, data.targets, report)
