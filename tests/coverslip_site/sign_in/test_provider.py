"""OpenID Connect, against a provider on loopback."""

from datetime import timedelta

import pytest
import requests
from django.test import Client
from django.utils import timezone

from coverslip.accounts.models import ProviderGrant, User
from coverslip.accounts.passwords import issue_reset_link
from coverslip.accounts.people import update_person
from coverslip.accounts.users import create_guest
from coverslip.audit.models import Event
from coverslip.projects.members import invite
from coverslip_site.monitoring.logs import JsonLogFormatter
from coverslip_site.sign_in.rechecking import recheck_provider_grants
from coverslip_site.sign_in.settings import read_providers
from tests.coverslip_site.sign_in.mock_provider import MockProvider
from tests.support.installation import PASSWORD
from tests.support.sign_in import browser_of, is_in, script_of, with_second_factor

CONNECT = {"action": "connect", "password": PASSWORD}


@pytest.fixture(autouse=True)
def provider(home, settings):
    with MockProvider() as server:
        settings.SOCIALACCOUNT_PROVIDERS = read_providers(server.environment)
        yield server


def way_back(leaving):
    return requests.get(leaving["Refresh"].partition("url=")[2], allow_redirects=False).headers["Location"]


def visit(client=None, path="/sign-in/oidc/", **form):
    client = client or Client()
    return client.get(way_back(client.post(path, form)))


def who_gets_in(**form):
    visit(client := Client(), **form)
    return client.get("/").context["user"].username if is_in(client) else None


def connect(name="member"):
    return visit(browser_of(name), "/account/oidc/", **CONNECT)


def test_a_stranger_gets_no_account():
    assert "Continue with hospital sign-in" in Client().get("/sign-in/").text
    assert "invitation link" in visit().text
    assert not User.objects.exists()


def test_an_invitation_makes_one_account_which_she_can_come_back_to(project, provider, settings):
    settings.REQUIRE_SECOND_FACTOR = True  # hers is the provider's business
    secret = invite(project=project, role="annotator", by=None)[1]
    assert visit(invitation=secret, next=f"/join/{secret}/").url == "/"
    user = project.memberships.get(role="annotator").user
    assert (str(user), user.has_usable_password()) == ("A Visitor", False)
    provider.claims["preferred_username"] = "renamed"
    assert who_gets_in() == "visitor"
    assert Event.objects.filter(action="signed in", details__way="identity provider").count() == 2
    assert [visit(next=url).url for url in ("/account/", "https://elsewhere.example/")] == ["/account/", "/"]
    provider.claims["sub"] = "1002"
    assert who_gets_in(invitation=secret) is None


def test_a_name_or_address_takes_no_account_over_and_brings_no_project(project, root, provider, settings):
    settings.OIDC_WITHOUT_INVITATION = True
    User.objects.update(email="root@hospital.example")
    provider.claims |= {"preferred_username": "Root", "email": "root@hospital.example", "email_verified": True}
    visit(client := Client())
    assert client.get("/api/projects/").json()["results"] == []
    assert who_gets_in() == "Root2"


def test_she_connects_her_account_with_its_password_and_disconnects_it(user, root):
    assert browser_of().post("/account/oidc/", CONNECT | {"password": "wrong"}).status_code == 400
    assert connect().url == "/account/"
    assert "belongs to another account" in connect("root").text
    assert who_gets_in() == "member"
    browser_of().post("/account/oidc/", CONNECT | {"action": "disconnect"})
    assert who_gets_in() is None


def test_a_readers_link_cannot_be_turned_into_an_account(signed_in):
    guest = signed_in(create_guest(name="Outside reader"))
    assert guest.post("/account/oidc/", CONNECT | {"password": ""}).status_code == 400
    assert visit(guest, process="connect").status_code == 403


