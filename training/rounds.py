"""A round: snapshot, train, validate, calibrate, and hand the new version to the gate."""

import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import filelock
from django.conf import settings
from django.db import transaction
from django.db.models import Max

from coverslip.accounts.models import User
from coverslip.audit.events import record
from coverslip.errors import CoverslipError
from coverslip.jobs.models import ACTIVE, Queue
from coverslip.jobs.queue import job_kind, submit
from coverslip.jobs.running import Run
from coverslip.projects.access import lock
from coverslip.projects.models import Project, Split
from training import promotion
from training.calibration import adopt_call_rule, find_call_rule
from training.methods.data import Dataset
from training.methods.interface import Plan, Reporter
from training.models import ModelVersion, Round
from training.planning import data_for, propose_round
from training.predictions import OPEN_PRIORITY, request_predictions
from training.snapshots import dataset_of, validation_key
from training.versions import describe, evaluate, parts_of

ROUND_PRIORITY, JUDGING_PRIORITY = OPEN_PRIORITY + 10, OPEN_PRIORITY - 5


def start_round(
    *, project: Project, by: User | None, preset: str = "standard", method: str = "", seed: int = 0,
    minutes: float | None = None,
) -> Round:  # fmt: skip
    with transaction.atomic():
        lock(project)
        if running := project.rounds.filter(job__state__in=ACTIVE).first():
            raise CoverslipError(f"{running} is still under way. Wait for it, or cancel it.")
        proposal = propose_round(project, method)
        plans = proposal.plans(preset, seed=seed, minutes=minutes)
        for split in Split:
            cases = {entry["case_id"] for entry in proposal.snapshot["slides"] if entry["split"] == split}
            project.cases.filter(pk__in=cases).update(split=split, split_fixed=True)
        number = 1 + (project.rounds.aggregate(last=Max("number"))["last"] or 0)
        job = submit(
            round_job,
            project=project,
            title=f"Round {number}",
            arguments={},
            by=by,
            priority=ROUND_PRIORITY,
            merge_key=f"round:{project.pk}",
        )
        started = project.rounds.create(
            number=number,
            job=job,
            method=proposal.method,
            preset=preset,
            seed=seed,
            snapshot=proposal.snapshot,
            plans={name: asdict(plan) for name, plan in plans.items()},
            skipped=proposal.skipped,
        )
        record(by, "started round", started, preset=preset, method=proposal.method)
    return started


@job_kind("round", Queue.TRAIN)
def round_job(run: Run) -> dict[str, Any]:
    this = Round.objects.get(job=run.job)
    data = dataset_of(this.snapshot, this.project)
    version = ModelVersion.objects.filter(round=this).first() or _make_draft(this, data, run)
    if not version.verdict:
        _judge(this, version, data, run)
    return {
        "summary": version.verdict,
        "version": version.number,
        "promoted": version.promoted,
        "skipped": this.skipped,
        "metrics": {metric["key"]: metric["value"] for metric in version.evaluation["metrics"]},
    }


def _make_draft(this: Round, data: Dataset, run: Run) -> ModelVersion:
    version = ModelVersion(project=this.project, round=this, number=this.number, card=describe(this, data))
    parts = parts_of(version.card)
    with _only_training_on_this_machine(run):
        for index, part in enumerate(parts):
            if not (done := version.folder / part.name / "fitted").exists():
                done.parent.mkdir(parents=True, exist_ok=True)
                report = _reporter(this, run, 0.9 * index / len(parts), 0.9 / len(parts), "Training")
                part.fit(data_for(part, data), Plan(**this.plans[part.name]), done.parent, report)
                done.touch()
    version.evaluation = evaluate(
        version, data, version.folder / "pictures", _reporter(this, run, 0.9, 0.03, "Validating")
    )
    version.gate_scores = {validation_key(this.snapshot): promotion.gate_metrics(version, version.evaluation)}
    with run.fenced():
        lock(this.project)
        version.save()
        request_predictions(this.project, parent=run.job, only_open=True)
        run.set_priority(JUDGING_PRIORITY)
    return version


def _judge(this: Round, version: ModelVersion, data: Dataset, run: Run) -> None:
    """Whole slides take long to scan, so this steps back for any overlay that somebody is waiting for."""

    def politely(report: Reporter) -> Reporter:
        def step(fraction: float, message: str = "", curves: Mapping[str, float] | None = None) -> None:
            run.give_way()
            report(fraction, message)

        return step

    key = validation_key(this.snapshot)
    rule = find_call_rule(version, data, politely(_reporter(this, run, 0.93, 0.04, "Calibrating")))
    promotion.rescore_rivals(
        version, data, key, politely(_reporter(this, run, 0.97, 0.03, "Comparing with earlier versions"))
    )
    with run.fenced():
        lock(this.project)
        adopt_call_rule(version, rule)
        promotion.apply_gate(version, key)
        request_predictions(this.project, parent=run.job)


def _reporter(this: Round, run: Run, start: float, share: float, stage: str) -> Reporter:
    def report(fraction: float, message: str = "", curves: Mapping[str, float] | None = None) -> None:
        run.report(start + share * fraction, message or stage)
        if curves:
            for name, value in curves.items():
                earlier = [point for point in this.curves.get(name, []) if point[0] < fraction]  # after a resume
                this.curves[name] = [*earlier, [fraction, value]]
            with run.fenced():
                this.save(update_fields=["curves"])

    return report


@contextmanager
def _only_training_on_this_machine(run: Run) -> Iterator[None]:
    turn = filelock.FileLock(settings.HOME / f"training-{socket.gethostname()}.lock")
    while not turn.is_locked:
        try:
            turn.acquire(timeout=1)
        except filelock.Timeout:
            run.report(0, "Waiting for another training on this machine")
    try:
        yield
    finally:
        turn.release()
