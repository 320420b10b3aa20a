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

SORTING = [f"sort={sign}{key}" for key, sign in itertools.product(SORTS, ("", "-"))]
BY_STATE = [f"state={state}" for state in STATES]
BY_COLUMNS = "min.Age=40&max.Age=70&is.Sex=f&column=Site"
SLIDE_QUERIES = [
    *SORTING,
    BY_COLUMNS,
    *BY_STATE,
    *(
        "q=laboratory+2",
        "label=none",
        "call=positive",
        "split=test",
        "progress=stuck",
        "owner=none",
        "state=reviewed&call=negative&sort=-state",
    ),
]
PICKING = ["q=laboratory+2", "split=test", "unseen=true", "name=positive", "name=tinea", "name=ring"]
COUNTING = ["by=slide", "model_only=true"]
GALLERY = [f"show={show}&order={order}" for show, order in itertools.product(Show.values, Order.values)]
WORK = ["of=shapes", "of=labels", "of=shapes&approval=waiting", "of=shapes&author=1&lab=Laboratory+2&after=1"]
QUERIES = {
    "projects/<int:pk>/": SLIDE_QUERIES,
    "api/projects/<int:pk>/slides/": SLIDE_QUERIES,
    "projects/<int:pk>/cases/": ["q=laboratory+2", BY_COLUMNS],
    "slides/<int:pk>/beside/": ["q="],
    "slides/<int:pk>/": ["sort=-score", "sort=state", "state=new&sort=-state"],
    "projects/<int:pk>/give-slides/": ["filter=progress%3Dstuck", "scope=all"],
    "work/next/": ["after=slide-1", "after=reading-1"],
    "projects/<int:pk>/worklist/": ["pile=aside"],
    "projects/<int:pk>/counts/": COUNTING,
    "api/projects/<int:pk>/counts/": COUNTING,
    "projects/<int:pk>/gallery/": WORK[:3],
    "api/projects/<int:pk>/gallery/": [*GALLERY, *WORK, "show=all&after=1_-0.01_sighting-1", "show=all&after=8"],
    "studies/<int:pk>/pick/": PICKING,
    "api/studies/<int:pk>/candidates/": PICKING,
    "assignments/<int:pk>/": ["q=laboratory+2"],
    "api/slides/<int:pk>/shapes/": ["after=1"],
    "projects/<int:pk>/notes/": ["show=waiting", "show=all", "show=all&q=serum"],
    "evaluations/<int:pk>/": ["by=column:site", "against=2"],
    "projects/<int:pk>/audit/": ["kind=viewed"],
}
DIFFERENT_FOR_TRAINEES = ["", "projects/<int:pk>/approvals/", "api/slides/<int:pk>/feedback/"]
LAST_PAGE = "last page"
AIM_MS = 500
NEW_UUID = "{new}"  # in an address, it stands for another UUID at each request
FOR_MACHINES = ["metrics"]  # it takes a secret of its own, and no person gets it


@dataclass(frozen=True)
class Visit:
    """A request is sent twice. `first_ms` is the time of the first, and the other figures are of the second."""

    first_ms: float
    ms: float
    cpu_ms: float
    queries: int

    @property
    def slower_ms(self) -> float:
        return max(self.first_ms, self.ms)


