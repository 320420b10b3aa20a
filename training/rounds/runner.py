"""A round's job: train, show the draft, validate, calibrate, and hand the version to the gate."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from coverslip.jobs.kinds import NoArguments
from coverslip.jobs.runner import Piece, Run
from coverslip.records import to_json
from coverslip.storage.checksums import record_checksums
from training import priorities
from training.job_progress import reporter_of
from training.methods.data import Dataset
from training.methods.inference.card import CARD_FILE, write_card
from training.methods.interface import Part, Plan, Reporter
from training.methods.progress import stage
from training.methods.registry import get_method
from training.methods.results import Evaluation
from training.methods.resume_checks import FITTED_FILE, discard_damaged_training
from training.predictions.scheduling import request_predictions
from training.rounds.jobs import ROUND_PIECE
from training.rounds.lifecycle import start_follower
from training.rounds.models import Round
from training.rounds.proposal import data_for
from training.rounds.slide_errors import naming_unreadable_slides
from training.rounds.snapshot_records import SnapshotSlide
from training.rounds.snapshots import dataset_of, validation_key
from training.rounds.training_lock import machine_training_lock
from training.rounds.usage import used_entries
from training.splits.locks import lock_splits, splits_by_case
from training.versions import gate
from training.versions.calibration import adopt_call_rule, find_call_rule, uncalibrated_rule
from training.versions.cards import build_card, evaluate, keep_part
from training.versions.integrity import require_intact
from training.versions.models import ModelVersion
from training.versions.promotion import make_promoted
from training.versions.redaction import HiddenSlides

TRAINING_SHARE = 0.9  # of a round's progress
CHECK_SPLITS_SECONDS = 10


class _Overtaken(Exception):
    pass


def _data_of(this: Round) -> Dataset:
    earlier = this.earlier and this.earlier.round
    return dataset_of(this.snapshot, this.project, earlier.snapshot if earlier else None)


def run_round(run: Run, arguments: NoArguments) -> dict[str, Any]:
    this = Round.objects.get(job=run.job)
    data = _data_of(this)
    with naming_unreadable_slides(this.project):
        version = ModelVersion.objects.filter(round=this).first() or _make_draft(this, data, run)
        if "outcome" not in version.gate:
            run.give_way()
            try:
                _judge(this, version, data, run)
            except _Overtaken:
                with run.fenced():
                    version.verdict = "A draft. The next version came before this one was through the gate."
                    version.save(update_fields=["verdict"])
    caveats = [*this.plan_caveats(), *version.evaluation.caveats]
    return {
        "summary": version.verdict,
        "version": version.number,
        "promoted": version.promoted,
        "skipped": this.skipped,
        "learnt": this.summary,
        "reserved": this.reserved,
        "notes": HiddenSlides(run.job.created_by, this.project).sentences(caveats),
        "metrics": to_json(version.evaluation.estimates),
        "tables": to_json(version.evaluation.tables),
    }


def _used_entries(this: Round, data: Dataset) -> list[SnapshotSlide]:
    return used_entries(this.snapshot, data, get_method(this.method), this.plans)


def _work_of(this: Round, part: Part, data: Dataset) -> tuple[Dataset, Plan, Path]:
    """What a part's `fit` is given."""
    plan, own = this.plans[part.name], data_for(part, data)
    if this.earlier:
        require_intact(this.earlier)
    if plan.continues and this.earlier:
        own = replace(own, earlier=this.earlier.folder / part.name)
    folder = ModelVersion(project=this.project, number=this.number).folder / part.name
    folder.mkdir(parents=True, exist_ok=True)
    return own, plan, folder


def run_round_piece(run: Run, arguments: dict[str, Any]) -> dict[str, Any]:
    this, wanted = Round.objects.get(job=run.job.parent_id), run.job.arguments
    part = next(part for part in get_method(this.method).parts if part.name == wanted["part"])
    data = _data_of(this)
    own, plan, folder = _work_of(this, part, data)
    with machine_training_lock(run), naming_unreadable_slides(this.project):
        part.fit_piece(own, plan, wanted["piece"], folder, _training_reporter(this, data, run, 0, 1))
    return {}


def _share_out(this: Round, parts: Sequence[Part], run: Run) -> None:
    """The longest pieces go first, so that several workers end at about the same time."""
    plans = {part: plan for part in parts if not (plan := this.plans[part.name]).keeps}
    for part, plan in plans.items():
        part.prepare(plan)
    whole = max(1e-9, sum(plan.seconds for plan in plans.values()))
    pieces = [
        Piece(f"{this}: {name}", {"part": part.name, "piece": name}, TRAINING_SHARE * seconds / whole)
        for part, plan in plans.items()
        for name, seconds in plan.pieces.items()
    ]
    run.share_out(ROUND_PIECE, sorted(pieces, key=lambda piece: -piece.share))