def test_the_provider_is_no_way_around_her_second_factor_a_deactivation_or_a_reset(user):
    connect()
    with_second_factor(user)
    assert visit(client := Client()).url == "/sign-in/code/"
    assert not is_in(client)
    update_person(user=user, active=False, by=None)
    assert "deactivated" in visit().text
    update_person(user=user, active=True, by=None)
    issue_reset_link(user=user, by=None)
    assert visit().status_code == 403


def test_the_same_subject_at_another_provider_is_somebody_else(user, settings):
    connect()
    with MockProvider() as other:
        settings.SOCIALACCOUNT_PROVIDERS = read_providers(other.environment)
        assert visit().status_code == 403


@pytest.mark.parametrize("claim", [{"aud": "other"}, {"iss": "https://other.example"}, {"exp": 1}, {"sub": "2"}])
def test_a_token_that_is_not_meant_for_this_sign_in_is_refused(user, provider, claim):
    connect()
    provider.token_claims = claim
    assert visit(client := Client()).status_code == 502
    assert not is_in(client)


def test_an_answer_counts_only_in_the_browser_that_asked(user):
    connect()
    assert Client().get(way_back(Client().post("/sign-in/oidc/"))).status_code == 400


def test_a_provider_that_is_down_is_named_as_the_cause(provider, caplog):
    client = Client()
    back = way_back(client.post("/sign-in/oidc/"))
    provider.server_close()
    for answer in (client.get(back), client.post("/sign-in/oidc/")):
        assert "no usable answer from hospital sign-in" in answer.text
    logged = [JsonLogFormatter().format(each) for each in caplog.records if each.name.endswith("provider")]
    assert ["ConnectionError" in line for line in logged] == [True, True]


@pytest.mark.parametrize(
    ("slip", "message"), [({"ISSUER": "http://id.hospital.example"}, "https://"), ({"CLIENT_SECRET": ""}, "needs")]
)
def test_unsafe_or_partial_settings_are_refused(provider, slip, message):
    with pytest.raises(SystemExit, match=message):
        read_providers(provider.environment | {f"COVERSLIP_OIDC_{name}": value for name, value in slip.items()})


def recheck_after(hours):
    then = timezone.now() - timedelta(hours=hours)
    ProviderGrant.objects.update(checked_at=then, confirmed_at=then)
    recheck_provider_grants()


def test_a_refusal_pauses_her_tokens_until_she_signs_in_even_with_her_password(user):
    connect()
    script = script_of(user)
    assert "renewable" not in ProviderGrant.objects.get().refresh_token
    recheck_after(hours=0)
    assert is_in(script)
    recheck_after(hours=1)
    assert "hospital sign-in no longer confirms" in script.get("/api/projects/").json()["detail"]
    browser_of()
    assert is_in(script)


@pytest.mark.parametrize("is_down", [False, True])
def test_without_a_verdict_her_tokens_last_a_day(provider, settings, is_down):
    settings.OIDC_WITHOUT_INVITATION = True
    visit(browser := Client())
    script = script_of(User.objects.get())
    provider.refusal = "temporarily_unavailable"
    if is_down:
        provider.server_close()
    recheck_after(hours=23)
    assert (is_in(browser), is_in(script)) == (True, True)
    recheck_after(hours=25)
    assert not is_in(script)


@pytest.mark.parametrize(
    ("claims", "address"),
    [
        ({"email": "visitor@hospital.example"}, "visitor@hospital.example"),
        ({"email": "visitor@hospital.example", "email_verified": False}, ""),
        ({"email": "visitor@hospital.example\nBcc: other@hospital.example"}, ""),
    ],
)
def test_a_new_account_gets_the_address_that_the_provider_vouches_for(provider, settings, claims, address):
    settings.OIDC_WITHOUT_INVITATION = True
    provider.claims |= claims
    visit()
    assert User.objects.get().email == address


@pytest.mark.parametrize("own", ["", "own@hospital.example"])
def test_connecting_gives_an_address_only_to_an_account_without_one(user, provider, own):
    User.objects.update(email=own)
    provider.claims |= {"email": "claimed@hospital.example"}
    connect()
    assert User.objects.get().email == (own or "claimed@hospital.example")
