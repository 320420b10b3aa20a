"""Metrics in Prometheus's format. Requests are counted by each web server; queues and jobs come from the database."""

import logging
import os
import shutil
import time
from collections.abc import Iterator
from datetime import timedelta
from functools import cache
from typing import Any

from django.conf import settings
from django.db.models import Count, F, Min, Sum
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from prometheus_client import CollectorRegistry, Histogram, generate_latest, multiprocess
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from coverslip.jobs.models import ACTIVE, Job, Queue, State
from coverslip.jobs.queue import living_workers
from coverslip.web.middleware import View

logger = logging.getLogger("coverslip.requests")
METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"}
REQUESTS = Histogram(
    "coverslip_request_seconds",
    "Time until the answer begins",
    ["route", "method", "status"],
    buckets=(0.01, 0.05, 0.2, 0.5, 2, 10),
    registry=None,
)
_series = cache(REQUESTS.labels)


def observe_requests(get_response: View) -> View:
    """Requests go by their route's pattern: an address may hold a search term or the secret of a link."""

    def middleware(request: HttpRequest) -> HttpResponse:
        began = time.perf_counter()
        response = get_response(request)
        seconds, status = time.perf_counter() - began, response.status_code
        route = f"/{request.resolver_match.route}" if request.resolver_match else "other"
        method = request.method if request.method in METHODS else "other"
        _series(route, method, status).observe(seconds)
        if logger.isEnabledFor(level := logging.ERROR if status >= 500 else logging.INFO):
            user = getattr(request, "user", None) if status < 500 else None  # finding her needs the database
            about = {"route": route, "method": method, "status": status, "seconds": round(seconds, 4)}
            logger.log(level, "Request", extra=about | {"user": getattr(user, "pk", None)})
        return response

    return middleware


class _Installation(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield from _queues()
        yield from _jobs()
        free = shutil.disk_usage(settings.HOME).free
        yield GaugeMetricFamily("coverslip_disk_free_bytes", "On the disk of the home folder", value=free)


def _queues() -> Iterator[GaugeMetricFamily]:
    depth = GaugeMetricFamily("coverslip_queue_jobs", "Jobs that wait or run", labels=["queue", "state"])
    age = GaugeMetricFamily("coverslip_queue_oldest_seconds", "Age of the oldest waiting job", labels=["queue"])
    alive = GaugeMetricFamily("coverslip_workers", "Living workers", labels=["queue"])
    for queue in Queue.values:
        for state in ACTIVE:
            depth.add_metric([queue, state], Job.objects.filter(queue=queue, state=state).count())
        oldest = Job.objects.filter(queue=queue, state=State.QUEUED).aggregate(at=Min("created_at"))["at"]
        age.add_metric([queue], (timezone.now() - oldest).total_seconds() if oldest else 0)
        alive.add_metric([queue], living_workers().filter(queue=queue).count())
    yield from (depth, age, alive)


def _jobs() -> Iterator[GaugeMetricFamily]:
    about = {
        "jobs": ("Jobs on record", Count("id")),
        "job_seconds": ("Time that their last attempts took", Sum(F("finished_at") - F("started_at"))),
        "job_crashes": ("Restarts after their worker died", Sum("crashes")),
    }
    figures = {name: figure for name, (_, figure) in about.items()}
    rows: list[Any] = list(Job.objects.exclude(state__in=ACTIVE).order_by().values("kind", "state").annotate(**figures))
    for name, (text, _) in about.items():
        family = GaugeMetricFamily(f"coverslip_ended_{name}", text, labels=["kind", "state"])
        for row in rows:
            value = row[name].total_seconds() if isinstance(row[name], timedelta) else row[name] or 0
            family.add_metric([row["kind"], row["state"]], value)
        yield family


def current_metrics() -> bytes:
    registry = CollectorRegistry()
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        multiprocess.MultiProcessCollector(registry)
    else:
        registry.register(REQUESTS)
    registry.register(_Installation())
    return generate_latest(registry)
