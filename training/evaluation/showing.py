"""What one user may see of a stored evaluation. These functions change a row for showing. Do not save it afterwards."""

from dataclasses import replace

from django.db.models import Max

from coverslip.accounts.models import User
from coverslip.projects.models import Project
from coverslip.references import case_reference
from coverslip.slides.case_details import private_titles
from coverslip.slides.models import HIDES_PREDICTIONS
from coverslip.slides.prediction_exposure import record_exposure
from training.evaluation.grouping import COLUMN
from training.evaluation.models import VersionEvaluation
from training.evaluation.records import Breakdown
from training.methods.results import Metric
from training.versions.redaction import HiddenSlides, redacted_evaluation

BLIND = "While you are judging slides blind, you see the pooled figures only."
UNLABELLED = "Nothing is shown of single slides that still wait for their label. Label them to see their errors."


def looks_at_test_cases(project: Project) -> int:
    return project.evaluations.aggregate(last=Max("look", default=0))["last"]


def prepare_for(stored: VersionEvaluation, user: User | None) -> None:
    """Take out what the user may not see, and record that she has seen the predictions of the slides that remain."""
    if hidden := HiddenSlides(user, stored.project):
        evaluation = redacted_evaluation(stored.evaluation, hidden)
        stored.evaluation = replace(evaluation, caveats=[*evaluation.caveats, BLIND])
        stored.calls = []
        stored.left_out = []
        stored.breakdowns = []
        stored.snapshot = replace(stored.snapshot, slides=[])
        return
    closed = {COLUMN + key for key in private_titles(stored.project)}
    stored.breakdowns = [breakdown for breakdown in stored.breakdowns if breakdown.key not in closed]
    _hide_unlabelled(stored)
    if user:
        pictured = [mistake.slide_id for mistake in stored.evaluation.mistakes]
        record_exposure(user, [*pictured, *(call.slide_id for call in stored.calls)])


def _hide_unlabelled(stored: VersionEvaluation) -> None:
    """Their shapes count in the pooled figures, but whoever is to label them must not learn what the model says."""
    waiting = set(stored.project.slides.filter(HIDES_PREDICTIONS).values_list("pk", flat=True))
    cases = {case_reference(entry.case_id) for entry in stored.snapshot.slides if entry.id in waiting}
    if not cases:
        return
    evaluation = stored.evaluation
    stored.evaluation = replace(
        evaluation,
        metrics=[_without_cases(metric, cases) for metric in evaluation.metrics],
        tables=[table for table in evaluation.tables if not table.by_case],
        mistakes=[mistake for mistake in evaluation.mistakes if mistake.slide_id not in waiting],
        caveats=[*evaluation.caveats, UNLABELLED] if stored.done else evaluation.caveats,
    )
    stored.calls = [call for call in stored.calls if call.slide_id not in waiting]
    stored.breakdowns = [_breakdown_without(breakdown, waiting, cases) for breakdown in stored.breakdowns]


def _without_cases(metric: Metric, cases: set[str]) -> Metric:
    values = metric.value.cases if cases.isdisjoint(metric.value.cases) else {}
    return replace(metric, value=replace(metric.value, cases=values), counts={})


def _breakdown_without(breakdown: Breakdown, waiting: set[int], cases: set[str]) -> Breakdown:
    """The figures of a subgroup of one case are that case's own."""
    subgroups = []
    for subgroup in breakdown.subgroups:
        is_one_waiting_case = subgroup.cases == 1 and not waiting.isdisjoint(subgroup.slide_ids)
        metrics = [] if is_one_waiting_case else subgroup.metrics
        subgroups.append(replace(subgroup, metrics=[_without_cases(metric, cases) for metric in metrics]))
    return replace(breakdown, subgroups=subgroups)
