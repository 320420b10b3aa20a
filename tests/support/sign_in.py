"""What a person does to sign in, with an authenticator app that owes nothing to the code under test."""

import re
import time
from base64 import b32decode

from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.test import Client

from coverslip.accounts.second_factor import add_second_factor
from coverslip.accounts.users import create_token
from coverslip.audit.models import Event
from tests.coverslip_site.routes.roles import MARKUP
from tests.support.installation import PASSWORD

KEY = "MFRGGZDFMZTWQ2LKNNWG23TPOBYXE43U"
NEW_PASSWORD = "another-lens-17"


def sign_in(client=None, name="member", password=PASSWORD, **request):
    return (client or Client()).post("/sign-in/", {"username": name, "password": password}, **request)


def browser_of(name="member", password=PASSWORD):
    sign_in(client := Client(), name, password)
    return client


def script_of(user):
    return Client(headers={"Authorization": f"Token {create_token(user=user, name=MARKUP)[1]}"})


def is_in(client):
    return client.get("/api/projects/").status_code == 200


def code_of(key=KEY, *, ahead=0):
    return TOTP(b32decode(key.replace(" ", "")), 6, SHA1(), 30).generate(time.time() + ahead).decode()


def next_code(key=KEY):
    """Setting up has used the present one."""
    return code_of(key, ahead=30)


def with_second_factor(user):
    return add_second_factor(user=user, secret=KEY, code=code_of())


def key_on(page):
    return re.search(r'id="key">([^<]+)', page.text)[1]


def actions():
    return list(Event.objects.order_by("id").values_list("action", flat=True))
