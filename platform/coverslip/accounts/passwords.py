"""Confirming, changing and resetting passwords."""

import secrets
from datetime import timedelta

from allauth.socialaccount.models import SocialAccount
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from coverslip.accounts.models import ResetLink, User
from coverslip.accounts.people import revoke_access
from coverslip.accounts.throttling import lift_lockouts, limited_attempt
from coverslip.accounts.users import hash_secret, revoke_tokens
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError

RESET_LIFETIME = timedelta(hours=24)


def confirm_password(user: User, password: str) -> None:
    """Raise unless this is the user's password. Somebody else may be sitting at her open browser."""
    with limited_attempt("password", user.username):
        if not user.check_password(password):
            raise CoverslipError("That is not your password.")


@transaction.atomic
def change_password(*, user: User, password: str) -> None:
    """Set the user's own password and revoke her tokens, which anyone who knew the old one could have made."""
    _set_password(user, password)
    revoke_tokens(user=user, by=user)
    record_event(user, "changed password", user)


@transaction.atomic
def reset_password(*, user: User, password: str, by: User | None) -> None:
    _remove_credentials(user, by)
    _set_password(user, password)
    record_event(by, "reset password", user)


@transaction.atomic
def issue_reset_link(*, user: User, by: User | None) -> str:
    """Create a reset link, which becomes the only way into the account, and return its secret."""
    _remove_credentials(user, by)
    secret = secrets.token_urlsafe(32)
    expires_at = timezone.now() + RESET_LIFETIME
    ResetLink.objects.create(user=user, digest=hash_secret(secret), created_by=by, expires_at=expires_at)
    record_event(by, "created reset link", user)
    return secret


def working_reset_links() -> QuerySet[ResetLink]:
    """Unexpired links whose maker is still a site admin. A former admin must not keep one as a way back in."""
    maker_is_admin = Q(created_by=None) | Q(created_by__is_superuser=True, created_by__is_active=True)
    return ResetLink.objects.filter(maker_is_admin, expires_at__gt=timezone.now())


@transaction.atomic
def use_reset_link(*, link: ResetLink, password: str) -> None:
    deleted, _ = ResetLink.objects.filter(pk=link.pk).delete()
    if not deleted:
        raise CoverslipError("This link has just been used or replaced. Ask a site admin for a new one.")
    _set_password(link.user, password)
    record_event(link.user, "used reset link", link.user)


def _remove_credentials(user: User, by: User | None) -> None:
    """Remove the password and all that it could have set up: sessions, tokens and a connected identity."""
    if user == by:
        raise CoverslipError("Change your own password on your account page.")
    if not user.is_active:
        raise CoverslipError(f"The account of {user} is deactivated. Reactivate it first.")
    user.set_unusable_password()
    user.save(update_fields=["password"])
    revoke_access(user, by)
    SocialAccount.objects.filter(user=user).delete()


def _set_password(user: User, password: str) -> None:
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise CoverslipError(" ".join(error.messages)) from error
    user.set_password(password)
    user.save(update_fields=["password"])
    lift_lockouts(user)
