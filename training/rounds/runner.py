"""A round's job. It trains a draft version, validates and calibrates it, and promotes it if it passes the gate.

The job may be run again after an interruption, so each step is skipped if its result is already stored.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from coverslip.errors import CoverslipError
from coverslip.jobs.kinds import NoArguments
from coverslip.jobs.runner import Piece, Run
from coverslip.records import to_json
from coverslip.storage.checksums import record_checksums
from coverslip.storage.files import atomic_write
from training import priorities
from training.job_progress import explain_unreadable_slides, job_reporter
from training.methods.data import Dataset
from training.methods.inference.card import CARD_FILE, write_card
from training.methods.interface import Part, Plan, Reporter
from training.methods.progress import stage
from training.methods.registry import get_method
from training.methods.results import Evaluation
from training.methods.resume_checks import FITTED_FILE, discard_damaged_training
from training.predictions.scheduling import request_predictions
from training.rounds.contributions import find_contributions, store_contributions
from training.rounds.jobs import ROUND_PIECE, RoundPieceArguments
from training.rounds.lifecycle import start_follow_up
from training.rounds.models import Round
from training.rounds.proposal import dataset_for_part, used_slides
from training.rounds.snapshot_records import SnapshotSlide
from training.rounds.snapshots import build_dataset, validation_key
from training.rounds.training_lock import machine_training_lock
from training.splits.locks import lock_splits, require_unchanged_splits
from training.versions import gate
from training.versions.calibration import adopt_call_rule, calibration_scans_slides, find_call_rule, uncalibrated_rule
from training.versions.cards import build_card, evaluate, keep_part
from training.versions.discarding import discard_old_drafts
from training.versions.integrity import require_intact
from training.versions.models import ModelVersion
from training.versions.promotion import make_promoted
from training.versions.redaction import HiddenSlides

CHECK_SPLITS_SECONDS = 10


@dataclass(frozen=True)
class _Step:
    """A step of a round, with its stretch of the job's progress bar."""

    title: str
    start: float
    share: float


TRAINING = _Step("Training", 0, 0.9)
VALIDATING = _Step("Validating", 0.9, 0.03)
COMPARING = _Step("Comparing with earlier versions", 0.93, 0.02)
MEASURING_APPEARANCE = _Step("Measuring how its training slides look", 0.95, 0)
CALIBRATING = _Step("Calibrating", 0.95, 0.05)


@dataclass(frozen=True)
class _TrainingInputs:
    data: Dataset
    plan: Plan
    folder: Path


class _Overtaken(Exception):
    """A newer version exists, so this draft is not worth judging."""


def run_round(run: Run, arguments: NoArguments) -> dict[str, Any]:
    round_ = Round.objects.get(job=run.job)
    data = _load_dataset(round_)
    with explain_unreadable_slides(round_.project):
        version = ModelVersion.objects.filter(round=round_).first()
        if version is None:
            version = _train_draft(round_, data, run)
        if "outcome" not in version.gate:
            run.postpone_for_urgent_jobs()
            try:
                _judge_draft(round_, version, data, run)
            except _Overtaken:
                with run.fenced():
                    version.verdict = "A draft. The next version came before this one was through the gate."
                    version.save(update_fields=["verdict"])
    return _job_result(round_, version, run)


def run_round_piece(run: Run, arguments: RoundPieceArguments) -> dict[str, Any]:
    """Train one piece of a part, such as a member of an ensemble, for the round that is this job's parent."""
    round_ = Round.objects.get(job=run.job.parent_id)
    part = next(part for part in get_method(round_.method).parts if part.name == arguments["part"])
    data = _load_dataset(round_)
    inputs = _training_inputs(round_, part, data)
    with machine_training_lock(run), explain_unreadable_slides(round_.project):
        report = _training_reporter(round_, data, run, replace(TRAINING, share=1))
        part.fit_piece(inputs.data, inputs.plan, arguments["piece"], inputs.folder, report)
    return {}


def _load_dataset(round_: Round) -> Dataset:
    earlier_round = round_.earlier.round if round_.earlier else None
    earlier_snapshot = earlier_round.snapshot if earlier_round else None
    return build_dataset(round_.snapshot, round_.project, earlier_snapshot)


