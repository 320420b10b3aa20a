"""What site admins do with accounts, by the API and by commands."""

import json
from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from click.testing import CliRunner
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from coverslip.accounts.models import ResetLink, User
from coverslip.accounts.passwords import change_password
from coverslip.accounts.people import update_person
from coverslip.accounts.users import create_guest
from coverslip.audit.models import Event
from coverslip.errors import CoverslipError
from coverslip.projects.members import invite, remove_member
from coverslip_site.cli import base, people
from tests.coverslip_site.routes.roles import MARKUP
from tests.support.helpers import at_once
from tests.support.sign_in import (
    NEW_PASSWORD,
    actions,
    browser_of,
    is_in,
    script_of,
    sign_in,
    with_second_factor,
)

CHOICE = {"new_password1": NEW_PASSWORD, "new_password2": NEW_PASSWORD}


@pytest.fixture
def admin(root, signed_in):
    return signed_in(root)


@pytest.fixture
def run(monkeypatch):
    monkeypatch.setattr(base, "interrupt_on_signals", lambda: None)
    monkeypatch.setattr(base, "migrate", lambda: None)
    return lambda command, *words, stdin="": json.loads(CliRunner().invoke(command, [*words, "--json"], stdin).stdout)


def reset_link(admin, user):
    return admin.post(f"/api/people/{user.pk}/reset-link/").json()["link"]


def change(admin, user, **fields):
    return admin.patch(f"/api/people/{user.pk}/", fields, "application/json")


def test_a_reset_link_ends_every_other_way_in_and_works_once(user, root, admin):
    browser, script = browser_of(), script_of(user)
    link = reset_link(admin, user)
    assert [is_in(each) for each in (browser, script, browser_of())] == [False] * 3
    assert link.split("/")[-2] not in str(ResetLink.objects.values().get())
    for _ in range(10):
        sign_in()
    assert "too common" in browser.post(link, dict.fromkeys(CHOICE, "password")).text
    assert "Your new password is set" in browser.post(link, CHOICE, follow=True).text
    assert is_in(browser_of(password=NEW_PASSWORD))
    assert browser.post(link, CHOICE).status_code == 404
    assert Event.objects.get(action="created reset link").actor == root


@pytest.mark.parametrize("ending", ["expired", "replaced", "deactivated", "maker demoted"])
def test_a_reset_link_stops_working(user, root, admin, ending):
    link = reset_link(admin, user)
    {
        "expired": lambda: ResetLink.objects.update(expires_at=timezone.now()),
        "replaced": lambda: reset_link(admin, user),
        "deactivated": lambda: change(admin, user, active=False),
        "maker demoted": lambda: User.objects.update(is_superuser=False),
    }[ending]()
    assert Client().post(link, CHOICE).status_code == 404


def test_a_reset_leaves_the_second_factor_until_an_admin_removes_it(user, admin):
    with_second_factor(user)
    (browser := Client()).post(reset_link(admin, user), CHOICE)
    assert not is_in(browser)
    assert sign_in(password=NEW_PASSWORD).url == "/sign-in/code/"
    assert admin.delete(f"/api/people/{user.pk}/second-factor/").status_code == 204
    assert is_in(browser_of(password=NEW_PASSWORD))


def test_an_admins_open_browser_does_not_replace_her_own_password_or_factor(root, signed_in):
    with_second_factor(root)
    assert signed_in(root).post(f"/api/people/{root.pk}/reset-link/").status_code == 400
    assert signed_in(root).delete(f"/api/people/{root.pk}/second-factor/").status_code == 400


def test_reactivation_brings_back_neither_sessions_nor_tokens(user, admin):
    browser, script = browser_of(), script_of(user)
    assert change(admin, user, active=False).json()["active"] is False
    assert not is_in(browser_of())
    change(admin, user, active=True)
    assert [is_in(each) for each in (browser, script, browser_of())] == [False, False, True]
    assert {"deactivated user", "reactivated user", "revoked token"} <= set(actions())


