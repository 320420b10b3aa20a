"""Signing in with a password, and the limits on guessing one."""

from datetime import timedelta

import pytest
from django.contrib.sessions.models import Session
from django.utils import timezone

from coverslip.accounts.models import RateLimitCounter
from coverslip.audit.models import Event
from coverslip.audit.sentences import describe_events
from tests.support.helpers import at_once
from tests.support.installation import PASSWORD
from tests.support.sign_in import NEW_PASSWORD, actions, browser_of, is_in, sign_in


def guess(times, **request):
    return [sign_in(password="wrong", **request).status_code for _ in range(times)]


def test_a_sign_in_is_recorded_and_lasts_a_long_shift_at_most(user):
    client = browser_of()
    assert is_in(client)
    assert Event.objects.get(action="signed in", actor=user).details["address"] == "127.0.0.1"
    assert not client.cookies["sessionid"]["max-age"]  # it also ends with the browser
    assert timedelta(hours=11) < Session.objects.get().expire_date - timezone.now() <= timedelta(hours=12)


@pytest.mark.parametrize(("wanted", "reached"), [("/account/", "/account/"), ("https://elsewhere.example/", "/")])
def test_she_goes_on_only_to_our_own_pages(user, wanted, reached):
    assert sign_in(query_params={"next": wanted}).url == reached


def test_guessing_locks_one_name_at_one_address_for_a_while(user, root):
    assert guess(11) == [200] * 10 + [429]
    assert "Try again in 15 minutes" in sign_in().text
    [line] = describe_events(Event.objects.filter(action="was locked out"), root)
    assert line.sentence == "Was locked out after too many wrong tries (sign-in from 127.0.0.1)."
    assert sign_in(name="root").status_code == 302
    assert sign_in(REMOTE_ADDR="192.0.2.7").status_code == 302
    assert sign_in().status_code == 429
    RateLimitCounter.objects.update(ends_at=timezone.now())
    assert sign_in().status_code == 302


def test_a_name_that_nobody_has_is_treated_alike_and_not_kept(home):
    assert guess(11, name=PASSWORD) == [200] * 10 + [429]
    assert PASSWORD not in str(RateLimitCounter.objects.values().get())


def test_only_the_right_password_wipes_the_count(user):
    guess(9)
    assert sign_in().status_code == 302
    guess(9)
    sign_in(password="")
    assert guess(2) == [200, 429]


def test_guesses_sent_at_once_do_not_pass_the_limit(user):
    guess(8)
    assert sorted(at_once(*[lambda: guess(1)[0]] * 5)) == [200, 200, 429, 429, 429]


@pytest.mark.parametrize(
    ("proxied", "first", "second", "status"),
    [
        (False, "192.0.2.1", "192.0.2.2", 429),
        (True, "192.0.2.1", "192.0.2.2", 302),
        (True, "198.51.100.1, 192.0.2.1", "198.51.100.2, 192.0.2.1", 429),
        (True, "2001:db8::1", "2001:db8::2", 429),
        (True, "192.0.2.1:50123", "192.0.2.2:50123", 302),
        (True, "192.0.2.1:50123", "192.0.2.1:50124", 429),
        (True, "[2001:db8:1::1]:50123", "[2001:db8:2::1]:50123", 302),
        (True, "[2001:db8::1]:50123", "2001:db8::1", 429),
        (True, "nonsense", "other nonsense", 429),
    ],
)
def test_only_the_proxy_can_state_an_address(user, settings, proxied, first, second, status):
    settings.BEHIND_TLS = proxied
    guess(10, headers={"X-Forwarded-For": first})
    assert sign_in(headers={"X-Forwarded-For": second}).status_code == status


def change(client, old):
    return client.post("/account/", {"old_password": old, "new_password1": NEW_PASSWORD, "new_password2": NEW_PASSWORD})


def test_a_new_password_signs_her_out_everywhere_else(user):
    here, there = browser_of(), browser_of()
    assert change(here, PASSWORD).status_code == 302
    assert (is_in(here), is_in(there), is_in(browser_of(password=NEW_PASSWORD))) == (True, False, True)
    assert "changed password" in actions()


def test_an_open_browser_is_no_place_to_guess_her_password(user):
    client = browser_of()
    assert all("not your password" in change(client, "wrong").text for _ in range(10))
    assert "Too many wrong tries" in change(client, PASSWORD).text
    assert "Too many wrong tries" in client.post("/account/second-factor/", {"password": PASSWORD}).text


def test_nothing_that_she_does_prolongs_a_sign_in(user, monkeypatch):
    client, began = browser_of(), timezone.now()
    monkeypatch.setattr(timezone, "now", lambda: began + timedelta(hours=11))
    assert client.get("/account/second-factor/").status_code == 200  # which writes to the session
    monkeypatch.setattr(timezone, "now", lambda: began + timedelta(hours=13))
    assert not is_in(client)
    sign_in(client)
    assert is_in(client)
