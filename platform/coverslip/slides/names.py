"""Puts names or pseudonyms into text, for one person at the moment that it is shown. See `coverslip.references`."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, cast
from urllib.parse import quote

from django.db import models
from django.db.models import Expression, F, Q, TextField, Value, When
from django.http import HttpRequest, HttpResponse
from django.utils.html import escape

from coverslip.accounts.models import User
from coverslip.projects.access import visible
from coverslip.projects.models import Case, Membership, Project, Role
from coverslip.references import (
    END,
    START,
    Reference,
    Subject,
    map_text,
    references_in_json,
    replace_references,
)
from coverslip.slides.former_cases import successor_case_ids
from coverslip.slides.models import FileNote, Slide
from coverslip.web.middleware import View

MODELS: dict[Subject, Any] = {"slide": Slide, "case": Case, "file": FileNote}
IDS_PER_QUERY = 10_000
MARKUP = "<>&'\""

# How a reference begins once `json_script` or `urlencode` has been over it.
IN_SCRIPT = json.dumps(START)[1:-1]
IN_LINK = quote(START)
_STARTS = "|".join([START, re.escape(IN_SCRIPT), IN_LINK])
_ENDS = "|".join([END, re.escape(json.dumps(END)[1:-1]), quote(END)])
_NOT_TYPED = r"(?<!\\\\ufdd0)"  # JSON doubles a backslash that somebody has typed
ANY_SPELLING = re.compile(rf"({_STARTS}){_NOT_TYPED}(slide|case|file)(?::|%3A)(-?[0-9]{{1,18}})(?:{_ENDS})")


def with_names(document: Any, user: User | None) -> Any:
    """A string or JSON document as this user may read it. Commands have no user, and get every name."""
    return _replace_in(document, _resolve(references_in_json(document), user))


def with_pseudonyms(document: Any) -> Any:
    """A string or JSON document for a file that leaves the project, and so has no name whoever asks for it."""
    return _replace_in(document, _resolve(references_in_json(document), None, pseudonymous=True))


def _replace_in(document: Any, names: dict[Reference, str]) -> Any:
    if not names:
        return document
    return map_text(document, lambda text: replace_references(text, names.__getitem__), in_keys=True)


def insert_names(get_response: View) -> View:
    """Middleware that puts the names into every page and every JSON answer, so that no view can forget it."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        media_type = response.get("Content-Type", "").partition(";")[0]
        if media_type not in QUOTING or response.streaming:
            return response
        content = response.content
        if not any(start.encode() in content for start in (START, IN_SCRIPT, IN_LINK)):
            return response
        if not isinstance(request.user, User):
            return response
        text = content.decode()
        names = _resolve(set(map(_reference_of, ANY_SPELLING.finditer(text))), request.user)
        quoting = {START: QUOTING[media_type], IN_SCRIPT: _inside_script, IN_LINK: _inside_link}
        response.content = ANY_SPELLING.sub(lambda match: quoting[match[1]](names[_reference_of(match)]), text)
        return response

    return middleware


def reads_names(user: User | None, prefix: str = "") -> Q:
    """A filter for the slides or cases whose names this user may read. Of the others she knows the pseudonyms.

    `prefix`, such as `slide__`, leads to them from other rows.
    """
    projects = Project.objects.order_by()
    if user and not user.is_superuser:
        managed = Membership.objects.filter(user=user, role=Role.ADMIN).values("project")
        projects = projects.filter(Q(shows_names=True) | Q(pk__in=managed))
    return Q((f"{prefix}project__in", projects.values("pk")))


def shown_name(user: User | None, prefix: str = "") -> Expression:
    """What this user calls a slide or case. Sort by it: the order of the real names would give them away."""
    return models.Case(When(reads_names(user, prefix), then=f"{prefix}name"), default=f"{prefix}pseudonym")


def _reference_of(match: re.Match[str]) -> Reference:
    return Reference(cast(Subject, match[2]), int(match[3]))


def _inside_link(name: str) -> str:
    return quote(name, safe="")


def _inside_json_string(name: str) -> str:
    return json.dumps(name)[1:-1]


def _inside_script(name: str) -> str:
    """For JSON that lies in an element or an attribute."""
    return "".join(f"\\u{ord(letter):04x}" if letter in MARKUP else _inside_json_string(letter) for letter in name)


QUOTING: dict[str, Callable[[str], str]] = {"text/html": escape, "application/json": _inside_json_string}


def _resolve(references: Iterable[Reference], user: User | None, *, pseudonymous: bool = False) -> dict[Reference, str]:
    ids_by_subject = defaultdict(list)
    for reference in references:
        ids_by_subject[reference.subject].append(reference.id)
    names = {}
    for subject, ids in ids_by_subject.items():
        for start in range(0, len(ids), IDS_PER_QUERY):
            chunk = ids[start : start + IDS_PER_QUERY]
            for pk, name in _look_up(subject, chunk, user, pseudonymous).items():
                names[Reference(subject, pk)] = name
    return names


def _look_up(subject: Subject, ids: list[int], user: User | None, pseudonymous: bool) -> dict[int, str]:
    """The name for each id, or a placeholder where it is hidden from the user or has been deleted."""
    model = MODELS[subject]
    readable = model.objects.all() if user is None else visible(user, model)
    column = _pseudonym_column(subject) if pseudonymous else _column(subject, user)
    names = dict(readable.filter(pk__in=ids).order_by().values_list("pk", column))
    unreadable = set(ids) - set(names)
    for pk in model.objects.filter(pk__in=unreadable).values_list("pk", flat=True):
        names[pk] = f"[hidden {subject}]"
    deleted = set(ids) - set(names)
    if subject == "case" and deleted:
        successors = successor_case_ids(deleted)
        successor_names = _look_up(subject, list(successors.values()), user, pseudonymous)
        names |= {former: successor_names[current] for former, current in successors.items()}
    return {pk: names.get(pk) or _placeholder_for_deleted(subject, pk) for pk in ids}


def _column(subject: Subject, user: User | None) -> Expression:
    if subject == "file":
        return models.Case(When(reads_names(user), then="text"), default=Value("[a file]"), output_field=TextField())
    return shown_name(user)


def _pseudonym_column(subject: Subject) -> Value | F:
    return Value("[a file]") if subject == "file" else F("pseudonym")


def _placeholder_for_deleted(subject: Subject, pk: int) -> str:
    if subject == "file":
        return "[deleted by an erasure]"
    if pk < 0:  # it was gone when the project was archived
        return f"[former {subject}]"
    return f"[erased {subject} {pk}]"
