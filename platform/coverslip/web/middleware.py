from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone

View = Callable[[HttpRequest], HttpResponse]

ARRIVED_AT = "coverslip.arrived_at"


def note_arrival(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        request.META[ARRIVED_AT] = timezone.now()
        return get_response(request)

    return middleware


def keep_out_of_caches(get_response: View) -> View:
    """Pages and answers hold patient data, so no cache may keep one that does not say otherwise."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    return middleware


def refuse_large_bodies(get_response: View) -> View:
    """Before a byte of them is stored. Under gunicorn, Django would take a body of unknown length for empty."""

    def middleware(request: HttpRequest) -> HttpResponse:
        stated = request.META.get("CONTENT_LENGTH", "")
        if not stated and "Transfer-Encoding" in request.headers:
            return JsonResponse({"detail": "A request with a body needs the header Content-Length."}, status=411)
        if str(stated).isdecimal() and int(stated) > settings.MAX_SLIDE_BYTES:
            limit = f"The request is larger than the limit of {settings.MAX_SLIDE_BYTES / 1e9:g} GB."
            return JsonResponse({"detail": limit}, status=413)
        return get_response(request)

    return middleware
