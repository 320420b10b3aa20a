"""Asking for a version to be scored. What has been scored on the same truth is not scored again."""

import hashlib
import json

from django.db import transaction
from django.db.models import Max, Q

from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.jobs.models import ACTIVE_STATES
from coverslip.jobs.queue import submit
from coverslip.projects.access import lock_project
from coverslip.projects.models import Project, Split
from training import priorities
from training.evaluation.grouping import plan_breakdowns
from training.evaluation.jobs import EVALUATE, EvaluateArguments
from training.evaluation.models import VersionEvaluation
from training.evaluation.records import REASONS, Breakdown, LeftOut
from training.evaluation.truth import case_truths, clean_snapshot
from training.methods.results import Evaluation
from training.predictions.calls import current_call_rule
from training.rounds.snapshot_records import Snapshot, SnapshotSlide
from training.versions.cards import find_version
from training.versions.integrity import require_kept
from training.versions.models import ModelVersion

SPLITS = (Split.TEST, Split.VALIDATION, Split.CALIBRATION)


def start_evaluation(
    *, project: Project, by: User | None, version: int | None = None, split: str = Split.TEST
) -> VersionEvaluation:
    """The evaluation of the version with this number, or of the promoted one. It may be done, or under way, already."""
    if split not in SPLITS:
        raise CoverslipError(f"A version can be scored on the cases of these splits: {', '.join(SPLITS)}.")
    scored = find_version(project, version)
    if scored.round and scored.round.job.active:
        raise CoverslipError(f"{scored.round} has not ended, so its version may still change. Wait for it.")
    snapshot, left_out = clean_snapshot(scored, split)
    if not snapshot.slides:
        raise CoverslipError(_why_nothing_to_score(scored, split, left_out))
    breakdowns = plan_breakdowns(project, snapshot.slides)
    conditions = _conditions(scored, snapshot, left_out, breakdowns)
    with transaction.atomic():
        lock_project(project)
        usable = scored.stored_evaluations.filter(Q(done=True) | Q(job__state__in=ACTIVE_STATES))
        for earlier in usable.filter(split=split, conditions=conditions):
            if truth_of(earlier.snapshot) == truth_of(snapshot):
                return earlier
        require_kept(scored)
        job = submit(
            EVALUATE,
            project=project,
            by=by,
            title=f"Score version {scored.number} on the {split} cases",
            arguments=EvaluateArguments(version=scored.pk),
            priority=priorities.JUDGING,
        )
        stored = project.evaluations.create(
            number=1 + project.evaluations.aggregate(last=Max("number", default=0))["last"],
            version=scored,
            job=job,
            split=split,
            snapshot=snapshot,
            left_out=left_out,
            conditions=conditions,
            evaluation=Evaluation([]),
            breakdowns=breakdowns,
        )
        record_event(by, "started evaluation", scored, split=split)
    return stored


def slide_truth(entry: SnapshotSlide) -> tuple[object, ...]:
    """Equal for two entries only if a version would get the same figures from them."""
    return entry.id, entry.label, entry.mpp, entry.cell_px, sorted(entry.revisions)


def truth_of(snapshot: Snapshot) -> list[tuple[object, ...]]:
    return [slide_truth(entry) for entry in sorted(snapshot.slides, key=lambda entry: entry.id)]


def look_number(stored: VersionEvaluation) -> int | None:
    """Each version on each state of the test cases' truth is one look. Call with the project locked."""
    if stored.split != Split.TEST:
        return None
    looks = stored.project.evaluations.exclude(look=None)
    for earlier in looks.filter(version=stored.version_id).only("project", "look", "snapshot"):
        if truth_of(earlier.snapshot) == truth_of(stored.snapshot):
            return earlier.look
    return 1 + looks.aggregate(last=Max("look", default=0))["last"]


def _conditions(version: ModelVersion, snapshot: Snapshot, left_out: list[LeftOut], breakdowns: list[Breakdown]) -> str:
    """A hash of all that the figures depend on besides the truth. It holds no id, so it also holds in an archive."""
    places = {entry.id: place for place, entry in enumerate(snapshot.slides)}
    first_places: dict[int, int] = {}
    cases = [first_places.setdefault(entry.case_id, places[entry.id]) for entry in snapshot.slides]
    truths = case_truths(snapshot, left_out)
    subgroups = []
    for breakdown in breakdowns:
        members = [(group.name, sorted(map(places.__getitem__, group.slide_ids))) for group in breakdown.subgroups]
        subgroups.append((breakdown.key, members))
    rule = current_call_rule(version)
    content = [
        [rule.threshold, rule.explanation, rule.validated, rule.asked, rule.former_targets],
        [version.has_call_rule, version.missing_targets().count()],
        [snapshot.asked.answers, snapshot.asked.sensitivity, snapshot.asked.incidence],
        [cases, [truths[case_id] for case_id in first_places]],
        [(omitted.reason, omitted.shapes) for omitted in left_out],
        subgroups,
    ]
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def _why_nothing_to_score(version: ModelVersion, split: str, left_out: list[LeftOut]) -> str:
    if not left_out:
        return f"{version.project} has no {split} cases. Choose some on the page Cases, and annotate or label them."
    reasons = " ".join(dict.fromkeys(REASONS[omitted.reason] for omitted in left_out))
    return f"None of the {split} slides can measure version {version.number}. {reasons}"
