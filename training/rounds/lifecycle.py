"""Asking for rounds, and merging the requests that come while one trains."""

from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import Max

from annotations.labels.models import Label
from annotations.shapes.models import Revision
from coverslip.accounts.models import User
from coverslip.audit.events import record
from coverslip.errors import CoverslipError
from coverslip.jobs.models import ACTIVE
from coverslip.jobs.queue import submit
from coverslip.projects.access import lock
from coverslip.projects.models import Project, Split
from training import priorities
from training.methods.interface import PRESETS, Plan
from training.methods.registry import get_method, method_within
from training.rounds.draft_withdrawal import withdraw_stranded_drafts
from training.rounds.jobs import ROUND
from training.rounds.models import Round
from training.rounds.proposal import NotReady, Proposal, propose_round
from training.rounds.snapshots import current_classes
from training.splits.reservation import reserves_by_itself, store_test_cases
from training.versions.cards import next_number
from training.versions.redaction import HiddenSlides

PLANNING_ATTEMPTS = 3


class StillTraining(CoverslipError):
    pass


def training_round(project: Project) -> Round | None:
    """The round that has yet to make its version. Once it has, the next may start while it is judged."""
    return project.rounds.filter(job__state__in=ACTIVE, version=None).defer("snapshot").first()


def round_under_way(project: Project) -> Round | None:
    """The newest that trains or is being judged."""
    under_way = project.rounds.filter(job__state__in=ACTIVE).select_related("job")
    return under_way.defer("snapshot", "curves").first()


def round_before_predictions(project: Project) -> Round | None:
    """One that trains, or whose draft is being judged. Until then, only slides that are open are predicted."""
    under_way = project.rounds.filter(job__state__in=ACTIVE, job__priority__gte=priorities.JUDGING)
    return under_way.defer("snapshot").first()


def start_round(
    *, project: Project, by: User | None, preset: str = "standard", method: str = "", seed: int = 0,
    minutes: float | None = None, automatic: bool = False, untrained: bool = False,
    options: dict[str, str] | None = None,
) -> Round:  # fmt: skip
    """Plans before it takes the lock: in a large project that is slow, and on SQLite every save would wait."""
    asked = {"preset": preset, "seed": seed, "minutes": minutes, "options": options or {}, "automatic": automatic}
    for _ in range(PLANNING_ATTEMPTS):
        withdraw_stranded_drafts(project)
        _require_none_training(project)
        (last_revision, last_label), lineage = latest_ids(), _lineage(project)
        proposal = _ready_proposal(project, by, method, untrained=untrained)
        plans = proposal.plans(preset, seed=seed, minutes=minutes, options=options)
        with transaction.atomic():
            lock(project)
            _require_none_training(project)
            if lineage == _lineage(project) and _still_holds(proposal, project):
                return _store(project, proposal, plans, by, last_revision=last_revision, last_label=last_label, **asked)
    raise CoverslipError("Cases, classes or versions kept changing while the round was planned. Start it again.")


def _ready_proposal(project: Project, by: User | None, method: str, *, untrained: bool = False) -> Proposal:
    proposal = propose_round(project, method, untrained=untrained)
    if proposal.problems:
        raise NotReady(HiddenSlides(by, project).problems(proposal.problems))
    return proposal


def _lineage(project: Project) -> tuple[int, int, datetime | None]:
    """It changes with the version that a round continues from: when one comes or goes, or is rolled back to."""
    chosen = project.versions.filter(promoted=True, gate__chosen=True)
    return next_number(project), project.versions.count(), chosen.values_list("promoted_at", flat=True).first()


def _require_none_training(project: Project) -> None:
    if running := training_round(project):
        raise StillTraining(f"{running} is still under way. Wait for it, or cancel it.")


def _still_holds(proposal: Proposal, project: Project) -> bool:
    """Whether its slides, splits and classes are as they were. New shapes and labels wait for the next round."""
    if proposal.test_cases:
        still_free = project.cases.filter(pk__in=proposal.test_cases, split="").count()
        if still_free < len(proposal.test_cases) or not reserves_by_itself(project):
            return False
    snapshot = proposal.snapshot
    facts = ("id", "case_id", "mpp", "stain", "cell_px")
    splits = {row[1:]: row[0] for row in project.slides.order_by().values_list("case__split", *facts)}
    classes = current_classes(project)
    return all(each in classes for each in snapshot.classes) and all(
        splits.get((entry.id, entry.case_id, entry.mpp, entry.stain, entry.cell_px)) in ("", entry.split)
        for entry in snapshot.slides
    )


