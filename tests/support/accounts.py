"""Fixtures for the tests of accounts and of signing in: an ordinary user and a site admin."""

import pytest

from coverslip.accounts.users import create_user
from tests.support.installation import PASSWORD


@pytest.fixture
def user(home):
    return create_user(username="member", password=PASSWORD)


@pytest.fixture
def root(home):
    return create_user(username="root", password=PASSWORD, admin=True)
