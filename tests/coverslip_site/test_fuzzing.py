"""No request that schemathesis derives from our own schema ends in a server error.

COVERSLIP_FUZZ_EXAMPLES sets how many each operation gets. The same number always sends the same requests.
"""

import json
import os
import random
import re
import sys
import traceback
import uuid
from pathlib import Path
from urllib.parse import urlencode

import pytest
import schemathesis
from django.core.signals import got_request_exception, request_finished, request_started
from django.core.wsgi import get_wsgi_application
from django.db import close_old_connections, connection, transaction
from django.test import Client
from django.test.client import MULTIPART_CONTENT
from hypothesis import HealthCheck, Phase, given, settings, strategies
from hypothesis.errors import Unsatisfiable
from schemathesis import GenerationMode

from annotations.blind.lifecycle import draft_assignment
from coverslip.accounts.models import User
from coverslip.accounts.users import create_token
from tests.coverslip_site.test_routes import (
    ROUTES,
    address,  # noqa: F401
)
from tests.support.helpers import class_id, picture, save_png
from training.review.models import ReviewItem

EXAMPLES = int(os.environ.get("COVERSLIP_FUZZ_EXAMPLES", 2))
QUIET = {"database": None, "deadline": None, "phases": [Phase.generate], "suppress_health_check": list(HealthCheck)}
DEEP = "@deep@"
# What a schema allows or does not speak of, and a database, a file system or an encoder may choke on.
AWKWARD = ["a\0b", "\ud800", "é" * 1100, "", "NaN", 2**31, 2**63, 10**400, 1e308, -1, None, {"\0": ""}, [[]], DEEP]

schemathesis.serializer.alias("application/offset+octet-stream", "application/octet-stream")


class Target:
    """Real objects behind the ids, and values that get a request past its first check."""

    def __init__(self, project, cast, address, folder):  # noqa: F811
        self.address, self.faults, self.statuses = address, {}, set()
        site_admin = User.objects.create_superuser("root")
        self.tokens = {user: create_token(user=user, name="fuzzing")[1] for user in (site_admin, *vars(cast).values())}
        self.cast, self.site_admin = cast, site_admin
        self.picture = save_png(folder / "scanner" / "new.png", picture(64, 64))
        project.folders.update(path=self.picture.parent)
        slide, tinea = project.slides.get(name="learnt.png"), class_id(project, "tinea")
        people = [cast.admin.pk, cast.annotator.pk]
        draft = draft_assignment(project=project, name="Draft", people=people, classes=[tinea], by=cast.admin)
        self.drafts = {"studies": project.studies.filter(stage="draft").first().pk, "assignments": draft.pk}
        triangle = {"type": "Polygon", "coordinates": [[[10, 10], [60, 10], [60, 30], [10, 10]]]}
        spot = ReviewItem.objects.create(
            slide=slide, version=project.versions.first(), kind="place", worth=1, rank=0, geometry=triangle, edits=0,
            holder=cast.admin, proposals=[{"class_id": tinea, "geometry": triangle}],
        )  # fmt: skip
        self.real = {
            "path": str(self.picture.parent), "geometry": triangle, "class_id": tinea, "classes": [tinea],
            "people": people, "slides": [slide.pk], "cases": [slide.case_id], "spots": [spot.pk], "base_version": 1,
            "keys": [f"slide-{slide.pk}"], "sources": [f"slide-{slide.pk}"], "username": cast.outsider.username,
            "template": "nail-histology", "method": "darkness", "colour": "#123456", "mpp": 0.5, "answer": "positive",
            "request_id": str(uuid.UUID(int=1)),
        }  # fmt: skip

    def places(self, operation):
        """Its addresses, and whose they are."""
        pattern = re.sub(r"\{\w+\}", "<[^>]+>", operation.path[1:])
        route = next(each for each in ROUTES if re.fullmatch(pattern, each))
        roles, url = ROUTES[route][operation.method.upper()], self.address(route)
        people = [getattr(self.cast, role) for role in ("admin", "annotator", "reader") if role in roles][:1]
        drafted = re.sub(r"^/api/(studies|assignments)/\d+", lambda at: f"/api/{at[1]}/{self.drafts[at[1]]}", url)
        return [(user, each) for each in dict.fromkeys([drafted, url]) for user in [*people, self.site_admin]]

    def attempt(self, what, send):
        """Nothing stays, so every request meets the same objects and no job ever runs."""

        def blame(**_):
            place = [each for each in traceback.extract_tb(sys.exc_info()[2]) if "site-packages" not in each.filename]
            cause = (
                f"{sys.exc_info()[0].__name__} at {Path(place[-1].filename).name}:{place[-1].lineno}" if place else ""
            )
            self.faults.setdefault(cause or repr(sys.exc_info()[1])[:80], ascii(what)[:300])

        for signal in (request_started, request_finished):  # or a request would close the transaction's connection
            signal.disconnect(close_old_connections)
        got_request_exception.connect(blame)
        with transaction.atomic():
            self.statuses.add(status := send().status_code)
            if status < 300 and connection.vendor == "postgresql":
                connection.check_constraints()  # as the commit would
            transaction.set_rollback(True)
        got_request_exception.disconnect(blame)
        if status >= 500 and not self.faults:
            self.faults[status] = ascii(what)[:300]


