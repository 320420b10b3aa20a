"""Puts names into stored text, for one person at the moment that it is shown. See `coverslip.references`."""

import json
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.html import escape

from coverslip.accounts.models import User
from coverslip.projects.access import visible
from coverslip.projects.models import Case, Scoped
from coverslip.references import START, Reference, Subject, map_text, references_in, replace_references
from coverslip.slides.models import Slide

MODELS: dict[Subject, type[Scoped]] = {"slide": Slide, "case": Case}
IDS_PER_QUERY = 10_000


def with_names(document: Any, user: User | None) -> Any:
    """A string or JSON document as this user may read it. Commands have no user, and get every name."""
    names = _names(references_in(json.dumps(document, ensure_ascii=False, default=str)), user)
    return map_text(document, lambda text: replace_references(text, names.__getitem__))


def insert_names(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """Middleware that does so for every page and every JSON answer, so that no view can forget it."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        media_type = response.get("Content-Type", "").partition(";")[0]
        quote = QUOTING.get(media_type)
        if quote is None or response.streaming or START.encode() not in response.content:
            return response
        if not isinstance(request.user, User):
            return response
        text = response.content.decode()
        names = _names(references_in(text), request.user)
        response.content = replace_references(text, lambda reference: quote(names[reference]))
        return response

    return middleware


def _inside_json_string(name: str) -> str:
    return json.dumps(name)[1:-1]


QUOTING: dict[str, Callable[[str], str]] = {"text/html": escape, "application/json": _inside_json_string}


def _names(references: Iterable[Reference], user: User | None) -> dict[Reference, str]:
    names = {reference: f"[erased {reference.subject} {reference.id}]" for reference in references}
    for subject, model in MODELS.items():
        ids = iter([reference.id for reference in names if reference.subject == subject])
        while batch := list(islice(ids, IDS_PER_QUERY)):
            for pk, name in _look_up(model, subject, batch, user).items():
                names[Reference(subject, pk)] = name
    return names


def _look_up(model: Any, subject: Subject, ids: list[int], user: User | None) -> dict[int, str]:
    readable = model.objects.all() if user is None else visible(user, model)
    names = dict(readable.filter(pk__in=ids).values_list("pk", "name"))
    for pk in model.objects.filter(pk__in=set(ids) - set(names)).values_list("pk", flat=True):
        names[pk] = f"[hidden {subject}]"
    return names
