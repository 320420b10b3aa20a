import pytest


@pytest.fixture
def admin(cast, signed_in):
    return signed_in(cast.admin)
