"""A user who is judging slides blind sees how good the models are, but nothing about single cases.

The `redact_` functions change rows for showing. Do not save them afterwards.
"""

from collections.abc import Iterable
from dataclasses import replace

from coverslip.accounts.models import User
from coverslip.projects.models import Project
from coverslip.references import Reference, references_in
from coverslip.slides.former_cases import former_case_ids
from coverslip.stats.estimates import MIN_CASES_FOR_INTERVAL
from training.evaluation.models import CrossValidation
from training.methods.folds import AT_LAB
from training.methods.interface import Plan, Problem
from training.methods.results import Evaluation, Metric
from training.rounds.models import Round
from training.versions.models import ModelVersion

WITHHELD = "A slide that you are to judge blind stands in the way. Another admin can see what it needs."
CAVEAT_WITHHELD = "A caveat is about a slide that you are to judge blind. Another admin can read it."


class HiddenSlides:
    """The slides of a project that are hidden from a user who is reading them blind. False if there are none."""

    def __init__(self, user: User | None, project: Project) -> None:
        case_by_slide = {}
        if user:
            case_by_slide = dict(project.slides.filter(embargoes__user=user).values_list("pk", "case"))
        self._slide_ids = set(case_by_slide)
        case_ids = set(case_by_slide.values()) | former_case_ids(self._slide_ids)
        self._references = {Reference("slide", pk) for pk in self._slide_ids}
        self._references |= {Reference("case", pk) for pk in case_ids}

    def __bool__(self) -> bool:
        return bool(self._slide_ids)

    def sentence(self, text: str) -> str:
        """The text, or `WITHHELD` if it is about a hidden slide: it would tell that the slide has a label."""
        return WITHHELD if self._is_about_hidden(text) else text

    def sentences(self, texts: Iterable[str]) -> list[str]:
        """The caveats, with one sentence in place of all that are about hidden slides."""
        shown = [CAVEAT_WITHHELD if self._is_about_hidden(text) else text for text in texts]
        return list(dict.fromkeys(shown))

    def problems(self, problems: Iterable[Problem]) -> list[Problem]:
        return list(dict.fromkeys(map(self._problem, problems)))

    def _is_about_hidden(self, text: str) -> bool:
        return not references_in(text).isdisjoint(self._references)

    def _problem(self, problem: Problem) -> Problem:
        if self._is_about_hidden(problem.message):
            return Problem(WITHHELD)
        if problem.slide_id in self._slide_ids:
            return replace(problem, slide_id=None)
        return problem


def redact_rounds(rounds: Iterable[Round], project: Project, user: User) -> None:
    hidden = HiddenSlides(user, project)
    if not hidden:
        return
    for round_ in rounds:
        round_.plans = _redacted_plans(round_.plans, hidden)
        if hasattr(round_, "version"):
            _redact_version(round_.version, hidden)


def redact_versions(versions: Iterable[ModelVersion], project: Project, user: User) -> None:
    hidden = HiddenSlides(user, project)
    if not hidden:
        return
    for version in versions:
        _redact_version(version, hidden)


def redact_cross_validation(cross_validation: CrossValidation, user: User) -> None:
    if hidden := HiddenSlides(user, cross_validation.project):
        evaluation = redacted_evaluation(cross_validation.evaluation, hidden)
        metrics = [metric for metric in evaluation.metrics if not _is_of_small_lab(metric)]
        cross_validation.evaluation = replace(evaluation, metrics=metrics)


def _is_of_small_lab(metric: Metric) -> bool:
    """The figure of a laboratory with a handful of cases tells of single ones."""
    return AT_LAB in metric.key and metric.value.n < MIN_CASES_FOR_INTERVAL


def _redact_version(version: ModelVersion, hidden: HiddenSlides) -> None:
    if "card" not in version.get_deferred_fields():  # lists leave it in the database
        plans = _redacted_plans(version.card.plans, hidden)
        version.card = replace(
            version.card,
            plans=plans,
            learnt_from=[],
            tuned_on=[],
            seen_cases=[],
            seen_slides=[],
            seen_files=[],
            erased_files=[],
        )
    version.evaluation = redacted_evaluation(version.evaluation, hidden)
    for comparison in version.gate.get("comparisons", []):
        comparison["worse"] = []


def _redacted_plans(plans: dict[str, Plan], hidden: HiddenSlides) -> dict[str, Plan]:
    return {name: replace(plan, caveats=hidden.sentences(plan.caveats)) for name, plan in plans.items()}


def redacted_evaluation(evaluation: Evaluation, hidden: HiddenSlides) -> Evaluation:
    metrics = []
    for metric in evaluation.metrics:
        pooled_value = replace(metric.value, cases={})
        metrics.append(replace(metric, value=pooled_value, counts={}))
    return Evaluation(
        metrics=metrics,
        tables=[table for table in evaluation.tables if not table.by_case],
        charts=evaluation.charts,
        caveats=hidden.sentences(evaluation.caveats),
    )