@pytest.fixture
def target(project, cast, address, tmp_path):  # noqa: F811
    yield Target(project, cast, address, tmp_path)
    for signal in (request_started, request_finished):
        signal.connect(close_old_connections)


def generated(target, operation):
    """Valid and invalid requests by turns, half of them with real values where there are any."""
    places, count = target.places(operation), iter(range(10**9))
    modes = [operation.as_strategy(generation_mode=mode) for mode in GenerationMode]

    @settings(max_examples=EXAMPLES, derandomize=True, **QUIET)
    @given(strategies.one_of(modes))
    def send(case):
        user, url = places[(turn := next(count)) // 2 % len(places)]
        if turn % 5 < 4:
            pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", operation.path)
            case.path_parameters = re.fullmatch(pattern, url).groupdict()
        if isinstance(case.body, dict):
            case.body |= {name: target.real[name] for name in case.body.keys() & target.real.keys() if turn % 2}
            case.body |= {"path": target.real["path"]} if "path" in case.body else {}
        headers = {"Authorization": f"Token {target.tokens[user]}"}
        target.attempt(
            (operation.label, case.path_parameters, case.query, case.body), lambda: case.call(headers=headers)
        )

    try:
        send()
    except Unsatisfiable:
        pytest.fail(f"Nothing can be generated for {operation.label}.")


def awkward(target, operation, document):
    """A plausible request with one awkward value at a time."""

    def resolved(schema):
        schema = schema.get("allOf", [schema])[0]
        return document["components"]["schemas"][schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema

    def plausible(name, schema):
        if choices := (schema := resolved(schema)).get("enum"):
            return target.real[name] if target.real.get(name) in choices else choices[0]
        if schema.get("format") == "binary":
            return target.picture
        if name in target.real or schema.get("type") != "array":
            usual = {"integer": 1, "number": 1, "boolean": True, "object": {}}.get(schema.get("type"), "a")
            return target.real.get(name, schema.get("minimum") or usual)
        return [plausible(name, schema["items"])]

    def encoded(value):
        if isinstance(value, Path):
            return value.open("rb")
        return list(map(encoded, value)) if isinstance(value, list) else str(value).encode(errors="surrogatepass")

    def send(query, body):
        client = Client(headers={"Authorization": f"Token {target.tokens[user]}"}, raise_request_exception=False)
        asked = f"{url}?{urlencode({name: encoded(value) for name, value in query.items()}, doseq=True)}"
        if media.startswith("multipart"):
            return client.post(asked, {name: encoded(value) for name, value in body.items()}, MULTIPART_CONTENT)
        text = json.dumps(body).replace(f'"{DEEP}"', "[" * 900 + "]" * 900)
        return client.generic(operation.method.upper(), asked, text, "application/json")

    definition, (user, url) = operation.definition.raw, target.places(operation)[0]
    media, content = next(iter(definition.get("requestBody", {}).get("content", {"": {"schema": {}}}).items()))
    schema = resolved(content["schema"])
    fields = schema.get("properties", {})
    body = {name: plausible(name, fields[name]) for name in schema.get("required", ())}
    names = [each["name"] for each in definition.get("parameters", ()) if each["in"] == "query"]
    requests = [({name: value}, body) for name in names for value in AWKWARD[:10]]
    for name in fields.keys() - {"path"}:
        wrap = {"array": lambda value: [value], "object": lambda value: {"a": value}}.get(fields[name].get("type"))
        requests += [({}, body | {name: wrap(value) if wrap else value}) for value in AWKWARD]
    requests.sort(key=ascii)
    for query, changed in random.Random(operation.label).sample(requests, min(len(requests), EXAMPLES**2)):
        target.attempt((operation.label, query, changed), lambda query=query, changed=changed: send(query, changed))


@pytest.mark.long
def test_no_request_ends_in_a_server_error(target):
    headers = {"Authorization": f"Token {target.tokens[target.site_admin]}"}
    schema = schemathesis.openapi.from_wsgi("/api/schema/?format=json", get_wsgi_application(), headers=headers)
    # Deleting goes last, since a rollback brings no file back.
    operations = sorted((each.ok() for each in schema.get_all_operations()), key=lambda each: each.method == "delete")
    for operation in operations:
        awkward(target, operation, schema.raw_schema)
        generated(target, operation)
    assert len(operations) > 150
    assert target.statuses >= {200, 201, 202, 204, 400, 404}
    assert not target.faults, json.dumps(target.faults, indent=1)