def _make_draft(this: Round, data: Dataset, run: Run) -> ModelVersion:
    """Splits are locked only with the version, so that a round that makes none leaves its cases free."""
    entries = _used_entries(this, data)
    splits_by_case(this.project, entries)
    card, unscored = build_card(this, data), Evaluation([])
    version = ModelVersion(project=this.project, round=this, number=this.number, card=card, evaluation=unscored)
    parts = card.parts
    _share_out(this, parts, run)
    with machine_training_lock(run):
        for index, part in enumerate(parts):
            discard_damaged_training(version.folder / part.name)
            if not (done := version.folder / part.name / FITTED_FILE).exists():
                (own, plan, folder), share = _work_of(this, part, data), TRAINING_SHARE / len(parts)
                if plan.keeps and this.earlier:
                    keep_part(part, this.earlier, version)
                else:
                    part.fit(own, plan, folder, _training_reporter(this, data, run, index * share, share))
                done.touch()
    write_card(version.folder, card)
    record_checksums(version.folder, CARD_FILE, *card.plans)
    with run.fenced(exclusive=True):
        lock_splits(this.project, entries)
        version.save()
        request_predictions(this.project, parent=run.job, only_open=True)
        run.set_priority(priorities.JUDGING)
        start_follower(this)
    return version


def _judge(this: Round, version: ModelVersion, data: Dataset, run: Run) -> None:
    """Calibrating scans whole slides, so a quick round does it last of all work, and only if it is to be promoted."""
    key, fleeting = validation_key(this.snapshot), this.automatic or this.preset == "quick"

    def stop_if_overtaken() -> None:
        if fleeting and this.project.versions.filter(number__gt=this.number).exists():
            raise _Overtaken

    stop_if_overtaken()
    if key not in version.gate_scores:
        report = _reporter(this, run, 0.9, 0.03, "Validating")
        version.evaluation = evaluate(version, data, key, report)
        version.gate_scores[key] = gate.scores_of(version, version.evaluation)
        with run.fenced():
            version.save(update_fields=["evaluation", "gate_scores"])
    gate.score_rivals(version, data, key, _reporter(this, run, 0.93, 0.02, "Comparing with earlier versions"))
    rule = uncalibrated_rule(version, data, _reporter(this, run, 0.95, 0, "Measuring how its training slides look"))
    with run.fenced(exclusive=True):
        adopt_call_rule(version, rule)
        request_predictions(this.project, parent=run.job)
        if not gate.judge(version, key) and fleeting:
            version.save(update_fields=["verdict", "gate"])
            return
        run.set_priority(priorities.IDLE if fleeting else priorities.CALIBRATING)
    run.give_way()

    def calibrating(fraction: float, message: str = "", curves: Mapping[str, float] | None = None) -> None:
        _reporter(this, run, 0.95, 0.05, "Calibrating")(fraction, message)
        stop_if_overtaken()

    rule = find_call_rule(version, rule, data, calibrating)
    with run.fenced(exclusive=True):
        adopt_call_rule(version, rule, final=True)
        if gate.judge(version, key):
            make_promoted(version, by=None)
        version.save(update_fields=["verdict", "gate"])
        request_predictions(this.project, parent=run.job)


def _training_reporter(this: Round, data: Dataset, run: Run, start: float, share: float) -> Reporter:
    """Also ends the round soon after one of its cases has been moved, and not only after hours of training."""
    of_round = _reporter(this, run, start, share, "Training")
    entries = _used_entries(this, data)
    checked_at = time.monotonic()

    def report(fraction: float, message: str = "", curves: Mapping[str, float] | None = None) -> None:
        nonlocal checked_at
        of_round(fraction, message, curves)
        if time.monotonic() - checked_at >= CHECK_SPLITS_SECONDS:
            splits_by_case(this.project, entries)
            checked_at = time.monotonic()

    return report


def _reporter(this: Round, run: Run, start: float, share: float, title: str) -> Reporter:
    of_job = stage(reporter_of(run, title), start, share)

    def report(fraction: float, message: str = "", curves: Mapping[str, float] | None = None) -> None:
        of_job(fraction, message)
        if curves:
            with run.fenced(exclusive=True):
                this.refresh_from_db(fields=["curves"])  # other pieces add theirs
                for name, value in curves.items():
                    earlier = [point for point in this.curves.get(name, []) if point[0] < fraction]  # after a resume
                    this.curves[name] = [*earlier, [fraction, value]]
                this.save(update_fields=["curves"])

    return report
