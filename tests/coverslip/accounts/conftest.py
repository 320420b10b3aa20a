from tests.support.accounts import root, user  # noqa: F401
