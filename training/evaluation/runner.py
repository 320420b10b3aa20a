"""The job that scores a version. It writes only the evaluation's own rows, and scans that predictions can reuse."""

import base64
import io
from dataclasses import replace
from pathlib import Path
from typing import Any

from PIL import Image

from coverslip.errors import CoverslipError
from coverslip.jobs.runner import Run
from coverslip.projects.models import Split
from coverslip.slides.models import HIDES_PREDICTIONS
from coverslip.storage.files import remove_folder
from coverslip.wording import counted
from training.evaluation.call_figures import call_evaluation, call_metrics
from training.evaluation.caveats import caveats_of
from training.evaluation.jobs import EvaluateArguments
from training.evaluation.models import MistakePicture, VersionEvaluation
from training.evaluation.records import Breakdown, LeftOut, Reason, SlideCall, Subgroup
from training.evaluation.slide_calls import call_slides
from training.evaluation.starting import look_number
from training.job_progress import explain_unreadable_slides, job_reporter
from training.methods.data import Dataset, Example
from training.methods.interface import Part, Predictor, Reporter
from training.methods.progress import stage
from training.methods.results import Evaluation, Metric, Mistake
from training.methods.subgroups import gate_metric_by_subgroup
from training.rounds.proposal import dataset_for_part
from training.rounds.snapshots import build_dataset
from training.versions.cards import load_version

JPEG_QUALITY = 92


def run_evaluate(run: Run, arguments: EvaluateArguments) -> dict[str, Any]:
    stored = VersionEvaluation.objects.filter(job=run.job).first()
    if stored is None:
        raise CoverslipError("Its version has been withdrawn.")
    if not stored.done:
        try:
            with explain_unreadable_slides(stored.project):
                _score(stored, run.job.folder, job_reporter(run, "Scoring the slides"))
            _save(stored, _pictures(stored, run.job.folder), run)
        finally:
            remove_folder(run.job.folder)
    cases = counted(len({entry.case_id for entry in stored.snapshot.slides}), f"{stored.split} case")
    return {"summary": f"Scored version {stored.version.number} on {cases}.", "evaluation": stored.pk}


def _score(stored: VersionEvaluation, pictures: Path, report: Reporter) -> None:
    """Fill in the evaluation's results, without saving them."""
    version = stored.version
    data = _dataset(stored)
    model = load_version(version)
    any_stain = replace(model, stains=())  # how it does on another stain is one of the questions
    suitable = [example for example in data.validation if not any_stain.mismatch(example.image)]
    parts = list(zip(version.card.parts, model.predictors, strict=True))
    evaluation = Evaluation([])
    for index, (part, predictor) in enumerate(parts):
        part_report = stage(report, 0.5 * index / len(parts), 0.5 / len(parts))
        part_data = _part_dataset(part, replace(data, validation=suitable), version.card.maps)
        evaluation += _evaluate_part(part, predictor, part_data, pictures, part_report)

    stored.calls = call_slides(stored, data, stage(report, 0.5, 0.45))
    if not evaluation.metrics and not stored.calls:
        raise CoverslipError(
            f"No {stored.split} slide has the kind of shapes or labels that {version} is scored by, or it cannot work "
            "on those that have, as when their pixel size is unknown."
        )
    stored.left_out = [*stored.left_out, *_further_omissions(stored, suitable)]
    report(0.95, "Working out the intervals")
    stored.breakdowns = [_with_metrics(stored, breakdown, evaluation) for breakdown in stored.breakdowns]
    evaluation += call_evaluation(stored.calls, data.answers)
    stored.evaluation = replace(evaluation, caveats=[*caveats_of(stored), *evaluation.caveats], subgroups={})


def _subgroup_key(breakdown: Breakdown, subgroup: Subgroup) -> str:
    return f"{breakdown.key}\n{subgroup.name}"


def _dataset(stored: VersionEvaluation) -> Dataset:
    """Whatever a method fixes beforehand, it fixes on the slides that calibrated the version."""
    subgroups = {}
    for breakdown in stored.breakdowns:
        for subgroup in breakdown.subgroups:
            subgroups[_subgroup_key(breakdown, subgroup)] = frozenset(subgroup.slide_ids)
    calibration: list[Example] = []
    if stored.version.round and stored.split == Split.TEST:
        calibration = list(build_dataset(stored.version.round.snapshot, stored.project).calibration)
    data = build_dataset(stored.snapshot, stored.project)
    return replace(data, calibration=calibration, subgroups=subgroups, for_report=True)


