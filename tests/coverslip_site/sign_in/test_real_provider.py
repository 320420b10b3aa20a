"""OpenID Connect against oidc-provider, which the OpenID Foundation has certified."""

import re
import subprocess
from datetime import timedelta
from pathlib import Path

import pytest
import requests
from django.test import Client
from django.utils import timezone

from coverslip.accounts.models import ProviderGrant, User
from coverslip.projects.members import invite
from coverslip_site.sign_in.rechecking import recheck_provider_grants
from coverslip_site.sign_in.settings import read_providers
from tests.support.helpers import require
from tests.support.rig.services import free_port
from tests.support.sign_in import is_in, script_of

pytestmark = pytest.mark.slow
FOLDER = Path(__file__).with_name("real_provider")
SITE = "http://testserver"
SECRET = "a-secret-that-only-this-test-uses"


@pytest.fixture
def provider(home, settings):
    require((FOLDER / "node_modules").exists(), "The provider is not installed. `make test` does that.")
    port = free_port()
    environment = {"ISSUER": f"http://127.0.0.1:{port}", "CLIENT_ID": "coverslip", "CLIENT_SECRET": SECRET}
    settings.SOCIALACCOUNT_PROVIDERS = read_providers({f"COVERSLIP_OIDC_{k}": v for k, v in environment.items()})
    command = ["node", "--no-warnings", "provider.js", str(port), f"{SITE}/sign-in/oidc/callback/", SECRET]
    with subprocess.Popen(command, cwd=FOLDER, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert "ready\n" in process.stderr
        yield process


def sign_in_as(name, **form):
    """Fills in the provider's own forms, for her name and her consent."""
    client = Client()
    address = client.post("/sign-in/oidc/", form)["Refresh"].partition("url=")[2]
    with requests.Session() as browser:
        for _ in range(10):
            answer = browser.get(address, allow_redirects=False)
            if not answer.is_redirect:
                prompt = re.search(r'name="prompt" value="(\w+)"', answer.text)[1]
                entries = {"prompt": prompt, "login": name, "password": "-"}
                answer = browser.post(address, entries, allow_redirects=False)
            address = requests.compat.urljoin(address, answer.headers["Location"])
            if address.startswith(SITE):
                client.get(address)
                break
    return client


def recheck_later():
    ProviderGrant.objects.update(checked_at=timezone.now() - timedelta(minutes=6))
    recheck_provider_grants()


def test_she_joins_comes_back_and_loses_session_and_token_when_the_provider_blocks_her(provider, project):
    assert not is_in(sign_in_as("visitor"))
    assert is_in(sign_in_as("visitor", invitation=invite(project=project, role="annotator", by=None)[1]))
    user = User.objects.get()
    assert (user.username, str(user)) == ("visitor", "A Visitor")
    browser, script = sign_in_as("visitor"), script_of(user)
    for _ in range(2):  # each answer brings a new refresh token, and ends the old one
        recheck_later()
        assert (is_in(browser), is_in(script)) == (True, True)

    print("visitor", file=provider.stdin, flush=True)
    assert "blocked\n" in provider.stderr
    recheck_later()
    assert (is_in(browser), is_in(script)) == (False, False)