def routes_of(patterns: Iterable[Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each route with its view."""
    for pattern in patterns:
        route = prefix + str(pattern.pattern)
        if isinstance(pattern, URLResolver):
            yield from routes_of(pattern.url_patterns, route)
        else:
            yield route, pattern.callback


def addresses(route: str, names: Names) -> Iterator[tuple[str, str]]:
    """The description and the address of each object that the project has for a route."""
    parts = re.split(r"([\w-]+/<\w+:pk>|<\w+:\w+>)", route)
    choices = [_choices_for(part, route, names) for part in parts]
    for chosen in itertools.product(*choices):
        descriptions, texts = zip(*chosen, strict=True)
        yield "".join(descriptions), "/" + "".join(texts)


def _choices_for(part: str, route: str, names: Names) -> list[tuple[str, str]]:
    """What can stand for one part of a route, each with its description."""
    if part.endswith(":pk>"):
        word = part.partition("/")[0]
        if word not in names:
            raise LookupError(f"Have tests/support/large/filling.py make something for /{route}.")
        return [(description, f"{word}/{pk}") for description, pk in names[word].items()]
    if part in names:
        return [(description, str(value)) for description, value in names[part].items()]
    if part.startswith("<"):
        return [("", "0")]
    return [("", part)]


class Walk:
    """Measures every route. `visits` are keyed by person, route, object and query.

    `unreached` routes gave nobody a page, so they were not measured.
    """

    def __init__(
        self,
        names: Names,
        *,
        only: str = "",
        cpu_seconds: Callable[[], float] = time.process_time,
    ) -> None:
        self.visits: dict[tuple[str, ...], Visit] = {}
        self.unreached: list[str] = []
        self._cpu_seconds = cpu_seconds
        self._clients = {person: _signed_in_client(user_id) for person, user_id in names["walkers"].items()}
        for route, view in routes_of(get_resolver().url_patterns):
            if re.search(only, route) and _may_answer_get(view):
                self._read(route, names)
        for method, route, body in _writes(names):
            if re.search(only, route):
                self._write(method, route, body, names)

    def _read(self, route: str, names: Names) -> None:
        queries = QUERIES.get(route, [])
        statuses = self._read_as("admin", route, queries, names)
        statuses |= self._read_as("annotator", route, queries[-1:], names)
        if route in DIFFERENT_FOR_TRAINEES:
            self._read_as("trainee", route, [], names)
        for person in ("reader", "site admin"):
            if min(statuses) >= 400:  # these two visit only what nobody before them could
                statuses |= self._read_as(person, route, queries[-1:], names)
        if min(statuses) >= 400 and statuses != {405} and route not in FOR_MACHINES:
            self.unreached.append(route)

    def _read_as(self, person: str, route: str, queries: list[str], names: Names) -> set[int]:
        """Returns the statuses that she got."""
        statuses = set()
        for (description, address), query in itertools.product(addresses(route, names), ["", *queries]):
            key = (person, route, description, query)
            response = self._visit(key, "GET", f"{address}?{query}")
            statuses.add(response.status_code)
            if response.status_code == 403:  # the route is not for her role
                break
            if page := _last_page(response):
                self._visit((*key, LAST_PAGE), "GET", f"{address}?{query}&page={page}")
        return statuses

    def _write(self, method: str, route: str, body: Any, names: Names) -> None:
        _, address = next(addresses(route, names | {"<uuid:shape_id>": {"": NEW_UUID}}))
        response = self._visit(("annotator", f"{method} {route}", "", ""), method, address, body)
        assert response.status_code == 200, response.content

    def _visit(self, key: tuple[str, ...], method: str, address: str, body: Any = None) -> Any:
        send = getattr(self._clients[key[0]], method.lower())
        options = {"content_type": "application/json"} if body else {}
        times_ms = []
        statements: list[str] = []

        def record(execute: Callable[..., Any], sql: str, *rest: Any) -> Any:
            statements.append(sql)
            return execute(sql, *rest)

        for _ in range(2):
            statements.clear()
            url = address.replace(NEW_UUID, str(uuid.uuid4()))
            cpu_before = self._cpu_seconds()
            started = time.perf_counter()
            with connection.execute_wrapper(record):
                response = send(url, body, **options)
                if response.streaming:  # a download of everything takes as long as it is large, so its start counts
                    next(iter(response.streaming_content), None)
            times_ms.append(1000 * (time.perf_counter() - started))
            if response.status_code >= 400:
                return response
        cpu_ms = 1000 * (self._cpu_seconds() - cpu_before)
        visit = Visit(times_ms[0], times_ms[-1], cpu_ms, len(statements))
        self.visits[key] = visit
        if visit.slower_ms > AIM_MS:
            print(title(key), visit, file=sys.stderr)
        return response

    def grown_from(self, small: "Walk") -> dict[str, str]:
        """The visits that need more queries than in a smaller project.

        Each is compared with the most that its page needs there, since a filter or a last page may find nothing.
        """
        most_queries = Counter[tuple[str, ...]]()
        for key, visit in small.visits.items():
            page = key[:3]
            most_queries[page] = max(most_queries[page], visit.queries)
        grown = {}
        for key, visit in self.visits.items():
            before = most_queries[key[:3]]
            if visit.queries > before:
                grown[title(key)] = f"{before} to {visit.queries}"
        return grown


def title(key: tuple[str, ...]) -> str:
    return ", ".join(filter(None, key))


def _signed_in_client(user_id: int) -> Client:
    client = Client(HTTP_HOST="localhost")
    client.force_login(User.objects.get(pk=user_id))
    return client


def _may_answer_get(view: Any) -> bool:
    """Only a class-based view tells which methods it answers."""
    return not hasattr(view, "view_class") or hasattr(view.view_class, "get")


def _last_page(response: Any) -> str:
    """The value of `page` that asks for the last page. It is empty if there is only one."""
    if response.status_code != 200 or response.streaming:
        return ""
    if response["Content-Type"] == "application/json":
        return "last" if re.match(rb'\{"count":\d+,"next":"', response.content) else ""
    return "999999" if b'aria-label="Pages"' in response.content else ""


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
