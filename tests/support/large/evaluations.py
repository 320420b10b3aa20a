"""Synthetic evaluations of a large project's versions on all its test cases."""

from dataclasses import replace

from coverslip.jobs.models import JobState
from coverslip.projects.models import Project, Split
from coverslip.stats.estimates import pooled_ratio
from training.evaluation.call_figures import call_evaluation, call_metrics
from training.evaluation.grouping import plan_breakdowns
from training.evaluation.models import VersionEvaluation
from training.evaluation.records import SlideCall
from training.evaluation.truth import case_truths, clean_snapshot
from training.methods.results import Evaluation, Metric
from training.versions.models import ModelVersion


def add_evaluations(project: Project) -> dict[str, dict[str, int]]:
    stored = [_evaluate(version, look) for look, version in enumerate(project.versions.all()[:2], 1)]
    return {"evaluations": {"": stored[0].pk}}


def _evaluate(version: ModelVersion, look: int) -> VersionEvaluation:
    project = version.project
    snapshot, left_out = clean_snapshot(version, Split.TEST)
    answers = snapshot.asked.answers
    truths = case_truths(snapshot, left_out)
    calls = []
    for index, entry in enumerate(entry for entry in snapshot.slides if entry.label):
        call = entry.label if index % (6 + look) else "undetermined"
        calls.append(SlideCall(entry.id, entry.case_id, entry.label, truths[entry.case_id], call, index % 97 / 97))
    counts = {entry.case: (70 + look + index % 20, 100) for index, entry in enumerate(snapshot.slides)}
    dice = Metric("dice", "Dice", pooled_ratio(counts, undefined="no cases"), counts=counts)
    metrics = [replace(dice, counts={}), *call_metrics(calls, answers)]
    breakdowns = []
    for breakdown in plan_breakdowns(project, snapshot.slides):
        subgroups = [replace(subgroup, metrics=metrics) for subgroup in breakdown.subgroups]
        breakdowns.append(replace(breakdown, subgroups=subgroups))
    return project.evaluations.create(
        number=look,
        look=look,
        version=version,
        job=project.jobs.create(kind="evaluate", title="Score", state=JobState.DONE),
        split=Split.TEST,
        snapshot=snapshot,
        left_out=left_out,
        evaluation=Evaluation([dice]) + call_evaluation(calls, answers),
        calls=calls,
        breakdowns=breakdowns,
        done=True,
    )
