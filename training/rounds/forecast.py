"""What the next round would be like, for the page that starts it. Starting one always plans afresh."""

from dataclasses import asdict
from datetime import timedelta
from typing import Any

from django.utils import timezone

from annotations.shapes.models import Revision
from coverslip.accounts.models import User
from coverslip.jobs.kinds import NoArguments
from coverslip.jobs.models import State
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.projects.models import Project
from training.methods.interface import PRESETS, Problem
from training.rounds.jobs import FORECAST
from training.rounds.proposal import data_for, propose_round
from training.versions.redaction import HiddenSlides

# Planning reads every label, and for some methods every outline. Above these, a request would wait too long.
MOST_SLIDES, MOST_SHAPES = 1000, 2500
GOOD_FOR, PROBLEMS_GOOD_FOR = timedelta(minutes=15), timedelta(minutes=2)
NOTHING_YET: dict[str, Any] = {
    "problems": [],
    "seconds": {},
    "caveats": [],
    "summary": "",
    "test_cases": 0,
    "measured": False,
}


def forecast(project: Project, user: User) -> dict[str, Any]:
    """Up to date, unless it has a time `made_at`, or is still `pending`: a large project's is the result of a job."""
    coming, hidden = _latest(project), HiddenSlides(user, project)
    problems = hidden.problems(Problem(**each) for each in coming["problems"])
    return coming | {"problems": problems, "caveats": hidden.sentences(coming["caveats"])}


def _latest(project: Project) -> dict[str, Any]:
    shapes = Revision.objects.live().filter(slide__project=project)
    if not (project.slides.order_by()[MOST_SLIDES:].exists() or shapes[MOST_SHAPES:].exists()):
        return _worked_out(project, small=True) | {"made_at": None, "pending": False}
    key = f"forecast:{project.pk}"
    jobs = project.jobs.filter(merge_key=key)
    last, done = jobs.first(), jobs.filter(state=State.DONE).first()
    known = NOTHING_YET | done.result["forecast"] if done else NOTHING_YET
    good_for = PROBLEMS_GOOD_FOR if known["problems"] else GOOD_FOR
    if last is None or (last.finished_at and last.finished_at < timezone.now() - good_for):
        last = submit(
            FORECAST, project=project, title="Estimate the next round", arguments=NoArguments(), merge_key=key
        )
    return known | {"made_at": done and done.started_at, "pending": last.active}


def run_forecast(run: Run, arguments: NoArguments) -> dict[str, Any]:
    return {"summary": "The page of rounds shows it.", "forecast": _worked_out(run.job.project, small=False)}


def _worked_out(project: Project, *, small: bool) -> dict[str, Any]:
    proposal = propose_round(project, at_once=small)
    plans = {preset: proposal.plans(preset).values() for preset in (() if proposal.problems else PRESETS)}
    return {
        "problems": [asdict(each) for each in proposal.problems],
        "seconds": {preset: sum(plan.seconds for plan in own) for preset, own in plans.items()},
        "caveats": [caveat for plan in plans.get("standard", ()) for caveat in plan.caveats],
        "summary": "" if proposal.problems else proposal.summary,
        "test_cases": len(proposal.test_cases),
        "measured": any(data_for(part, proposal.data).validation for part in proposal.parts),
    }
