"""Metrics in Prometheus's format. Requests are counted by each web server; queues and jobs come from the database."""

import logging
import os
import shutil
import time
from collections.abc import Iterator
from functools import cache

from django.conf import settings
from django.db.models import Count, F, Min, Sum
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from prometheus_client import CollectorRegistry, Histogram, generate_latest, multiprocess
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from coverslip.jobs.models import ACTIVE_STATES, Job, JobState, Queue
from coverslip.jobs.queue import living_workers
from coverslip.web.middleware import View

logger = logging.getLogger("coverslip.requests")
METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"}
REQUEST_SECONDS = Histogram(
    "coverslip_request_seconds",
    "Time until the answer begins",
    ["route", "method", "status"],
    buckets=(0.01, 0.05, 0.2, 0.5, 2, 10),
    registry=None,
)
_series = cache(REQUEST_SECONDS.labels)


def observe_requests(get_response: View) -> View:
    """Middleware that times and logs each request under its route's pattern.

    The address itself is left out, since it may hold a search term or the secret of a link.
    """

    def middleware(request: HttpRequest) -> HttpResponse:
        began = time.perf_counter()
        response = get_response(request)
        seconds = time.perf_counter() - began
        route = f"/{request.resolver_match.route}" if request.resolver_match else "other"
        method = request.method if request.method in METHODS else "other"
        _series(route, method, response.status_code).observe(seconds)
        _log_request(request, route, method, response.status_code, seconds)
        return response

    return middleware


def _log_request(request: HttpRequest, route: str, method: str, status: int, seconds: float) -> None:
    failed = status >= 500
    level = logging.ERROR if failed else logging.INFO
    if not logger.isEnabledFor(level):
        return
    user = None if failed else getattr(request, "user", None)  # finding her needs the database, which may be down
    extra = {
        "route": route,
        "method": method,
        "status": status,
        "seconds": round(seconds, 4),
        "user": getattr(user, "pk", None),
    }
    logger.log(level, "Request", extra=extra)


class _InstallationCollector(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield from _queue_metrics()
        yield from _ended_job_metrics()
        free = shutil.disk_usage(settings.HOME).free
        yield GaugeMetricFamily("coverslip_disk_free_bytes", "On the disk of the home folder", value=free)


def _queue_metrics() -> Iterator[GaugeMetricFamily]:
    depth = GaugeMetricFamily("coverslip_queue_jobs", "Jobs that wait or run", labels=["queue", "state"])
    age = GaugeMetricFamily("coverslip_queue_oldest_seconds", "Age of the oldest waiting job", labels=["queue"])
    alive = GaugeMetricFamily("coverslip_workers", "Living workers", labels=["queue"])
    for queue in Queue.values:
        for state in ACTIVE_STATES:
            depth.add_metric([queue, state], Job.objects.filter(queue=queue, state=state).count())
        oldest = Job.objects.filter(queue=queue, state=JobState.QUEUED).aggregate(at=Min("created_at"))["at"]
        age.add_metric([queue], (timezone.now() - oldest).total_seconds() if oldest else 0)
        alive.add_metric([queue], living_workers().filter(queue=queue).count())
    yield from (depth, age, alive)


def _ended_job_metrics() -> Iterator[GaugeMetricFamily]:
    labels = ["kind", "state"]
    jobs = GaugeMetricFamily("coverslip_ended_jobs", "Jobs on record", labels=labels)
    seconds = GaugeMetricFamily("coverslip_ended_job_seconds", "Time that their last attempts took", labels=labels)
    crashes = GaugeMetricFamily("coverslip_ended_job_crashes", "Restarts after their worker died", labels=labels)
    groups = Job.objects.exclude(state__in=ACTIVE_STATES).order_by().values_list("kind", "state")
    totals = groups.annotate(
        job_count=Count("id"),
        total_time=Sum(F("finished_at") - F("started_at")),
        crash_count=Sum("crashes"),
    )
    for kind, state, job_count, total_time, crash_count in totals:
        jobs.add_metric([kind, state], job_count)
        seconds.add_metric([kind, state], total_time.total_seconds() if total_time else 0)
        crashes.add_metric([kind, state], crash_count)
    yield from (jobs, seconds, crashes)


def current_metrics() -> bytes:
    """All metrics, as the text that Prometheus reads."""
    registry = CollectorRegistry()
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        multiprocess.MultiProcessCollector(registry)
    else:
        registry.register(REQUEST_SECONDS)
    registry.register(_InstallationCollector())
    return generate_latest(registry)
