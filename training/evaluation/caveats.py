"""What a reader of an evaluation has to know before she relies on its figures."""

from coverslip.projects.models import Split
from coverslip.stats.estimates import MIN_CASES_FOR_INTERVAL
from coverslip.wording import counted, listed
from training.evaluation.models import VersionEvaluation
from training.evaluation.records import Reason
from training.methods.calls.rule import is_screening_task
from training.predictions.calls import explain_no_negatives

SEEN = (Reason.LEARNT, Reason.TUNED, Reason.SEEN_FILE)


def caveats_of(stored: VersionEvaluation) -> list[str]:
    return [*_about_cases(stored), *_about_truth(stored), *_about_version(stored)]


def _about_cases(stored: VersionEvaluation) -> list[str]:
    caveats = []
    if stored.project.synthetic or stored.version.card.synthetic:
        caveats.append("These figures rest on synthetic images, and say nothing about real ones.")
    if stored.split != Split.TEST:
        caveats.append(f"The {stored.split} cases help to tune and choose versions, so these figures flatter.")
    if seen := dict.fromkeys(omitted.case for omitted in stored.left_out if omitted.reason in SEEN):
        caveats.append(f"Left out, because the version has seen them: {counted(len(seen), 'case')} ({listed(seen)}).")
    if len({entry.case_id for entry in stored.snapshot.slides}) < MIN_CASES_FOR_INTERVAL:
        caveats.append(f"With fewer than {MIN_CASES_FOR_INTERVAL} cases, most figures have no interval.")
    return caveats


def _about_truth(stored: VersionEvaluation) -> list[str]:
    caveats = []
    if shapes := sum(omitted.shapes for omitted in stored.left_out if omitted.reason == Reason.SUGGESTED_SHAPES):
        caveats.append(
            f"Left out, because a model had a part in them: {counted(shapes, 'shape')}. Where people corrected a "
            "model's findings, what remains is no fair sample, so the figures may be too high or too low."
        )
    if slides := sum(omitted.reason == Reason.ASSISTED_LABEL for omitted in stored.left_out):
        caveats.append(f"Left out, because a prediction was in view: labels on {counted(slides, 'slide')}.")
    return caveats


def _about_version(stored: VersionEvaluation) -> list[str]:
    version = stored.version
    caveats = []
    if missing := version.missing_targets().exclude(pk__in=version.found_ids):
        caveats.append(f"It is scored on the classes that it learnt, which leave out {listed(map(str, missing))}.")
    known_stains = {stain.casefold() for stain in version.card.stains}
    stains = {entry.stain for entry in stored.snapshot.slides if entry.stain.casefold() not in {"", *known_stains}}
    if known_stains and stains:
        caveats.append(
            f"It has not learnt from {listed(sorted(stains))}. The shapes on such slides are scored, but in daily "
            "work it gives no result for them."
        )
    if stored.calls and is_screening_task(stored.snapshot.asked.answers):
        if not version.card.call_rule.calibrated:
            caveats.append(version.card.call_rule.explanation)
        caveats.append(explain_no_negatives(version))
    return list(filter(None, caveats))
