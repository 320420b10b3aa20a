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
from coverslip.files import write_json
from coverslip.jobs.models import ACTIVE, Queue
from coverslip.jobs.queue import job_kind, submit
from coverslip.jobs.running import Run
from coverslip.projects.access import lock
from coverslip.projects.models import Project, Split
from training import promotion
from training.methods.calls import CallRule, calibrate
from training.methods.data import NEGATIVE, POSITIVE, Dataset
from training.methods.interface import Plan, Reporter
from training.methods.scanning import Model, Scan
from training.models import ModelVersion, Round, model_folder, prediction_folder
from training.planning import data_for, propose_round
from training.predictions import request_predictions
from training.snapshots import dataset_of, validation_key
from training.versions import describe, load_model, parts_of

ROUND_PRIORITY = 20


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
        job = submit(round_job, project=project, title=f"Round {number}", arguments={}, by=by, priority=ROUND_PRIORITY)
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
    version = ModelVersion.objects.filter(round=this).first() or _make_version(this, run)
    metrics = {metric["key"]: metric["value"] for metric in version.evaluation["metrics"]}
    return {
        "summary": version.verdict,
        "version": version.number,
        "promoted": version.promoted,
        "skipped": this.skipped,
        "metrics": metrics,
    }


def _make_version(this: Round, run: Run) -> ModelVersion:
    project, folder = this.project, model_folder(this.project_id, this.number)
    data = dataset_of(this.snapshot, project)
    card = describe(this, data)
    parts = parts_of(card)
    with _only_training_on_this_machine(run):
        for index, part in enumerate(parts):
            if not (done := folder / part.name / "fitted").exists():
                done.parent.mkdir(parents=True, exist_ok=True)
                report = _reporter(this, run, 0.9 * index / len(parts), 0.9 / len(parts), "Training")
                part.fit(data_for(part, data), Plan(**this.plans[part.name]), done.parent, report)
                done.touch()

    model = load_model(card, folder)
    evaluation: dict[str, Any] = {"metrics": [], "tables": [], "mistakes": []}
    for part, predictor in zip(parts, model.predictors, strict=True):
        if (own := data_for(part, data)).validation:
            report = _reporter(this, run, 0.9, 0.03, "Validating")
            for name, items in asdict(part.evaluate(predictor, own, folder / "pictures", report)).items():
                evaluation[name] += items
    rule = _calibrate(this, model, data, parts[0].starting_threshold, _reporter(this, run, 0.93, 0.04, "Calibrating"))
    card["call_rule"] = asdict(rule)
    write_json(folder / "card.json", card)

    key = validation_key(this.snapshot)
    version = ModelVersion(project=project, round=this, number=this.number, card=card, evaluation=evaluation)
    version.gate_scores = {key: promotion.gate_metrics(parts, evaluation["metrics"])}
    promotion.rescore_rivals(version, data, key, _reporter(this, run, 0.97, 0.03, "Comparing with earlier versions"))
    with run.fenced():
        lock(project)
        version.save()
        promotion.apply_gate(version, key)
        request_predictions(project, parent=run.job)
    return version


def _calibrate(this: Round, model: Model, data: Dataset, start: float, report: Reporter) -> CallRule:
    """Scans labelled held-out slides into the folders where their predictions will find the work done."""
    slides, scores = [each for each in data.calibration if each.label in (POSITIVE, NEGATIVE)], []
    for done, example in enumerate(slides if any(each.label == POSITIVE for each in slides) else []):
        scan = Scan(
            model, example.image, prediction_folder(this.project_id, this.number, example.id, example.image.mpp)
        )
        for index, cell in enumerate(scan.cells):
            report((done + index / len(scan.cells)) / len(slides))
            scan.region(cell)
        if (score := scan.finish()[0].score) is not None:
            scores.append((score, example.label == POSITIVE))
    return calibrate(scores, sensitivity=this.project.sensitivity, start=start)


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