def _used_slides(round_: Round, data: Dataset) -> list[SnapshotSlide]:
    return used_slides(round_.snapshot, data, get_method(round_.method), round_.plans)


def _job_result(round_: Round, version: ModelVersion, run: Run) -> dict[str, Any]:
    caveats = [*round_.plan_caveats(), *version.evaluation.caveats]
    return {
        "summary": version.verdict,
        "version": version.number,
        "promoted": version.promoted,
        "skipped": round_.skipped,
        "learnt": round_.summary,
        "reserved": round_.reserved,
        "notes": HiddenSlides(run.job.created_by, round_.project).sentences(caveats),
        "metrics": to_json(version.evaluation.estimates),
        "tables": to_json(version.evaluation.tables),
    }


def _train_draft(round_: Round, data: Dataset, run: Run) -> ModelVersion:
    """Train every part and save the version. Only then are splits locked, so a failed round leaves its cases free."""
    project = round_.project
    slides = _used_slides(round_, data)
    require_unchanged_splits(project, slides)
    _require_clean_parent(round_)
    card = build_card(round_, data)
    version = ModelVersion(project=project, round=round_, number=round_.number, card=card, evaluation=Evaluation([]))
    _train_pieces(round_, card.parts, run)
    share = TRAINING.share / len(card.parts)
    with machine_training_lock(run):
        for index, part in enumerate(card.parts):
            step = replace(TRAINING, start=index * share, share=share)
            _train_part(round_, version, part, data, run, step)
    write_card(version.folder, card)
    record_checksums(version.folder, CARD_FILE, *card.plans)
    contributions = find_contributions(round_, slides)
    with run.fenced(exclusive=True):
        _require_clean_parent(round_)
        lock_splits(project, slides)
        version.save()
        store_contributions(round_, contributions)
        request_predictions(project, parent=run.job, only_open=True)
        run.set_priority(priorities.JUDGING)
        discard_old_drafts(project)
        start_follow_up(round_)
    return version


def _require_clean_parent(round_: Round) -> None:
    if round_.earlier and ModelVersion.objects.get(pk=round_.earlier.pk).card.erased:
        number = round_.earlier.number
        raise CoverslipError(f"It builds on version {number}, which saw a case that has been erased. Start a new one.")


def _train_pieces(round_: Round, parts: Sequence[Part], run: Run) -> None:
    """Make a job of each piece in the plans. The round's own job stops here until they are all done."""
    trained_parts = [part for part in parts if not round_.plans[part.name].keeps]
    total_seconds = max(1e-9, sum(round_.plans[part.name].seconds for part in trained_parts))
    pieces = []
    for part in trained_parts:
        plan = round_.plans[part.name]
        part.prepare(plan)
        for name, seconds in plan.pieces.items():
            arguments = RoundPieceArguments(part=part.name, piece=name)
            pieces.append(Piece(f"{round_}: {name}", arguments, TRAINING.share * seconds / total_seconds))
    pieces.sort(key=lambda piece: -piece.share)  # longest first, so that the workers end at about the same time
    run.run_pieces(ROUND_PIECE, pieces)


def _train_part(round_: Round, version: ModelVersion, part: Part, data: Dataset, run: Run, step: _Step) -> None:
    discard_damaged_training(version.folder / part.name)
    fitted_marker = version.folder / part.name / FITTED_FILE
    if fitted_marker.exists():
        return
    inputs = _training_inputs(round_, part, data)
    if inputs.plan.keeps and round_.earlier:
        keep_part(part, round_.earlier, version)
    else:
        part.fit(inputs.data, inputs.plan, inputs.folder, _training_reporter(round_, data, run, step))
    with atomic_write(fitted_marker) as scratch:
        scratch.touch()


def _training_inputs(round_: Round, part: Part, data: Dataset) -> _TrainingInputs:
    plan = round_.plans[part.name]
    part_data = dataset_for_part(part, data)
    if round_.earlier:
        require_intact(round_.earlier)
        if plan.continues:
            part_data = replace(part_data, earlier=round_.earlier.folder / part.name)
    folder = ModelVersion(project=round_.project, number=round_.number).folder / part.name
    folder.mkdir(parents=True, exist_ok=True)
    return _TrainingInputs(part_data, plan, folder)


