"""Every route that answers GET, taken from the URL configuration, and the writes that people make all the time."""

import itertools
import re
import sys
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from django.db import connection
from django.test import Client
from django.urls import URLResolver, get_resolver

from coverslip.accounts.models import User
from coverslip.projects.models import ShapeClass
from coverslip_ops.catalog.slide_list import SORTS, STATES
from tests.support.large.filling import Names
from training.gallery.source import Order, Show

SLIDE_QUERIES = [
    *(f"sort={sign}{key}" for key in SORTS for sign in ("", "-")),
    *(f"state={state}" for state in STATES),
    *("q=laboratory+2", "label=none", "call=positive", "split=test", "state=reviewed&call=negative&sort=-state"),
]
PICKING = ["q=laboratory+2", "split=test", "unseen=true", "name=positive", "name=tinea", "name=ring"]
COUNTING = ["by=slide", "model_only=true"]
GALLERY = [f"show={show}&order={order}" for show in Show.values for order in Order.values]
QUERIES = {
    "projects/<int:pk>/": SLIDE_QUERIES,
    "api/projects/<int:pk>/slides/": SLIDE_QUERIES,
    "slides/<int:pk>/": ["sort=-score", "sort=state", "state=new&sort=-state"],
    "projects/<int:pk>/worklist/": ["pile=aside"],
    "projects/<int:pk>/counts/": COUNTING,
    "api/projects/<int:pk>/counts/": COUNTING,
    "api/projects/<int:pk>/gallery/": [*GALLERY, "show=all&after=1_-0.01_sighting-1", "show=all&after=8"],
    "studies/<int:pk>/pick/": PICKING,
    "api/studies/<int:pk>/candidates/": PICKING,
    "assignments/<int:pk>/": ["q=laboratory+2"],
    "api/slides/<int:pk>/shapes/": ["after=1"],
    "projects/<int:pk>/audit/": ["kind=viewed"],
}
LAST_PAGE, AIM_MS = "last page", 500
FOR_MACHINES = ["metrics"]  # it takes a secret of its own, and no person gets it


@dataclass(frozen=True)
class Visit:
    """`first_ms` is of the first of two requests, and the rest of the second."""

    first_ms: float
    ms: float
    cpu_ms: float
    queries: int


