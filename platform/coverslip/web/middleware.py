"""Middleware that applies to every request."""

from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone

View = Callable[[HttpRequest], HttpResponse]

ARRIVED_AT = "coverslip.arrived_at"


def stamp_arrival_time(get_response: View) -> View:
    """Store the time at which the request arrived in `request.META`."""

    def middleware(request: HttpRequest) -> HttpResponse:
        request.META[ARRIVED_AT] = timezone.now()
        return get_response(request)

    return middleware


def keep_out_of_caches(get_response: View) -> View:
    """Make `Cache-Control: no-store` the default, since responses hold patient data."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    return middleware


def refuse_large_bodies(get_response: View) -> View:
    """Refuse a body that is too large before reading any of it."""

    def middleware(request: HttpRequest) -> HttpResponse:
        length = request.META.get("CONTENT_LENGTH", "")
        if str(length).isdecimal() and int(length) > settings.MAX_SLIDE_BYTES:
            detail = f"The request is larger than the limit of {settings.MAX_SLIDE_BYTES / 1e9:g} GB."
            return JsonResponse({"detail": detail}, status=413)
        return get_response(request)

    return middleware
