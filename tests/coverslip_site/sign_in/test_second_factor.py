import re

import pytest
from allauth.mfa.models import Authenticator
from django.contrib.sessions.models import Session
from django.core.cache import cache
from django.test import Client

from coverslip.accounts.people import update_person
from coverslip.accounts.second_factor import has_second_factor
from coverslip.accounts.users import create_guest
from coverslip.projects.members import invite
from coverslip_site.sign_in.settings import read_flag
from tests.support.installation import PASSWORD
from tests.support.sign_in import (
    actions,
    browser_of,
    code_of,
    is_in,
    key_on,
    next_code,
    script_of,
    sign_in,
    with_second_factor,
)

MANAGE, CODE, REQUIRED = "/account/second-factor/", "/sign-in/code/", "/sign-in/second-factor/"


@pytest.fixture(autouse=True)
def forget_used_codes():
    cache.clear()


def gets_in_with(code):
    client = browser_of()
    client.post(CODE, {"code": code})
    return is_in(client)


def codes_on(page):
    return re.findall(r"<code>(\d{8})</code>", page.text)


def test_she_sets_it_up_and_needs_it_from_then_on(user):
    client, elsewhere = browser_of(), browser_of()
    key = key_on(client.get(MANAGE))
    form = {"action": "add", "code": code_of(key), "password": PASSWORD}
    assert "not your password" in client.post(MANAGE, form | {"password": "wrong"}).text
    assert key_on(client.post(MANAGE, form | {"code": "12345"})) == key
    assert not has_second_factor(user)
    stored = str([each.get_decoded() for each in Session.objects.all()])
    assert len(codes_on(client.post(MANAGE, form))) == 10
    assert key.replace(" ", "") not in stored + str(list(Authenticator.objects.values()))
    assert (is_in(client), is_in(elsewhere)) == (True, False)

    later = Client()
    assert sign_in(later, query_params={"next": "/account/"}).url == CODE
    assert not is_in(later)
    code = next_code(key)
    assert later.post(CODE, {"code": f"{code[:3]} {code[3:]}"}).url == "/account/"
    assert is_in(later)


def test_a_code_works_once_whichever_process_is_asked(user):
    recovery, code = with_second_factor(user), next_code()
    for each in (code, recovery[0]):
        assert gets_in_with(each)
        cache.clear()
        assert not gets_in_with(each)
    assert actions().count("used recovery code") == 1


def test_guessing_codes_is_limited_across_sign_ins_and_addresses(user):
    with_second_factor(user)
    for number in range(5):
        assert "is wrong" in browser_of().post(CODE, {"code": "1"}, REMOTE_ADDR=f"192.0.2.{number}").text
    assert browser_of().post(CODE, {"code": next_code()}).status_code == 429
    assert "was locked out" in actions()


def test_neither_a_code_alone_nor_a_password_alone_gets_anywhere(user, project):
    with_second_factor(user)
    assert Client().post(CODE, {"code": next_code()}).url == "/sign-in/"
    waiting = browser_of()
    assert waiting.get(REQUIRED).url == "/sign-in/"
    assert waiting.post(MANAGE, {"action": "remove", "password": PASSWORD}).url.startswith("/sign-in/")
    waiting.post(f"/join/{invite(project=project, role='admin', by=None)[1]}/")
    assert (is_in(waiting), has_second_factor(user), user.memberships.count()) == (False, True, 0)


def test_deactivation_ends_a_sign_in_that_waits_for_its_code(user):
    with_second_factor(user)
    waiting = browser_of()
    update_person(user=user, active=False, by=None)
    assert waiting.post(CODE, {"code": next_code()}).url == "/sign-in/"


def test_she_renews_her_recovery_codes_and_turns_it_off(user, signed_in):
    old = with_second_factor(user)
    client = signed_in(user)
    new = codes_on(client.post(MANAGE, {"action": "renew", "password": PASSWORD}))
    assert (gets_in_with(old[0]), gets_in_with(new[0])) == (False, True)
    assert "9 recovery codes" in client.get(MANAGE).text
    client.post(MANAGE, {"action": "remove", "password": PASSWORD})
    assert is_in(client)
    assert is_in(browser_of())


def test_where_it_is_required_there_is_no_session_without_it(user, settings, signed_in):
    earlier, guest = browser_of(), signed_in(create_guest(name="Outside reader"))
    settings.REQUIRE_SECOND_FACTOR = True
    assert (is_in(earlier), is_in(guest)) == (False, True)
    client, rival = browser_of(), browser_of()
    key, rival_key = key_on(client.get(REQUIRED)), key_on(rival.get(REQUIRED))
    assert not is_in(client)
    assert len(codes_on(client.post(REQUIRED, {"code": code_of(key)}))) == 10
    rival.post(REQUIRED, {"code": code_of(rival_key)})
    assert (is_in(client), is_in(rival)) == (True, False)

    assert client.post(MANAGE, {"action": "remove", "password": PASSWORD}).url == REQUIRED
    assert not is_in(client)
    client.post(REQUIRED, {"code": code_of(key_on(client.get(REQUIRED)))})
    assert is_in(client)


def test_where_it_is_required_only_tokens_made_with_it_work(user, settings):
    earlier = script_of(user)
    assert is_in(earlier)
    settings.REQUIRE_SECOND_FACTOR = True
    assert "create a new token" in earlier.get("/api/projects/").json()["detail"]
    with_second_factor(user)
    assert (is_in(earlier), is_in(script_of(user))) == (False, True)


def test_an_invitation_leads_through_the_required_set_up(project, settings):
    settings.REQUIRE_SECOND_FACTOR = True
    client, link = Client(), f"/join/{invite(project=project, role='admin', by=None)[1]}/"
    form = {"full_name": "New", "username": "new", "password": PASSWORD, "again": PASSWORD}
    assert client.post(link, form).url == REQUIRED
    assert not is_in(client)


def test_a_changed_secret_key_is_explained(user, settings):
    with_second_factor(user)
    settings.SECRET_KEY = "another"
    assert "secret key has changed" in browser_of().post(CODE, {"code": next_code()}).text


def test_a_misspelt_switch_does_not_leave_the_requirement_off(monkeypatch):
    monkeypatch.setenv("COVERSLIP_REQUIRE_SECOND_FACTOR", "ture")
    with pytest.raises(SystemExit, match="yes or no"):
        read_flag("COVERSLIP_REQUIRE_SECOND_FACTOR")