def _part_dataset(part: Part, data: Dataset, maps: list[str]) -> Dataset:
    """A part's view may depend on which classes occur in training, for which the scored slides stand in."""
    part_data = dataset_for_part(part, replace(data, train=data.validation))
    return replace(part_data, train=(), mapped=maps if part.learns_further_classes else ())


def _evaluate_part(part: Part, predictor: Predictor, data: Dataset, pictures: Path, report: Reporter) -> Evaluation:
    if not data.validation:
        return Evaluation([], caveats=[f"Its {part.name} has no figures, as no slide has what it is scored by."])
    evaluation = part.evaluate(predictor, data, pictures / part.name, report)
    return replace(
        evaluation,
        mistakes=[replace(mistake, picture=f"{part.name}/{mistake.picture}") for mistake in evaluation.mistakes],
        subgroups=evaluation.subgroups or gate_metric_by_subgroup(part, evaluation, data),
    )


def _further_omissions(stored: VersionEvaluation, suitable: list[Example]) -> list[LeftOut]:
    suitable_ids = {example.id for example in suitable}
    omissions = []
    for entry in stored.snapshot.slides:
        if entry.id not in suitable_ids:
            omissions.append(LeftOut(entry.id, entry.case_id, Reason.UNSUITABLE, len(entry.revisions)))
    for call in stored.calls:
        if not call.case_truth:
            omissions.append(LeftOut(call.slide_id, call.case_id, Reason.UNDECIDED_CASE))
    return omissions


def _with_metrics(stored: VersionEvaluation, breakdown: Breakdown, of_parts: Evaluation) -> Breakdown:
    subgroups = []
    for subgroup in breakdown.subgroups:
        metrics = [
            *of_parts.subgroups.get(_subgroup_key(breakdown, subgroup), ()),
            *_call_metrics_of(subgroup, stored.calls, stored.snapshot.asked.answers),
        ]
        subgroups.append(replace(subgroup, metrics=[replace(metric, counts={}) for metric in metrics]))
    return replace(breakdown, subgroups=subgroups)


def _call_metrics_of(subgroup: Subgroup, calls: list[SlideCall], answers: list[str]) -> list[Metric]:
    """A case that has slides outside the subgroup, as with two stains, counts by slide only."""
    slide_ids = set(subgroup.slide_ids)
    divided = {call.case_id for call in calls if call.slide_id not in slide_ids}
    inside = [call for call in calls if call.slide_id in slide_ids]
    return call_metrics([replace(call, case_truth="") if call.case_id in divided else call for call in inside], answers)


def _pictures(stored: VersionEvaluation, folder: Path) -> list[MistakePicture]:
    """Also drops the mistakes on slides that still wait for their label, of which no prediction is shown."""
    hidden = set(stored.project.slides.filter(HIDES_PREDICTIONS).values_list("pk", flat=True))
    mistakes = [mistake for mistake in stored.evaluation.mistakes if mistake.slide_id not in hidden]
    stored.evaluation = replace(stored.evaluation, mistakes=mistakes)
    return [_picture(stored, mistake, folder) for mistake in mistakes]


def _picture(stored: VersionEvaluation, mistake: Mistake, folder: Path) -> MistakePicture:
    encoded = io.BytesIO()
    with Image.open(folder / mistake.picture) as picture:
        picture.convert("RGB").save(encoded, "JPEG", quality=JPEG_QUALITY, subsampling=0)
    jpeg = base64.b64encode(encoded.getvalue()).decode()
    return MistakePicture(evaluation=stored, slide_id=mistake.slide_id, name=mistake.picture, jpeg=jpeg)


def _save(stored: VersionEvaluation, pictures: list[MistakePicture], run: Run) -> None:
    with run.fenced(exclusive=True):
        named = {entry.id for entry in stored.snapshot.slides} | {omitted.slide_id for omitted in stored.left_out}
        if not named <= set(stored.project.slides.values_list("pk", flat=True)):
            raise CoverslipError("One of its slides has been erased meanwhile. Score the version again.")
        stored.look = look_number(stored)
        stored.done = True
        stored.save()
        MistakePicture.objects.bulk_create(pictures)