def _store(project: Project, proposal: Proposal, plans: dict[str, Plan], by: User | None, **asked: Any) -> Round:
    entries = proposal.snapshot.slides
    store_test_cases(project, proposal.test_cases, by)
    number = next_number(project)
    about: dict[str, Any] = {"title": f"Round {number}", "arguments": {}, "priority": priorities.TRAINING}
    about["wants_gpu"] = get_method(proposal.method).wants_gpu(asked["preset"])
    started = project.rounds.create(
        number=number,
        job=submit(ROUND, project=project, by=by, **about),
        method=proposal.method,
        snapshot=proposal.snapshot,
        plans=plans,
        skipped=proposal.skipped,
        summary=proposal.summary,
        reserved=len(proposal.test_cases),
        earlier=proposal.earlier if any(plan.continues or plan.keeps for plan in plans.values()) else None,
        effort=sum(len(each.revisions) + bool(each.label) for each in entries if each.split == Split.TRAIN),
        **asked,
    )
    record(by, "started round", started, preset=started.preset, method=proposal.method)
    return started


def request_round(*, project: Project, by: User | None, preset: str = "standard", **options: Any) -> Round:
    """Start a round. While one trains, all requests merge into a single one to follow it: the most thorough.

    A request that would only repeat the round under way, as a second click does, gets that round.
    """
    if repeated := _repeated_round(project, preset, **options):
        return repeated
    with suppress(StillTraining):
        return start_round(project=project, by=by, preset=preset, **options)
    if repeated := _repeated_round(project, preset, **options):  # two clicks were planned at the same time
        return repeated
    # Say now what would stand in its way.
    _ready_proposal(project, by, options.get("method", "")).plans(preset, options=options.get("options"))
    with transaction.atomic():
        lock(project)
        if running := training_round(project):
            if PRESETS.index(preset) >= PRESETS.index((running.followed_by or {"preset": preset})["preset"]):
                running.followed_by = {"preset": preset, "by": by and by.pk, **options}
                running.save(update_fields=["followed_by"])
            return running
    return request_round(project=project, by=by, preset=preset, **options)


def _repeated_round(
    project: Project, preset: str, method: str = "", seed: int = 0, minutes: float | None = None,
    options: dict[str, str] | None = None,
) -> Round | None:  # fmt: skip
    """The newest round, if it is under way and was asked for in the same way, on the same labels."""
    newest = project.rounds.select_related("job").defer("snapshot").first()
    if newest is None or not newest.job.active or newest.job.cancel_requested or newest.automatic:
        return None
    method = method_within(method, project.method)
    if (newest.preset, newest.method, newest.seed, newest.minutes) != (preset, method, seed, minutes):
        return None
    checked = get_method(method).checked
    if checked(newest.options) != checked(options):
        return None
    return newest if propose_round(project, method).snapshot == newest.snapshot else None


@transaction.atomic
def suggest_from_the_start(project: Project) -> None:
    """For when slides have come in: a method that needs no labels to find things gives labelling a head start."""
    lock(project)
    if get_method(project.method).starts_untrained and project.slides.exists() and next_number(project) == 1:
        start_round(project=project, by=None, untrained=True)


def start_follower(this: Round) -> None:
    """After this transaction, if there is one, so that planning holds no lock."""
    transaction.on_commit(partial(_start_follower, this))


def _start_follower(this: Round) -> None:
    this.refresh_from_db(fields=["followed_by"])
    if not (options := dict(this.followed_by or {})):
        return
    by = User.objects.filter(pk=options.pop("by")).first()
    with suppress(CoverslipError):  # the page of rounds says what stands in the way
        request_round(project=this.project, by=by, **options)
    Round.objects.filter(pk=this.pk).update(followed_by=None)  # last, so that a worker that dies loses no request


def latest_ids() -> tuple[int, int]:
    revision, label = (model.objects.aggregate(last=Max("id", default=0))["last"] for model in (Revision, Label))
    return revision, label
