"""Puts names into stored text, for one person at the moment that it is shown. See `coverslip.references`."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.html import escape

from coverslip.accounts.models import User
from coverslip.projects.access import visible
from coverslip.projects.models import Case
from coverslip.references import (
    START,
    Reference,
    Subject,
    map_text,
    references_in,
    references_in_json,
    replace_references,
)
from coverslip.slides.former_cases import successor_case_ids
from coverslip.slides.models import FileNote, Slide
from coverslip.web.middleware import View

COLUMNS: dict[Subject, tuple[Any, str]] = {"slide": (Slide, "name"), "case": (Case, "name"), "file": (FileNote, "text")}
IDS_PER_QUERY = 10_000


def with_names(document: Any, user: User | None) -> Any:
    """A string or JSON document as this user may read it. Commands have no user, and get every name."""
    names = _resolve(references_in_json(document), user)
    if not names:
        return document
    return map_text(document, lambda text: replace_references(text, names.__getitem__), in_keys=True)


def insert_names(get_response: View) -> View:
    """Middleware that puts the names into every page and every JSON answer, so that no view can forget it."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        media_type = response.get("Content-Type", "").partition(";")[0]
        quote = QUOTING.get(media_type)
        if quote is None or response.streaming or START.encode() not in response.content:
            return response
        if not isinstance(request.user, User):
            return response
        text = response.content.decode()
        names = _resolve(references_in(text), request.user)
        response.content = replace_references(text, lambda reference: quote(names[reference]))
        return response

    return middleware


def _inside_json_string(name: str) -> str:
    return json.dumps(name)[1:-1]


QUOTING: dict[str, Callable[[str], str]] = {"text/html": escape, "application/json": _inside_json_string}


def _resolve(references: Iterable[Reference], user: User | None) -> dict[Reference, str]:
    ids_by_subject = defaultdict(list)
    for reference in references:
        ids_by_subject[reference.subject].append(reference.id)
    names = {}
    for subject, ids in ids_by_subject.items():
        for start in range(0, len(ids), IDS_PER_QUERY):
            chunk = ids[start : start + IDS_PER_QUERY]
            for pk, name in _look_up(subject, chunk, user).items():
                names[Reference(subject, pk)] = name
    return names


def _look_up(subject: Subject, ids: list[int], user: User | None) -> dict[int, str]:
    """The name for each id, or a placeholder where it is hidden from the user or has been deleted."""
    model, column = COLUMNS[subject]
    readable = model.objects.all() if user is None else visible(user, model)
    names = dict(readable.filter(pk__in=ids).values_list("pk", column))
    unreadable = set(ids) - set(names)
    for pk in model.objects.filter(pk__in=unreadable).values_list("pk", flat=True):
        names[pk] = f"[hidden {subject}]"
    deleted = set(ids) - set(names)
    if subject == "case" and deleted:
        successors = successor_case_ids(deleted)
        successor_names = _look_up(subject, list(successors.values()), user)
        names |= {former: successor_names[current] for former, current in successors.items()}
    return {pk: names.get(pk) or _placeholder_for_deleted(subject, pk) for pk in ids}


def _placeholder_for_deleted(subject: Subject, pk: int) -> str:
    if subject == "file":
        return "[deleted by an erasure]"
    if pk < 0:  # it was gone when the project was archived
        return f"[former {subject}]"
    return f"[erased {subject} {pk}]"
