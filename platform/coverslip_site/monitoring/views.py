"""The health check, the metrics, and the page for server errors."""

import secrets
import sys

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse, UnreadablePostError
from django.template.loader import render_to_string
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_LATEST

from coverslip.jobs.models import Queue
from coverslip.jobs.queue import living_workers
from coverslip.outages import CUT_OFF, DATABASE_FAULTS, DATABASE_UNREACHABLE, DISK_IS_FULL, is_full_disk
from coverslip_site.monitoring.health import obstacle_to_saving
from coverslip_site.monitoring.metrics import current_metrics
from training.methods.registry import UnknownMethod


@login_not_required
@require_safe
def health(request: HttpRequest) -> JsonResponse:
    if obstacle := obstacle_to_saving():
        return JsonResponse({"status": "failing", "detail": obstacle}, status=503)
    served_queues = set(living_workers().values_list("queue", flat=True))
    return JsonResponse({"status": "ok", "workers": served_queues >= set(Queue.values)})


@login_not_required
@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    """The metrics, for a token that opens nothing else, so that a monitoring system never holds a user's rights."""
    given = request.headers.get("Authorization", "").encode()
    expected = f"Bearer {settings.METRICS_TOKEN}".encode()
    if not (settings.METRICS_TOKEN and secrets.compare_digest(given, expected)):
        text = "Send the value of COVERSLIP_METRICS_TOKEN as a bearer token.\n"
        return HttpResponse(text, "text/plain", 401, headers={"WWW-Authenticate": "Bearer"})
    return HttpResponse(current_metrics(), CONTENT_TYPE_LATEST)


def server_error(request: HttpRequest) -> HttpResponse:
    """The answer to an unhandled exception. It is rendered without the request, whose user needs the database."""
    status, text = _status_and_text(sys.exception())
    if request.path.startswith(("/api/", "/healthz")):
        return JsonResponse({"detail": text}, status=status)
    page = render_to_string("message.html", {"title": "Something went wrong", "text": text})
    return HttpResponse(page, status=status)


def _status_and_text(error: BaseException | None) -> tuple[int, str]:
    if isinstance(error, UnreadablePostError):
        return 400, CUT_OFF
    if is_full_disk(error):
        return 507, DISK_IS_FULL
    if isinstance(error, DATABASE_FAULTS):
        return 503, DATABASE_UNREACHABLE
    if isinstance(error, UnknownMethod):
        return 503, str(error)
    return 500, "The server has logged the cause. Your saved work is safe."
