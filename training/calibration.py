"""Setting a version's threshold for calls on labelled held-out slides."""

from dataclasses import asdict, replace

from django.db.models import Max, Q

from coverslip.checksums import record_checksums
from coverslip.files import write_json
from training.methods.appearance import reference_looks
from training.methods.calls import GUESSED, CallRule, calibrate, screens
from training.methods.data import NEGATIVE, Dataset
from training.methods.interface import Reporter
from training.methods.scanning import Summary
from training.methods.stored import CARD_FILE, parts_of
from training.models import ModelVersion
from training.planning import data_for
from training.versions import model_of, scan_of


def uncalibrated_rule(version: ModelVersion, data: Dataset) -> CallRule:
    """A slide that has a label but taught the first part nothing makes no other slide familiar."""
    part, scale = parts_of(version.card)[0], model_of(version).predictors[0].scale
    taught = data_for(part, data).train if part.finds else ()
    familiar = reference_looks([(each, scale(each.image)) for each in taught], plain_too=part.scores_slides)
    untrained = not version.card["learnt_from"]
    return CallRule(part.starting_threshold, explanation=f"{GUESSED}.", familiar=familiar, untrained=untrained)


def find_call_rule(version: ModelVersion, start: CallRule, data: Dataset, report: Reporter) -> CallRule:
    """From the uncalibrated one. Scans the slides into the folders where their predictions will find the work done."""
    if not screens(data.answers):
        return replace(
            start, calibrated=True, supported=True, explanation="Slides are called by their likeliest label."
        )
    slides, scores = [each for each in data.calibration if each.label], []
    for done, example in enumerate(slides if any(each.label != NEGATIVE for each in slides) else []):
        scan = scan_of(version, example.id, example.image)
        for index, _ in enumerate(scan.regions(scan.cells)):
            report((done + index / len(scan.cells)) / len(slides), f"Calibrating on slide {done + 1} of {len(slides)}")
        if (summary := scan.finish()[0]).score is not None:
            scores.append((summary.score, example.label != NEGATIVE))
    most = parts_of(version.card)[0].highest_threshold
    rule = calibrate(scores, sensitivity=version.project.sensitivity, start=start.threshold, most=most)
    return replace(rule, familiar=start.familiar, untrained=start.untrained)


def adopt_call_rule(version: ModelVersion, rule: CallRule, *, final: bool = False) -> None:
    """Put the rule on the card, and call again the slides that were predicted before it was known."""
    version.card["call_rule"], version.has_call_rule = asdict(rule), final
    version.save(update_fields=["card", "has_call_rule"])
    write_json(version.folder / CARD_FILE, version.card)
    record_checksums(version.folder, CARD_FILE)
    strongest = Max(
        "findings__score", filter=Q(findings__faint=False, findings__shape_class__in=version.target_ids), default=0.0
    )
    for each in version.predictions.exclude(score=None).annotate(strongest=strongest):
        each.call, each.reason = rule.call(
            Summary(each.score, each.class_scores, strongest=each.strongest, looks=each.looks)
        )
        each.save(update_fields=["call", "reason"])
