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
from training import gate, priorities
from training.calibration import adopt_call_rule, find_call_rule, uncalibrated_rule
from training.methods.data import Dataset
from training.methods.interface import Plan, Reporter
from training.methods.results import Evaluation
from training.models import ModelVersion, Round
from training.planning import data_for
from training.predictions import request_predictions
from training.promotion import make_promoted
from training.snapshots import dataset_of, validation_key
from training.starting import ROUND_JOB, start_follower
from training.versions import describe, evaluate, keep_part, parts_of


class _Overtaken(Exception):
    pass


@job_kind(ROUND_JOB, Queue.TRAIN)
def round_job(run: Run) -> dict[str, Any]:
    this = Round.objects.get(job=run.job)
    earlier = this.earlier and this.earlier.round
    data = dataset_of(this.snapshot, this.project, earlier.snapshot if earlier else None)
    version = ModelVersion.objects.filter(round=this).first() or _make_draft(this, data, run)
    if not version.verdict:
        run.give_way()
        try:
            _judge(this, version, data, run)
        except _Overtaken:
            with run.fenced():
                version.verdict = "A draft. The next version came before this one was through the gate."
                version.save(update_fields=["verdict"])
    return {
        "summary": version.verdict,
        "version": version.number,
        "promoted": version.promoted,
        "skipped": this.skipped,
        "notes": [caveat for each in (*this.plans.values(), version.evaluation) for caveat in each["caveats"]],
        "metrics": {metric["key"]: metric["value"] for metric in version.evaluation["metrics"]},
    }


def _make_draft(this: Round, data: Dataset, run: Run) -> ModelVersion:
    card, unscored = describe(this, data), asdict(Evaluation([]))
    version = ModelVersion(project=this.project, round=this, number=this.number, card=card, evaluation=unscored)
    parts = parts_of(card)
    with only_training_on_this_machine(run):
        for index, part in enumerate(parts):
            if not (done := version.folder / part.name / "fitted").exists():
                done.parent.mkdir(parents=True, exist_ok=True)
                plan, own = Plan(**this.plans[part.name]), data_for(part, data)
                if plan.keeps and this.earlier:
                    keep_part(part, this.earlier, version)
                    continue
                if plan.continues and this.earlier:
                    own = replace(own, earlier=this.earlier.folder / part.name)
                part.fit(
                    own, plan, done.parent, _reporter(this, run, 0.9 * index / len(parts), 0.9 / len(parts), "Training")
                )
                done.touch()
    write_json(version.folder / "card.json", card)
    with run.fenced(exclusive=True):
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
    rule = uncalibrated_rule(version, data)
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

    rule = find_call_rule(version, data, calibrating)
    with run.fenced(exclusive=True):
        adopt_call_rule(version, rule, final=True)
        if gate.judge(version, key):
            make_promoted(version, by=None)
        version.save(update_fields=["verdict", "gate"])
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
def only_training_on_this_machine(run: Run) -> Iterator[None]:
    """A job that pauses for a more urgent one lends it its turn."""
    turn = filelock.FileLock(settings.HOME / f"training-{socket.gethostname()}.lock", is_singleton=True)
    while True:
        try:
            turn.acquire(timeout=1)
            break
        except filelock.Timeout:
            run.report(0, "Waiting for another training on this machine")
    try:
        yield
    finally:
        turn.release()
