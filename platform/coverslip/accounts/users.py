"""Creating people and their API tokens."""

import hashlib
import re
import secrets
from itertools import chain, count

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction

from coverslip.accounts.models import Token, User
from coverslip.audit.events import record
from coverslip.errors import CoverslipError

DEMO_USERNAME = "demo"


@transaction.atomic
def create_user(
    *, username: str, password: str, admin: bool = False, full_name: str = "", by_herself: bool = False
) -> User:
    user = User(username=User.normalize_username(username), first_name=full_name, is_superuser=admin)
    if user.username.casefold() == DEMO_USERNAME:
        raise CoverslipError(f"The name '{username}' is kept for the demo. Choose another.")
    if User.objects.filter(username__iexact=user.username).exists():
        raise CoverslipError(f"The user name '{username}' is taken.")
    user.set_password(password)
    try:
        user.full_clean()
        validate_password(password, user)
    except ValidationError as error:
        raise CoverslipError(" ".join(error.messages)) from error
    user.save()
    record(user if by_herself else None, "created user", user, site_admin=admin)
    return user


@transaction.atomic
def create_provider_user(*, wanted_name: str, full_name: str) -> User:
    """She has no password. A name that is taken gets a number, so that nobody slips into another's account."""
    stem = re.sub(r"[^\w.+-]", "", User.normalize_username(wanted_name).partition("@")[0])[:100] or "user"
    taken = {name.casefold() for name in User.objects.values_list("username", flat=True)} | {DEMO_USERNAME}
    names = chain([stem], (f"{stem}{number}" for number in count(2)))
    username = next(name for name in names if name.casefold() not in taken)
    user = User.objects.create_user(username, first_name=full_name[:150])
    record(user, "created user", user, site_admin=False)
    return user


def create_guest(*, name: str) -> User:
    return User.objects.create_user(f"guest-{secrets.token_hex(8)}", first_name=name, guest=True)


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


@transaction.atomic
def create_token(*, user: User, name: str) -> tuple[Token, str]:
    if user.guest:
        raise CoverslipError("A reader's link cannot be exchanged for a token.")
    if not user.is_active:
        raise CoverslipError(f"The account of {user} is deactivated. Reactivate it first.")
    secret = secrets.token_urlsafe(32)
    token = Token.objects.create(user=user, name=name, digest=digest_of(secret))
    record(user, "created token", token)
    return token, secret


@transaction.atomic
def revoke_token(*, token: Token, by: User | None) -> None:
    record(by, "revoked token", token, user=token.user_id)
    token.delete()


def revoke_tokens(*, user: User, by: User | None) -> None:
    for token in user.tokens.all():
        revoke_token(token=token, by=by)
