"""Calibration: finding a version's rule for calls from its training slides and its held-out cases."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from coverslip.imaging.errors import UnreadableSlide
from coverslip.storage.checksums import record_checksums
from training.methods.calls.rule import GUESSED, CallRule, is_screening_task
from training.methods.calls.thresholds import HeldOutSlide, calibrate
from training.methods.data import NEGATIVE, Dataset, Example
from training.methods.inference.card import CARD_FILE, CARD_FORMAT, write_card
from training.methods.inference.model import Model
from training.methods.inference.summary import Summary
from training.methods.interface import Reporter
from training.methods.progress import stage
from training.methods.quality.reference import Reference, learn_reference
from training.predictions.calls import recompute_calls
from training.rounds.proposal import dataset_for_part
from training.screening.triage import vouching_slides
from training.versions.cards import load_version, open_scan
from training.versions.models import ModelVersion


def uncalibrated_rule(version: ModelVersion, data: Dataset, report: Reporter) -> CallRule:
    """The rule with a guessed threshold, how the training slides look, and the targets that were not taught."""
    part = version.card.trained_method.calling_part
    model = load_version(version)
    part_data = dataset_for_part(part, data.seen_through(model.model_input))
    # A slide that has a label but taught this part nothing makes no other slide familiar.
    examples = part_data.train if part.finds else ()
    untaught = part.untaught(part_data) if examples else []
    return CallRule(
        part.starting_threshold,
        explanation=f"{GUESSED}.",
        untrained=version.untrained,
        validated=any(part.name in scores for scores in version.gate_scores.values()),
        reference=measure_reference(model, examples, part_data.targets, report),
        unknown_targets=[name for name in untaught if name not in data.further],
        untaught_classes=[name for name in untaught if name in data.further],
        asked=bool(data.targets),
    )


def measure_reference(
    model: Model, examples: Sequence[Example], targets: Sequence[str], report: Reporter
) -> Reference | None:
    """How these slides usually look to the model. Slides that look different are not called negative."""
    return learn_reference(examples, targets, model.finder, report, scaled=bool(model.mpp))


def calibration_scans_slides(data: Dataset) -> bool:
    """Whether there is a threshold to find. Without one, `find_call_rule` answers at once."""
    return bool(data.targets) and is_screening_task(data.answers)


def find_call_rule(version: ModelVersion, start: CallRule, data: Dataset, report: Reporter) -> CallRule:
    """Calibrate the rule `start` on the held-out slides. Their scans are kept, so that predictions can reuse them."""
    if not data.targets:
        return replace(start, calibrated=True, explanation="")
    if not is_screening_task(data.answers):
        explanation = "Each image gets the label that the model finds likeliest."
        return replace(start, calibrated=True, supported=True, explanation=explanation)
    slides = list(_held_out_slides(version, data, report))
    highest = version.card.trained_method.highest_threshold
    return calibrate(start, slides, sensitivity=version.project.sensitivity, highest=highest)


def _held_out_slides(version: ModelVersion, data: Dataset, report: Reporter) -> Iterator[HeldOutSlide]:
    examples = data.diagnosed_held_out
    vouching_ids = set(vouching_slides(version).values_list("pk", flat=True))
    for done, example in enumerate(examples):
        report_slide = stage(report, done / len(examples), 1 / len(examples))
        message = f"Calibrating on slide {done + 1} of {len(examples)}"
        with suppress(UnreadableSlide):  # its own prediction will say so
            summary = _scan_slide(version, example, report_slide, message)
            if summary.score is not None:
                positive = example.label != NEGATIVE or example.has_marks_of(data.targets)
                yield HeldOutSlide(example.case, positive, summary, vouches=example.id in vouching_ids)


def _scan_slide(version: ModelVersion, example: Example, report: Reporter, message: str) -> Summary:
    scan = open_scan(version, example.id, example.image)
    for index, _ in enumerate(scan.regions(scan.cells)):
        report(index / len(scan.cells), message)
    return scan.finish()[0]


def adopt_call_rule(version: ModelVersion, rule: CallRule, *, final: bool = False) -> None:
    """Put the rule on the card, and call again the slides that were predicted before it was known."""
    version.card = replace(version.card, format=CARD_FORMAT, call_rule=rule)
    version.has_call_rule = final
    version.save(update_fields=["card", "has_call_rule"])
    write_card(version.folder, version.card)
    record_checksums(version.folder, CARD_FILE)
    recompute_calls(version)
