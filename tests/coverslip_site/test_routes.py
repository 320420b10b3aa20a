"""Every route as every role. A new route fails here until it has a row."""

import re
from http.cookies import SimpleCookie

import pytest
from django.core.management import call_command
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver

from coverslip.accounts.users import create_token
from tests.coverslip_site.routes import (
    accounts,
    agreement,
    approval,
    archives,
    assignments,
    case_pages,
    core,
    exchange,
    findings,
    gallery,
    notes,
    notifications,
    outlining,
    privacy,
    screening,
    sharing,
    similar,
    studies,
    teamwork,
    training,
    upkeep,
    uploads,
)
from tests.coverslip_site.routes.roles import ADMIN, ANYONE, MARKUP, METHODS, READER, TEAM

SUBJECTS = (
    core,
    training,
    findings,
    assignments,
    studies,
    agreement,
    gallery,
    screening,
    upkeep,
    uploads,
    outlining,
    similar,
    exchange,
    approval,
    case_pages,
    notes,
    notifications,
    sharing,
    teamwork,
    archives,
    accounts,
    privacy,
)
ROUTES = {route: allowed for subject in SUBJECTS for route, allowed in subject.ROUTES.items()}
FOR_SITE_ADMINS = (
    "api/projects/",
    "new-project/",
    "api/project-imports/",
    "project-imports/<int:pk>/",
    *accounts.MANAGING,
    *upkeep.ROUTES,
    *privacy.FOR_SITE_ADMINS,
    *notifications.FOR_SITE_ADMINS,
)


def routes_of(patterns, prefix=""):
    for each in patterns:
        route = prefix + str(each.pattern)
        yield from routes_of(each.url_patterns, route) if isinstance(each, URLResolver) else [route]


@pytest.fixture
def address(project, cast, trainee):
    """Turns a route into the address of a real object of the project."""
    cast.trainee = trainee
    objects = {}
    for subject in SUBJECTS:
        objects |= subject.objects(project, cast, objects)
    objects["assignments"].people.add(trainee)  # as if he had been an annotator then

    def fill(route):
        route = re.sub(r"([\w-]+)/<\w+:pk>", lambda match: f"{match[1]}/{objects[match[1]].pk}", route)
        return "/" + re.sub(r"<\w+:\w+>", lambda match: str(objects.get(match[0], 0)), route)

    return fill


def test_every_route_has_a_row():
    assert sorted(routes_of(get_resolver().url_patterns)) == sorted(ROUTES)


@pytest.mark.parametrize("role", sorted(ANYONE))
def test_each_role_reaches_exactly_its_routes(role, address, cast, signed_in):
    client = Client() if role == "anonymous" else signed_in(getattr(cast, role))
    cookies = {name: cookie.value for name, cookie in client.cookies.items()}
    for route, allowed in ROUTES.items():
        for method in METHODS:
            client.cookies = SimpleCookie(cookies)  # as the rollback undoes signing out
            with transaction.atomic():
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
                is_personal = "tokens" in route or allowed[method] in (READER, assignments.OWNER)
                knows_it_exists = route in FOR_SITE_ADMINS or (role in TEAM - ADMIN and not is_personal)
                assert status == (403 if knows_it_exists else 404), what
            policy = answer.headers["Content-Security-Policy"]
            assert "default-src 'none'" in policy, what
            assert "unsafe" not in policy, what
            assert answer.headers["Cache-Control"].startswith(("no-store", "private", "max-age=0")), what
    if role in TEAM | READER:
        check_that_removal_closes_her_routes(role, getattr(cast, role), address, signed_in)


def check_that_removal_closes_her_routes(role, user, address, signed_in):
    """Part of the walk, whose objects take long to make."""
    browser = signed_in(user)
    script = Client(headers={"Authorization": f"Token {create_token(user=user, name='script')[1]}"})
    user.memberships.all().delete()
    for route, allowed in ROUTES.items():
        for method, roles in allowed.items():
            if role in roles and "outsider" not in roles and "tokens" not in route:
                for client in (browser, script) if route.startswith("api/") else (browser,):
                    answer = client.generic(method, address(route), "{}", "application/json")
                    assert answer.status_code == 404, f"{method} /{route} as a former {role}"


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
