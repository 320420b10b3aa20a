"""Starting rounds. Requests that come while a round trains merge into one follow-up round."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import NamedTuple, TypedDict, Unpack

from django.db import transaction
from django.db.models import Max

from annotations.labels.models import Label
from annotations.shapes.models import Revision
from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.jobs.kinds import NoArguments
from coverslip.jobs.models import ACTIVE_STATES
from coverslip.jobs.queue import submit
from coverslip.projects.access import lock_project
from coverslip.projects.models import Project
from training import priorities
from training.methods.interface import PRESETS, Plan
from training.methods.registry import get_method, resolve_method_name
from training.rounds.draft_withdrawal import withdraw_stranded_drafts
from training.rounds.jobs import ROUND
from training.rounds.models import Round
from training.rounds.proposal import NotReady, Proposal, is_still_valid, propose_round
from training.splits.reservation import store_test_cases
from training.versions.cards import next_version_number
from training.versions.redaction import HiddenSlides

PLANNING_ATTEMPTS = 3


class StillTraining(CoverslipError):
    """A round cannot start, because another one is training."""


class RoundChoices(TypedDict, total=False):
    """What a request for a round may choose besides the preset."""

    method: str
    seed: int
    minutes: float | None
    options: dict[str, str] | None


class LatestIds(NamedTuple):
    """The highest ids of revisions and labels at some moment. Rows with higher ids came later."""

    revision: int
    label: int


@dataclass(frozen=True)
class _RoundSettings:
    preset: str
    seed: int
    minutes: float | None
    options: dict[str, str]
    automatic: bool


def round_in_training(project: Project) -> Round | None:
    """The active round that has no version yet. Once it has one, the next round may start."""
    return project.rounds.filter(job__state__in=ACTIVE_STATES, version=None).defer("snapshot").first()


def round_under_way(project: Project) -> Round | None:
    """The newest round whose job is active, at any stage."""
    under_way = project.rounds.filter(job__state__in=ACTIVE_STATES).select_related("job")
    return under_way.defer("snapshot", "curves").first()


def round_delaying_predictions(project: Project) -> Round | None:
    """The round that is training or being judged. Until it is through, only open slides are predicted."""
    under_way = project.rounds.filter(job__state__in=ACTIVE_STATES, job__priority__gte=priorities.JUDGING)
    return under_way.defer("snapshot").first()


def request_round(
    *, project: Project, by: User | None, preset: str = "standard", **choices: Unpack[RoundChoices]
) -> Round:
    """Start a round or, if one is training, return that one and store the request as its follow-up.

    A request that would only repeat the round under way, as a second click does, gets that round.
    """
    if duplicate := _find_duplicate(project, preset, **choices):
        return duplicate
    with suppress(StillTraining):
        return start_round(project=project, by=by, preset=preset, **choices)
    if duplicate := _find_duplicate(project, preset, **choices):  # two clicks were planned at the same time
        return duplicate

    # Plan now and discard the result, so that the user sees any error. The follow-up starts without anybody watching.
    proposal = _ready_proposal(project, by, choices.get("method", ""))
    proposal.plans(preset, options=choices.get("options"))
    with transaction.atomic():
        lock_project(project)
        if running := round_in_training(project):
            _merge_follow_up(running, by, preset, choices)
            return running
    return request_round(project=project, by=by, preset=preset, **choices)  # the training has ended meanwhile


def start_round(
    *,
    project: Project,
    by: User | None,
    preset: str = "standard",
    method: str = "",
    seed: int = 0,
    minutes: float | None = None,
    automatic: bool = False,
    untrained: bool = False,
    options: dict[str, str] | None = None,
) -> Round:
    """Plan a round, store it and queue its job. Raises `StillTraining` or `NotReady`.

    Planning is slow in a large project, and on SQLite every save would wait for its lock. So it is done without one,
    and repeated if the project has changed meanwhile.
    """
    settings = _RoundSettings(preset, seed, minutes, options or {}, automatic)
    for _ in range(PLANNING_ATTEMPTS):
        withdraw_stranded_drafts(project)
        _require_none_training(project)
        latest = latest_ids()
        versions_before = _versions_fingerprint(project)
        proposal = _ready_proposal(project, by, method, untrained=untrained, automatic=automatic)
        plans = proposal.plans(preset, seed=seed, minutes=minutes, options=options)
        with transaction.atomic():
            lock_project(project)
            _require_none_training(project)
            if versions_before == _versions_fingerprint(project) and is_still_valid(proposal, project):
                return _create_round(project, by, proposal, plans, settings, latest)
    raise CoverslipError("Cases, classes or versions kept changing while the round was planned. Start it again.")


@transaction.atomic
def start_untrained_round(project: Project) -> None:
    """Start a first round without labels, if the project has slides and its method finds things untrained."""
    lock_project(project)
    if get_method(project.method).starts_untrained and project.slides.exists() and next_version_number(project) == 1:
        start_round(project=project, by=None, untrained=True)


def start_follow_up(round_: Round) -> None:
    """Start what was requested while this round trained. It waits for the commit, so that planning holds no lock."""
    transaction.on_commit(partial(_start_follow_up, round_))


def latest_ids() -> LatestIds:
    revisions = Revision.objects.aggregate(last=Max("id", default=0))
    labels = Label.objects.aggregate(last=Max("id", default=0))
    return LatestIds(revisions["last"], labels["last"])


def _require_none_training(project: Project) -> None:
    if running := round_in_training(project):
        raise StillTraining(f"{running} is still under way. Wait for it, or cancel it.")


def _ready_proposal(
    project: Project, by: User | None, method: str, *, untrained: bool = False, automatic: bool = False
) -> Proposal:
    proposal = propose_round(project, method, untrained=untrained, automatic=automatic)
    if proposal.problems:
        raise NotReady(HiddenSlides(by, project).problems(proposal.problems))
    return proposal


def _versions_fingerprint(project: Project) -> tuple[int, int, datetime | None]:
    """A value that changes when a version is added, deleted or rolled back to."""
    chosen = project.versions.filter(promoted=True, gate__chosen=True)
    return next_version_number(project), project.versions.count(), chosen.values_list("promoted_at", flat=True).first()


def _create_round(
    project: Project,
    by: User | None,
    proposal: Proposal,
    plans: dict[str, Plan],
    settings: _RoundSettings,
    latest: LatestIds,
) -> Round:
    store_test_cases(project, proposal.test_cases, by)
    number = next_version_number(project)
    job = submit(
        ROUND,
        project=project,
        by=by,
        title=f"Round {number}",
        arguments=NoArguments(),
        priority=priorities.TRAINING,
        wants_gpu=get_method(proposal.method).wants_gpu(settings.preset),
    )
    builds_on_earlier = any(plan.continues or plan.keeps for plan in plans.values())
    round_ = project.rounds.create(
        number=number,
        job=job,
        method=proposal.method,
        preset=settings.preset,
        seed=settings.seed,
        minutes=settings.minutes,
        options=settings.options,
        automatic=settings.automatic,
        snapshot=proposal.snapshot,
        plans=plans,
        skipped=proposal.skipped,
        summary=proposal.summary,
        reserved=len(proposal.test_cases),
        earlier=proposal.earlier if builds_on_earlier else None,
        effort=proposal.effort,
        last_revision=latest.revision,
        last_label=latest.label,
    )
    record_event(by, "started round", round_, preset=round_.preset, method=proposal.method)
    return round_


def _find_duplicate(
    project: Project,
    preset: str,
    method: str = "",
    seed: int = 0,
    minutes: float | None = None,
    options: dict[str, str] | None = None,
) -> Round | None:
    """The newest round, if it is under way and was requested in the same way, on the same labels."""
    newest = project.rounds.select_related("job").defer("snapshot").first()
    if newest is None or not newest.job.active or newest.job.cancel_requested or newest.automatic:
        return None
    method = resolve_method_name(method, project.method)
    if (newest.preset, newest.method, newest.seed, newest.minutes) != (preset, method, seed, minutes):
        return None
    if get_method(method).checked(newest.options) != get_method(method).checked(options):
        return None
    if propose_round(project, method).snapshot != newest.snapshot:
        return None
    return newest


def _merge_follow_up(running: Round, by: User | None, preset: str, choices: RoundChoices) -> None:
    """A round has one follow-up: the latest request, unless an earlier one has a more thorough preset."""
    waiting = running.followed_by
    if waiting and PRESETS.index(waiting["preset"]) > PRESETS.index(preset):
        return
    running.followed_by = {"preset": preset, "by": by.pk if by else None, **choices}
    running.save(update_fields=["followed_by"])


def _start_follow_up(round_: Round) -> None:
    round_.refresh_from_db(fields=["followed_by"])
    if not round_.followed_by:
        return
    request = dict(round_.followed_by)
    by = User.objects.filter(pk=request.pop("by")).first()
    with suppress(CoverslipError):  # the page of rounds says what stands in the way
        request_round(project=round_.project, by=by, **request)
    Round.objects.filter(pk=round_.pk).update(followed_by=None)  # last, so that a worker that dies loses no request