def routes_of(patterns: Iterable[Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for each in patterns:
        route = prefix + str(each.pattern)
        yield from routes_of(each.url_patterns, route) if isinstance(each, URLResolver) else [(route, each.callback)]


def addresses(route: str, names: Names) -> Iterator[tuple[str, str]]:
    """One for each object that the project has for it, with the word on what that is."""
    parts = re.split(r"([\w-]+/<\w+:pk>|<\w+:\w+>)", route)
    choices = []
    for part in parts:
        if part.endswith(":pk>"):
            word = part.partition("/")[0]
            if word not in names:
                raise LookupError(f"Have benchmarks/large/filling.py make something for /{route}.")
            choices.append([(about, f"{word}/{pk}") for about, pk in names[word].items()])
        else:
            choices.append(list(names.get(part, {"": 0 if part.startswith("<") else part}).items()))
    for chosen in itertools.product(*choices):
        yield "".join(about for about, _ in chosen), "/" + "".join(str(text) for _, text in chosen)


class Walk:
    """`visits` go by person, route, object and query. `unreached` routes gave nobody a page, so were not measured."""

    def __init__(
        self,
        names: Names,
        *,
        only: str = "",
        cpu_seconds: Callable[[], float] = time.process_time,
    ) -> None:
        self.visits: dict[tuple[str, ...], Visit] = {}
        self.unreached: list[str] = []
        self._cpu_seconds, self._clients = cpu_seconds, {who: Client(HTTP_HOST="localhost") for who in names["walkers"]}
        for who, client in self._clients.items():
            client.force_login(User.objects.get(pk=names["walkers"][who]))
        for route, view in routes_of(get_resolver().url_patterns):
            if re.search(only, route) and hasattr(getattr(view, "view_class", Client), "get"):
                self._route(route, names)
        for method, route, body in _writes(names):
            if re.search(only, route):
                (_, address), *_ = addresses(route, names | {"<uuid:shape_id>": {"": "{new}"}})
                answer = self._visit(("annotator", f"{method} {route}", "", ""), method, address, body)
                assert answer.status_code == 200, answer.content

    def _route(self, route: str, names: Names) -> None:
        statuses = set[int]()
        for who in self._clients:
            if who in ("admin", "annotator") or min(statuses) >= 400:  # the others only for what is theirs alone
                queries = QUERIES.get(route, [])[0 if who == "admin" else -1 :]
                for (about, address), query in itertools.product(addresses(route, names), ["", *queries]):
                    answer = self._visit((who, route, about, query), "GET", f"{address}?{query}")
                    statuses.add(answer.status_code)
                    if answer.status_code == 403:  # the route is not for her role
                        break
                    if last := _last_page(answer):
                        self._visit((who, route, about, query, LAST_PAGE), "GET", f"{address}?{query}&page={last}")
        if min(statuses) >= 400 and statuses != {405} and route not in FOR_MACHINES:
            self.unreached.append(route)

    def _visit(self, key: tuple[str, ...], method: str, address: str, body: Any = None) -> Any:
        times, asked, client = [], list[str](), self._clients[key[0]]

        def counting(execute: Callable[..., Any], sql: str, *rest: Any) -> Any:
            asked.append(sql)
            return execute(sql, *rest)

        for _ in range(2):
            asked.clear()
            url, cpu, started = address.replace("{new}", str(uuid.uuid4())), self._cpu_seconds(), time.perf_counter()
            with connection.execute_wrapper(counting):
                answer = getattr(client, method.lower())(
                    url, body, **({"content_type": "application/json"} if body else {})
                )
                if answer.streaming:  # a download of everything takes as long as it is large, so its start counts
                    next(iter(answer.streaming_content), None)
            times.append(1000 * (time.perf_counter() - started))
            if answer.status_code >= 400:
                return answer
        self.visits[key] = Visit(times[0], times[-1], 1000 * (self._cpu_seconds() - cpu), len(asked))
        if max(times) > AIM_MS:
            print(title(key), self.visits[key], file=sys.stderr)
        return answer

    def grown_from(self, small: "Walk") -> dict[str, str]:
        """Each is held against the most that its route needs there, since a filter or last page may find nothing."""
        most = Counter[tuple[str, ...]]()
        for key, visit in small.visits.items():
            most[key[:3]] = max(most[key[:3]], visit.queries)
        return {
            title(key): f"{most[key[:3]]} to {visit.queries}"
            for key, visit in self.visits.items()
            if visit.queries > most[key[:3]]
        }


def title(key: tuple[str, ...]) -> str:
    return ", ".join(filter(None, key))


def _last_page(answer: Any) -> str:
    if answer.status_code != 200 or answer.streaming:
        return ""
    if answer["Content-Type"] == "application/json":
        return "last" if re.match(rb'\{"count":\d+,"next":"', answer.content) else ""
    return "999999" if b'aria-label="Pages"' in answer.content else ""


def _writes(names: Names) -> list[tuple[str, str, Any]]:
    class_id = ShapeClass.objects.filter(project=names["projects"][""]).earliest("id").pk
    triangle = {"type": "Polygon", "coordinates": [[[10, 10], [60, 10], [60, 30], [10, 10]]]}
    shape = {"base_version": 0, "kind": "outline", "class_id": class_id, "geometry": triangle}
    keys = [f"shape-{names['shapes']['']}", f"slide-{names['slides']['']}"]
    return [
        ("POST", "api/slides/<int:pk>/live/", {"x": 1, "y": 1}),
        ("PUT", "api/slides/<int:pk>/shapes/<uuid:shape_id>/", shape),
        ("PUT", "api/slides/<int:pk>/label/", {"answer": "positive"}),
        ("POST", "api/projects/<int:pk>/spots/take/", {"count": 1}),
        ("POST", "api/projects/<int:pk>/gallery/items/", {"keys": keys}),
    ]
