"""Every route as every role. A new route fails here until it has a row."""

import re

import pytest
from django.core.management import call_command
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver

from annotations.exporting import start_annotation_export
from annotations.models import Shape
from coverslip.accounts.users import create_token
from coverslip.projects.members import invite
from tests.helpers import annotated_slide, train, work

ANYONE = {"anonymous", "outsider", "reader", "annotator", "admin"}
SIGNED_IN = ANYONE - {"anonymous"}
TEAM, ADMIN, NOBODY = {"annotator", "admin"}, {"admin"}, set()
METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")

ROUTES = {
    "": {"GET": SIGNED_IN},
    "healthz": {"GET": ANYONE},
    "sign-in/": {"GET": ANYONE, "POST": ANYONE, "PUT": ANYONE},
    "sign-out/": {"POST": SIGNED_IN},
    "join/<str:secret>/": {"GET": ANYONE, "POST": ANYONE},
    "account/": {"GET": SIGNED_IN, "POST": SIGNED_IN},
    "projects/<int:pk>/": {"GET": TEAM},
    "projects/<int:pk>/cases/": {"GET": TEAM},
    "projects/<int:pk>/rounds/": {"GET": TEAM},
    "projects/<int:pk>/files/": {"GET": ADMIN},
    "projects/<int:pk>/members/": {"GET": ADMIN},
    "projects/<int:pk>/settings/": {"GET": ADMIN},
    "projects/<int:pk>/jobs/": {"GET": ADMIN},
    "jobs/<int:pk>/": {"GET": ADMIN},
    "rounds/<int:pk>/": {"GET": TEAM},
    "slides/<int:pk>/": {"GET": TEAM},
    "api/": dict.fromkeys(METHODS, SIGNED_IN),
    "api/schema/": {"GET": SIGNED_IN},
    "api/docs/": {"GET": SIGNED_IN},
    "api/tokens/": {"GET": SIGNED_IN, "POST": SIGNED_IN},
    "api/tokens/<int:pk>/": {"DELETE": ADMIN},  # the token is the admin's own
    "api/projects/": {"GET": SIGNED_IN, "POST": NOBODY},  # site admins alone
    "api/projects/<int:pk>/": {"GET": TEAM, "PATCH": ADMIN},
    "api/projects/<int:pk>/classes/": {"GET": TEAM, "POST": ADMIN},
    "api/projects/<int:pk>/members/": {"GET": ADMIN, "POST": ADMIN},
    "api/projects/<int:pk>/invitations/": {"GET": ADMIN, "POST": ADMIN},
    "api/projects/<int:pk>/cases/": {"GET": TEAM},
    "api/projects/<int:pk>/splits/": {"POST": ADMIN},
    "api/projects/<int:pk>/slides/": {"GET": TEAM, "POST": ADMIN},
    "api/projects/<int:pk>/missing-pixel-sizes/": {"POST": ADMIN},
    "api/projects/<int:pk>/annotation-imports/": {"POST": ADMIN},
    "api/projects/<int:pk>/annotation-exports/": {"POST": ADMIN},
    "api/projects/<int:pk>/readiness/": {"GET": ADMIN},
    "api/projects/<int:pk>/rounds/": {"GET": TEAM, "POST": ADMIN},
    "api/projects/<int:pk>/jobs/": {"GET": ADMIN},
    "api/projects/<int:pk>/audit/": {"GET": ADMIN},
    "api/classes/<int:pk>/": {"PATCH": ADMIN, "DELETE": ADMIN},
    "api/members/<int:pk>/": {"PUT": ADMIN, "DELETE": ADMIN},
    "api/invitations/<int:pk>/": {"DELETE": ADMIN},
    "api/cases/<int:pk>/": {"PATCH": ADMIN},
    "api/slides/<int:pk>/": {"GET": TEAM, "PATCH": ADMIN, "DELETE": ADMIN},
    "api/slides/<int:pk>/live/": {"POST": TEAM},
    "api/slides/<int:pk>/thumbnail/": {"GET": TEAM},
    "api/slides/<int:pk>/tiles/<int:level>/<int:column>/<int:row>/": {"GET": TEAM},
    "api/slides/<int:pk>/shapes/": {"GET": TEAM},
    "api/slides/<int:pk>/shapes/<uuid:shape_id>/": {"PUT": TEAM},
    "api/slides/<int:pk>/label/": {"GET": TEAM, "PUT": TEAM},
    "api/slides/<int:pk>/predictions/": {"GET": TEAM},
    "api/shapes/<uuid:pk>/history/": {"GET": TEAM},
    "api/rounds/<int:pk>/": {"GET": TEAM},
    "api/versions/<int:pk>/promote/": {"POST": ADMIN},
    "api/versions/<int:pk>/predict/": {"POST": ADMIN},
    "api/versions/<int:pk>/mistakes/<int:index>/": {"GET": TEAM},
    "api/predictions/<int:pk>/findings/": {"GET": TEAM},
    "api/predictions/<int:pk>/maps/<int:target>/<int:level>/<int:column>/<int:row>/": {"GET": TEAM},
    "api/jobs/<int:pk>/": {"GET": ADMIN},
    "api/jobs/<int:pk>/cancel/": {"POST": ADMIN},
    "api/jobs/<int:pk>/retry/": {"POST": ADMIN},
    "api/jobs/<int:pk>/download/": {"GET": ADMIN},
}
MARKUP = "<img src=x onerror=alert(1)>"


