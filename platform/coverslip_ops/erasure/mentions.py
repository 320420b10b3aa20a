"""Rows that stay, but speak of what is erased. Going through them a second time changes nothing more."""

from typing import Any

from django.db.models import Model

from coverslip.jobs.models import Job
from coverslip.jobs.queue import stop_jobs
from coverslip.projects.models import Project
from coverslip_ops.erasure.jobs import ERASE
from coverslip_ops.erasure.names import Names
from coverslip_ops.erasure.target import Target
from training.methods.inference.loader import Card
from training.predictions.jobs import PREDICT_SLIDE
from training.rounds.snapshots import Snapshot


def former_case_names(project: Project, target: Target) -> list[str]:
    """Those under which rounds knew its slides, if no case has them any more."""
    rows = (rows.values_list("snapshot", flat=True).iterator(1) for rows in (project.rounds, project.cross_validations))
    entries = (entry for snapshots in rows for snapshot in snapshots for entry in snapshot["slides"])
    named = {entry["case"] for entry in entries if entry["id"] in target.slides}
    return sorted(named - set(project.cases.values_list("name", flat=True)))


def remove_mentions(project: Project, target: Target, names: Names) -> list[int]:
    """Call with the project locked. Returns the versions that have changed, whose files then have to follow."""
    for this in project.rounds.iterator(1):
        _change(this, snapshot=_snapshot(this.snapshot, target, names), plans=_plans(this.plans, names))
    for tried in project.cross_validations.iterator(1):
        _change(tried, snapshot=_snapshot(tried.snapshot, target, names), **_without(names, tried, "evaluation"))
    changed = [
        each.pk
        for each in project.versions.iterator(1)
        if _change(
            each, card=_card(each.card, target, names), **_without(names, each, "evaluation", "gate_scores", "gate")
        )
    ]
    for job in project.jobs.exclude(kind__in=[PREDICT_SLIDE.name, ERASE.name]).iterator():
        if _change(job, **_without(names, job, "arguments")):
            stop_jobs(Job.objects.filter(pk=job.pk))
        _change(job, **_without(names, job, "title", "message", "cause", "result"))
    project.jobs.filter(kind=PREDICT_SLIDE.name, arguments__slide__in=target.slides).exclude(state="running").delete()
    for batch in project.annotation_imports.iterator():
        _change(
            batch,
            paths=names.document(batch.paths, "paths"),
            **_without(names, batch, "title", "slide_name", "preview"),
        )
    for each in (*project.studies.all(), *project.assignments.all()):
        _change(each, **_without(names, each, "name", "instructions"))
    return changed


def _without(names: Names, row: Model, *columns: str) -> dict[str, Any]:
    return {column: names.document(getattr(row, column)) for column in columns}


def _change(row: Model, **columns: Any) -> bool:
    changes = {name: value for name, value in columns.items() if value != getattr(row, name)}
    for name, value in changes.items():
        longest = getattr(row._meta.get_field(name), "max_length", None)
        setattr(row, name, value[:longest] if longest else value)
    row.save(update_fields=changes)
    return bool(changes)


def _snapshot(snapshot: Snapshot, target: Target, names: Names) -> Snapshot:
    """A slide that has since moved to another case stays."""
    entries = (entry for entry in snapshot["slides"] if entry["id"] not in target.slides)
    return snapshot | {"slides": [each | {"case": _case(each["case"], target, names)} for each in entries]}


def _case(name: str, target: Target, names: Names) -> str:
    return target.stand_in if names.is_case(name) else name


def _plans(plans: dict[str, Any], names: Names) -> dict[str, Any]:
    return {part: plan | {"caveats": names.document(plan["caveats"])} for part, plan in plans.items()}


def _card(card: Card, target: Target, names: Names) -> Card:
    changes: Card = {"plans": _plans(card["plans"], names)}
    for member in ("learnt_from", "tuned_on"):
        changes[member] = [_case(name, target, names) for name in card[member]]
    for member, gone in (("seen_cases", target.cases), ("seen_slides", target.slides), ("seen_files", target.digests)):
        if member in card:
            changes[member] = [each for each in card[member] if each not in gone]
    if use := target.use_by(card):
        said = f"It {use} {target.noun} no. {target.number}, which was erased on {target.day}."
        changes["erased"] = [*card.get("erased", ()), said]
    return card | changes