def _judge_draft(round_: Round, version: ModelVersion, data: Dataset, run: Run) -> None:
    """Validate, calibrate, and promote the version if it passes the gate.

    Where calibrating scans whole slides, a disposable round does it after all other work, and only if it will pass.
    """
    key = validation_key(round_.snapshot)
    _stop_if_overtaken(round_)
    if key not in version.gate_scores:
        version.evaluation = evaluate(version, data, key, _reporter(round_, run, VALIDATING))
        version.gate_scores[key] = gate.extract_scores(version, version.evaluation)
        with run.fenced():
            version.save(update_fields=["evaluation", "gate_scores"])
    gate.score_rivals(version, data, key, _reporter(round_, run, COMPARING))

    rule = uncalibrated_rule(version, data, _reporter(round_, run, MEASURING_APPEARANCE))
    with run.fenced(exclusive=True):
        adopt_call_rule(version, rule)
        request_predictions(round_.project, parent=run.job)
        passes = gate.judge(version, key)
        if _is_disposable(round_) and not passes:
            version.save(update_fields=["verdict", "gate"])
            return
        if calibration_scans_slides(data):
            run.set_priority(priorities.IDLE if _is_disposable(round_) else priorities.CALIBRATING)
    run.postpone_for_urgent_jobs()

    rule = find_call_rule(version, rule, data, _calibration_reporter(round_, run))
    with run.fenced(exclusive=True):
        adopt_call_rule(version, rule, final=True)
        if gate.judge(version, key):  # again, as the project may have changed while it was calibrated
            make_promoted(version, by=None)
        version.save(update_fields=["verdict", "gate"])
        request_predictions(round_.project, parent=run.job)


def _is_disposable(round_: Round) -> bool:
    """Automatic and quick rounds come often, and each is of interest only until the next."""
    return round_.automatic or round_.preset == "quick"


def _stop_if_overtaken(round_: Round) -> None:
    """An automatic draft is never promoted, so it cannot take the place of a round that an admin has asked for."""
    newer = round_.project.versions.filter(number__gt=round_.number)
    if not round_.automatic:
        newer = newer.exclude(round__automatic=True)
    if _is_disposable(round_) and newer.exists():
        raise _Overtaken


def _reporter(round_: Round, run: Run, step: _Step) -> Reporter:
    """A reporter that stores a step's progress on the job, and its curves on the round."""
    report_to_job = stage(job_reporter(run, step.title), step.start, step.share)

    def report(fraction: float, message: str = "", curves: Mapping[str, float] | None = None) -> None:
        report_to_job(fraction, message)
        if curves:
            with run.fenced(exclusive=True):
                _add_curve_points(round_, fraction, curves)

    return report


def _add_curve_points(round_: Round, fraction: float, values: Mapping[str, float]) -> None:
    round_.refresh_from_db(fields=["curves"])  # other pieces add theirs
    for name, value in values.items():
        points = round_.curves.get(name, [])
        earlier_points = [point for point in points if point[0] < fraction]  # a resumed training repeats the rest
        round_.curves[name] = [*earlier_points, [fraction, value]]
    round_.save(update_fields=["curves"])


def _training_reporter(round_: Round, data: Dataset, run: Run, step: _Step) -> Reporter:
    """A progress reporter that also fails the round soon after one of its cases has moved to another split."""
    report_step = _reporter(round_, run, step)
    slides = _used_slides(round_, data)
    checked_at = time.monotonic()

    def report(fraction: float, message: str = "", curves: Mapping[str, float] | None = None) -> None:
        nonlocal checked_at
        report_step(fraction, message, curves)
        if time.monotonic() - checked_at >= CHECK_SPLITS_SECONDS:
            require_unchanged_splits(round_.project, slides)
            checked_at = time.monotonic()

    return report


def _calibration_reporter(round_: Round, run: Run) -> Reporter:
    """A progress reporter that also stops calibrating once a newer version exists."""
    report_step = _reporter(round_, run, CALIBRATING)

    def report(fraction: float, message: str = "", curves: Mapping[str, float] | None = None) -> None:
        report_step(fraction, message)
        _stop_if_overtaken(round_)

    return report