def routes_of(patterns, prefix=""):
    for each in patterns:
        route = prefix + str(each.pattern)
        yield from routes_of(each.url_patterns, route) if isinstance(each, URLResolver) else [route]


@pytest.fixture
def address(project, cast):
    """Turns a route into the address of a real object of the project. Whatever people can name is named in markup."""
    annotated_slide(project, cast.annotator, "learnt", "train")
    slide = annotated_slide(project, cast.annotator, MARKUP, "validation", lab=MARKUP)
    project.classes.filter(name="serum").update(name=MARKUP)
    type(project).objects.filter(pk=project.pk).update(name=MARKUP, question=MARKUP)
    type(cast.admin).objects.update(first_name=MARKUP)
    version = train(project, seed=9)
    export = start_annotation_export(project=project, file_format="geojson", by=None)
    work()
    invitation, secret = invite(project=project, role="reader", by=None, note=MARKUP)
    objects = {
        "projects": project,
        "slides": slide,
        "cases": slide.case,
        "shapes": (shape := Shape.objects.filter(slide=slide).first()),
        "classes": project.classes.last(),
        "members": project.memberships.last(),
        "invitations": invitation,
        "tokens": create_token(user=cast.admin, name=MARKUP)[0],
        "rounds": version.round,
        "versions": version,
        "predictions": slide.predictions.get(),
        "jobs": export,
    }

    def fill(route):
        route = re.sub(r"(\w+)/<\w+:pk>", lambda match: f"{match[1]}/{objects[match[1]].pk}", route)
        route = route.replace("<str:secret>", secret).replace("<uuid:shape_id>", str(shape.pk))
        return "/" + re.sub(r"<int:\w+>", "0", route)

    return fill


def test_every_route_has_a_row():
    assert sorted(routes_of(get_resolver().url_patterns)) == sorted(ROUTES)


@pytest.mark.parametrize("role", sorted(ANYONE))
def test_each_role_reaches_exactly_its_routes(role, address, cast, signed_in):
    for route, allowed in ROUTES.items():
        for method in METHODS:
            with transaction.atomic():
                client = Client() if role == "anonymous" else signed_in(getattr(cast, role))
                answer = client.generic(method, address(route), "{}", "application/json")
                transaction.set_rollback(True)
            status, what = answer.status_code, f"{method} /{route} as {role}: {answer.status_code}"
            asks_to_sign_in = status == 401 or answer.headers.get("Location", "").startswith("/sign-in/?next=")
            if role in allowed.get(method, ()):
                assert status in ((200, 302) if method == "GET" else (200, 202, 204, 302, 400)), what
                assert not asks_to_sign_in, what
                assert (
                    answer.streaming
                    or "html" not in answer.get("Content-Type", "")
                    or MARKUP.encode() not in answer.content
                ), what
            elif method not in allowed:
                assert status == 405 or asks_to_sign_in, what
            elif role == "anonymous":
                assert asks_to_sign_in, what
            else:
                knows_it_exists = route == "api/projects/" or (role == "annotator" and "tokens" not in route)
                assert status == (403 if knows_it_exists else 404), what
            policy = answer.headers["Content-Security-Policy"]
            assert "default-src 'none'" in policy, what
            assert "unsafe" not in policy, what
            assert answer.headers["Cache-Control"].startswith(("no-store", "private", "max-age=0")), what


def test_lists_hold_only_ones_own_projects(cast, signed_in):
    for user in (cast.outsider, cast.reader):
        assert "Nails" not in [each["name"] for each in signed_in(user).get("/api/projects/").json()["results"]]


def test_a_session_cannot_write_without_its_csrf_token(cast, project):
    client = Client(enforce_csrf_checks=True)
    client.force_login(cast.admin)
    assert client.post(f"/api/projects/{project.pk}/invitations/", {"role": "admin"}).status_code == 403


def test_the_api_schema_builds_without_a_warning(tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yaml")
    assert "/api/slides/{id}/shapes/{shape_id}/" in (tmp_path / "schema.yaml").read_text()
