"""A round's job: train, show the draft, validate, calibrate, and hand the version to the gate."""

import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any

import filelock
from django.conf import settings

from coverslip.files import write_json
from coverslip.jobs.models import Queue
from coverslip.jobs.queue import job_kind
from coverslip.jobs.running import Run
from coverslip.projects.access import lock
from training import gate, priorities
from training.calibration import adopt_call_rule, find_call_rule
from training.methods.data import Dataset
from training.methods.interface import Evaluation, Plan, Reporter
from training.models import ModelVersion, Round
from training.planning import data_for
from training.predictions import request_predictions
from training.promotion import make_promoted
from training.snapshots import dataset_of, validation_key
from training.starting import ROUND_JOB, start_follower
from training.versions import describe, evaluate, parts_of


@job_kind(ROUND_JOB, Queue.TRAIN)
def round_job(run: Run) -> dict[str, Any]:
    this = Round.objects.get(job=run.job)
    earlier = this.earlier and this.earlier.round
    data = dataset_of(this.snapshot, this.project, earlier.snapshot if earlier else None)
    version = ModelVersion.objects.filter(round=this).first() or _make_draft(this, data, run)
    if not version.verdict:
        run.give_way()
        _judge(this, version, data, run)
    return {
        "summary": version.verdict,
        "version": version.number,
        "promoted": version.promoted,
        "skipped": this.skipped,
        "metrics": {metric["key"]: metric["value"] for metric in version.evaluation["metrics"]},
    }


def _make_draft(this: Round, data: Dataset, run: Run) -> ModelVersion:
    card, unscored = describe(this, data), asdict(Evaluation([]))
    version = ModelVersion(project=this.project, round=this, number=this.number, card=card, evaluation=unscored)
    parts = parts_of(card)
    with _only_training_on_this_machine(run):
        for index, part in enumerate(parts):
            if not (done := version.folder / part.name / "fitted").exists():
                done.parent.mkdir(parents=True, exist_ok=True)
                plan, own = Plan(**this.plans[part.name]), data_for(part, data)
                if plan.continues and this.earlier:
                    own = replace(own, earlier=this.earlier.folder / part.name)
                part.fit(
                    own, plan, done.parent, _reporter(this, run, 0.9 * index / len(parts), 0.9 / len(parts), "Training")
                )
                done.touch()
    write_json(version.folder / "card.json", card)
    with run.fenced():
        lock(this.project)
        version.save()
        request_predictions(this.project, parent=run.job, only_open=True)
        run.set_priority(priorities.JUDGING)
        start_follower(this)
    return version


def _judge(this: Round, version: ModelVersion, data: Dataset, run: Run) -> None:
    """Nothing calls a slide by an automatic draft, so that is calibrated only if an admin promotes it."""
    key, rule = validation_key(this.snapshot), None
    if this.automatic and this.project.versions.filter(number__gt=this.number).exists():
        with run.fenced():
            version.verdict = "An automatic draft. The next one came before it was validated."
            version.save(update_fields=["verdict"])
        return
    if key not in version.gate_scores:
        version.evaluation = evaluate(
            version, data, version.folder / "pictures", _reporter(this, run, 0.9, 0.03, "Validating")
        )
        version.gate_scores[key] = gate.scores_of(version, version.evaluation)
        with run.fenced():
            version.save(update_fields=["evaluation", "gate_scores"])
    if not this.automatic:
        rule = find_call_rule(version, data, _reporter(this, run, 0.93, 0.04, "Calibrating"))
    gate.score_rivals(version, data, key, _reporter(this, run, 0.97, 0.03, "Comparing with earlier versions"))
    with run.fenced():
        lock(this.project)
        if rule:
            adopt_call_rule(version, rule)
        if gate.judge(version, key):
            make_promoted(version, by=None)
        request_predictions(this.project, parent=run.job)


def _reporter(this: Round, run: Run, start: float, share: float, stage: str) -> Reporter:
    def report(fraction: float, message: str = "", curves: Mapping[str, float] | None = None) -> None:
        run.let_through()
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