def test_a_token_makes_no_other_that_would_outlast_it(user):
    assert script_of(user).post("/api/tokens/", {"name": "spare"}).status_code == 403
    assert user.tokens.count() == 1


def test_a_deactivated_admin_does_not_count_as_a_projects_other_one(project, cast, user):
    project.memberships.create(user=user, role="admin")
    update_person(user=user, active=False, by=None)
    with pytest.raises(CoverslipError, match="needs an admin"):
        remove_member(membership=project.memberships.get(user=cast.admin), by=cast.admin)
    remove_member(membership=project.memberships.get(user=user), by=cast.admin)


def test_the_last_site_admin_stays(user, root, admin):
    for fields in ({"active": False}, {"site_admin": False}):
        assert "last site admin" in change(admin, root, **fields).json()["detail"]
    change(admin, user, site_admin=True)
    at_once(*[lambda each=each: update_person(user=each, site_admin=False, by=each) for each in (user, root)])
    assert User.objects.filter(is_superuser=True).count() == 1


def test_an_admin_sees_people_and_revokes_their_tokens(user, root, admin):
    guest, script = create_guest(name="Outside reader"), script_of(user)
    User.objects.update(first_name=MARKUP)
    assert [each["username"] for each in admin.get("/api/people/").json()["results"]] == ["member", "root"]
    assert admin.get("/api/people/?q=MEM").json()["count"] == 1
    assert admin.post(f"/api/people/{guest.pk}/reset-link/").status_code == 404
    for page in (admin.get("/people/"), admin.get(f"/people/{user.pk}/")):
        assert "member" in page.text
        assert MARKUP not in page.text
    [token] = admin.get(f"/api/people/{user.pk}/tokens/").json()["results"]
    admin.delete(f"/api/people/{user.pk}/tokens/{token['id']}/")
    assert not is_in(script)
    assert Event.objects.get(action="revoked token").actor == root


def test_commands_let_a_locked_out_admin_back_in(root, run):
    with_second_factor(root)
    assert "too common" in run(people.reset_password, "root", stdin="password\n")["error"]
    assert sign_in(name="root").url == "/sign-in/code/"
    run(people.reset_password, "root", stdin=f"{NEW_PASSWORD}\n")
    run(people.change_user, "root", "--remove-second-factor")
    assert is_in(browser_of("root", NEW_PASSWORD))
    assert Client().get(urlsplit(run(people.reset_password, "root", "--link")["link"]).path).status_code == 200


def test_commands_change_and_list_accounts(user, root, run):
    script = script_of(user)
    run(people.change_user, "member", "--admin", "--revoke-tokens")
    run(people.change_user, "root", "--deactivate")
    assert not is_in(script)
    assert [(each["active"], each["site_admin"]) for each in run(people.list_users)["users"]] == [
        (True, True),
        (False, True),
    ]
    assert "no user 'nobody'" in run(people.change_user, "nobody", "--admin")["error"]


def test_a_token_ends_after_ninety_days_and_says_so(user):
    script = script_of(user)
    user.tokens.update(created_at=timezone.now() - timedelta(days=89))
    assert script.get("/api/tokens/").json()["results"][0]["expires_at"]
    user.tokens.update(created_at=timezone.now() - timedelta(days=90))
    assert "has expired" in script.get("/api/tokens/").json()["detail"]


def test_a_token_ends_with_the_password_under_which_it_was_made(user):
    script = script_of(user)
    change_password(user=user, password=NEW_PASSWORD)
    assert script.get("/api/projects/").status_code == 401


def test_whoever_joins_by_an_invitation_has_made_her_own_account(project):
    form = {"full_name": "New annotator", "username": "new", "password": NEW_PASSWORD, "again": NEW_PASSWORD}
    Client().post(reverse("join", args=[invite(project=project, role="annotator", by=None)[1]]), form)
    assert Event.objects.get(action="created user").actor.username == "new"
