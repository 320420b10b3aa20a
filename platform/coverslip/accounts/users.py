"""Creating users, and creating and revoking their API tokens."""

import hashlib
import re
import secrets

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction

from coverslip.accounts.models import Token, User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.mail.addresses import NO_ADDRESS, is_address

DEMO_USERNAME = "demo"


@transaction.atomic
def create_user(
    *, username: str, password: str, admin: bool = False, full_name: str = "", email: str = "", by_herself: bool = False
) -> User:
    user = User(username=User.normalize_username(username), first_name=full_name, email=email, is_superuser=admin)
    if email and not is_address(email):
        raise CoverslipError(NO_ADDRESS)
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
    record_event(user if by_herself else None, "created user", user, site_admin=admin)
    return user


@transaction.atomic
def create_provider_user(*, wanted_name: str, full_name: str, email: str = "") -> User:
    """Create an account without a password, for somebody who signs in through the identity provider."""
    user = User.objects.create_user(_free_username(wanted_name), email, first_name=full_name[:150])
    record_event(user, "created user", user, site_admin=False)
    return user


def _free_username(wanted_name: str) -> str:
    """A valid user name like the wanted one. If it is taken, it gets a number."""
    local_part = User.normalize_username(wanted_name).partition("@")[0]
    stem = re.sub(r"[^\w.+-]", "", local_part)[:100] or "user"
    taken = {name.casefold() for name in User.objects.values_list("username", flat=True)}
    taken.add(DEMO_USERNAME)
    username = stem
    number = 1
    while username.casefold() in taken:
        number += 1
        username = f"{stem}{number}"
    return username


def create_guest(*, name: str) -> User:
    return User.objects.create_user(f"guest-{secrets.token_hex(8)}", first_name=name, guest=True)


def hash_secret(secret: str) -> str:
    """The hash that is stored in place of a token's or a link's secret."""
    return hashlib.sha256(secret.encode()).hexdigest()


@transaction.atomic
def create_token(*, user: User, name: str) -> tuple[Token, str]:
    """The new token and its secret, which is not stored."""
    if user.guest:
        raise CoverslipError("A reader's link cannot be exchanged for a token.")
    if not user.is_active:
        raise CoverslipError(f"The account of {user} is deactivated. Reactivate it first.")
    secret = secrets.token_urlsafe(32)
    token = Token.objects.create(user=user, name=name, digest=hash_secret(secret))
    record_event(user, "created token", token)
    return token, secret


@transaction.atomic
def revoke_token(*, token: Token, by: User | None) -> None:
    record_event(by, "revoked token", token, user=token.user_id)
    token.delete()


def revoke_tokens(*, user: User, by: User | None) -> None:
    for token in user.tokens.all():
        revoke_token(token=token, by=by)
