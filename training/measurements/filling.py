"""Bringing the cache of measurements up to date: at once for a few small images, and else by a job."""

import time
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.utils import timezone

from coverslip.jobs.models import Job, JobState
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.projects.models import ShapeClass
from coverslip.recency import recent
from coverslip.wording import counted
from training import priorities
from training.measurements.cache import cached_totals, outdated, refresh_totals
from training.measurements.jobs import MEASURE_SLIDES, MeasureArguments
from training.measurements.measurer import Measurer, SlideTotals, Subject

SECONDS_IN_REQUEST = 1.0
MAX_PIXELS_IN_REQUEST = 25_000_000
PAUSE_AFTER_FAILURE = timedelta(minutes=5)  # or an open page would undo every cancelling


def totals_at_hand(measurer: Measurer, subjects: Sequence[Subject]) -> dict[int, SlideTotals]:
    """By slide id, the cached totals and those that can be had within about a second."""
    totals = cached_totals(measurer, subjects)
    deadline = time.monotonic() + SECONDS_IN_REQUEST
    for subject in subjects:
        slide = subject.slide
        is_small = slide.width * slide.height <= MAX_PIXELS_IN_REQUEST
        if is_small and not subject.problem and slide.pk not in totals and time.monotonic() < deadline:
            totals[slide.pk] = refresh_totals(measurer, subject)
    return totals


def request_measuring(measurer: Measurer) -> Job:
    """The job that measures all outdated slides, or one that has just failed or been cancelled."""
    project = measurer.project
    arguments = MeasureArguments(inside=measurer.inside.pk if measurer.inside else None)
    merge_key = f"measure:{project.pk}:{arguments['inside']}"
    stopped = project.jobs.filter(merge_key=merge_key, state__in=[JobState.FAILED, JobState.CANCELLED])
    if job := stopped.filter(recent("finished_at", PAUSE_AFTER_FAILURE, timezone.now())).first():
        return job
    return submit(
        MEASURE_SLIDES,
        project=project,
        title="Measure the slides",
        arguments=arguments,
        priority=priorities.IDLE,
        merge_key=merge_key,
    )


def run_measure(run: Run, arguments: MeasureArguments) -> dict[str, Any]:
    inside = ShapeClass.objects.filter(pk=arguments["inside"] or 0).first()
    measurer = Measurer(run.job.project, None, inside)
    waiting = outdated(measurer, measurer.subjects(measurer.slides))
    for done, subject in enumerate(waiting):
        run.report(done / len(waiting))
        if done:
            run.postpone_for_urgent_jobs()
        refresh_totals(measurer, subject)
    return {"summary": f"Measured {counted(len(waiting), 'slide')}."}
