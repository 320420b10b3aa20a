"""The forecast of the next round, for the page that starts it: its problems, or its duration and what it learns from.

Starting a round always plans afresh.
"""

from datetime import datetime, timedelta
from typing import Any, NotRequired, TypedDict

from annotations.shapes.models import Revision
from coverslip.accounts.models import User
from coverslip.jobs.kinds import NoArguments
from coverslip.jobs.models import Job, JobState
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.projects.models import Project
from coverslip.recency import is_recent
from coverslip.records import from_json, to_json
from training.methods.interface import Problem
from training.methods.registry import get_method
from training.rounds.jobs import FORECAST
from training.rounds.proposal import dataset_for_part, propose_round
from training.versions.redaction import HiddenSlides

# Planning reads every label, and for some methods every outline. Above these, a request would wait too long.
MAX_SLIDES = 1000
MAX_SHAPES = 2500
MAX_AGE = timedelta(minutes=15)
MAX_AGE_WITH_PROBLEMS = timedelta(minutes=2)


class Forecast(TypedDict):
    problems: list[Problem]
    seconds: dict[str, float]
    """The expected duration of each preset."""
    caveats: list[str]
    summary: str
    plan: str
    """What a standard round would do, such as the scale that it would choose."""
    test_cases: int
    """How many cases the round would reserve for testing."""
    measured: bool
    """Whether a validation case could score it."""
    made_at: NotRequired[datetime | None]
    """When a job made it. None if it is up to date."""
    pending: NotRequired[bool]
    """Whether a job is making a newer one."""


def get_forecast(project: Project, user: User) -> Forecast:
    """The forecast as this user may see it. A small project's is made at once, and a large project's by a job."""
    if _is_large(project):
        forecast = _stored_forecast(project)
    else:
        forecast = _make_forecast(project, at_once=True)
        forecast["made_at"] = None
        forecast["pending"] = False
    hidden = HiddenSlides(user, project)
    forecast["problems"] = hidden.problems(forecast["problems"])
    forecast["caveats"] = hidden.sentences(forecast["caveats"])
    forecast["plan"] = " ".join(hidden.sentences([forecast["plan"]]))
    return forecast


def run_forecast(run: Run, arguments: NoArguments) -> dict[str, Any]:
    forecast = _make_forecast(run.job.project, at_once=False)
    return {"summary": "The page of rounds shows it.", "forecast": to_json(forecast)}


def _is_large(project: Project) -> bool:
    shapes = Revision.objects.live().filter(slide__project=project)
    return project.slides.order_by()[MAX_SLIDES:].exists() or shapes[MAX_SHAPES:].exists()


def _empty_forecast() -> Forecast:
    return Forecast(problems=[], seconds={}, caveats=[], summary="", plan="", test_cases=0, measured=False)


def _make_forecast(project: Project, *, at_once: bool) -> Forecast:
    proposal = propose_round(project, at_once=at_once)
    forecast = _empty_forecast()
    forecast["problems"] = proposal.problems
    forecast["test_cases"] = len(proposal.test_cases)
    forecast["measured"] = any(dataset_for_part(part, proposal.data).validation for part in proposal.parts)
    if proposal.problems:
        return forecast
    forecast["summary"] = proposal.summary
    for preset in get_method(proposal.method).presets:
        plans = proposal.plans(preset).values()
        forecast["seconds"][preset] = sum(plan.seconds for plan in plans)
        if preset == "standard":
            forecast["plan"] = " ".join(plan.summary for plan in plans)
            for plan in plans:
                forecast["caveats"] += plan.caveats
    return forecast


def _stored_forecast(project: Project) -> Forecast:
    """The result of the last forecast job, or an empty one. Queues a new job if that is missing or old."""
    merge_key = f"forecast:{project.pk}"
    jobs = project.jobs.filter(merge_key=merge_key)
    newest_job = jobs.first()
    done_job = jobs.filter(state=JobState.DONE).first()
    forecast = _empty_forecast()
    if done_job:
        forecast = from_json(forecast | done_job.result["forecast"], Forecast)
    if newest_job is None or _has_expired(newest_job, forecast):
        title = "Estimate the next round"
        newest_job = submit(FORECAST, project=project, title=title, arguments=NoArguments(), merge_key=merge_key)
    forecast["made_at"] = done_job.started_at if done_job else None
    forecast["pending"] = newest_job.active
    return forecast


def _has_expired(job: Job, forecast: Forecast) -> bool:
    max_age = MAX_AGE_WITH_PROBLEMS if forecast["problems"] else MAX_AGE
    return job.finished_at is not None and not is_recent(job.finished_at, max_age)
