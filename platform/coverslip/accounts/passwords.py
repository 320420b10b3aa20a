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
from coverslip.accounts.people import shut_out
from coverslip.accounts.throttling import attempt, lift_locks
from coverslip.accounts.users import digest_of, revoke_tokens
from coverslip.audit.events import record
from coverslip.errors import CoverslipError

RESET_LIFETIME = timedelta(hours=24)


def confirm_password(user: User, password: str) -> None:
    """Before a change to how she signs in, since somebody else may be sitting at her open browser."""
    with attempt("password", user.username):
        if not user.check_password(password):
            raise CoverslipError("That is not your password.")


@transaction.atomic
def change_password(*, user: User, password: str) -> None:
    """Whoever knew the old one may have made tokens."""
    _set_password(user, password)
    revoke_tokens(user=user, by=user)
    record(user, "changed password", user)


@transaction.atomic
def reset_password(*, user: User, password: str, by: User | None) -> None:
    _start_afresh(user, by)
    _set_password(user, password)
    record(by, "reset password", user)


@transaction.atomic
def issue_reset_link(*, user: User, by: User | None) -> str:
    """The secret of a link that is from now on the only way into her account."""
    _start_afresh(user, by)
    secret, expires_at = secrets.token_urlsafe(32), timezone.now() + RESET_LIFETIME
    ResetLink.objects.create(user=user, digest=digest_of(secret), created_by=by, expires_at=expires_at)
    record(by, "created reset link", user)
    return secret


def working_reset_links() -> QuerySet[ResetLink]:
    """A link dies with its maker's rank, or she could keep one as a way back in."""
    maker_is_admin = Q(created_by=None) | Q(created_by__is_superuser=True, created_by__is_active=True)
    return ResetLink.objects.filter(maker_is_admin, expires_at__gt=timezone.now())


@transaction.atomic
def use_reset_link(*, link: ResetLink, password: str) -> None:
    if not ResetLink.objects.filter(pk=link.pk).delete()[0]:
        raise CoverslipError("This link has just been used or replaced. Ask a site admin for a new one.")
    _set_password(link.user, password)
    record(link.user, "used reset link", link.user)


def _start_afresh(user: User, by: User | None) -> None:
    """Whoever knew the old password may have made tokens, or connected an identity of their own."""
    if user == by:
        raise CoverslipError("Change your own password on your account page.")
    if not user.is_active:
        raise CoverslipError(f"The account of {user} is deactivated. Reactivate it first.")
    user.set_unusable_password()
    user.save(update_fields=["password"])
    shut_out(user, by)
    SocialAccount.objects.filter(user=user).delete()


def _set_password(user: User, password: str) -> None:
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise CoverslipError(" ".join(error.messages)) from error
    user.set_password(password)
    user.save(update_fields=["password"])
    lift_locks(user)
