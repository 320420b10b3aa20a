"""Codes from an authenticator app, and recovery codes. allauth makes and checks them; the rules are here."""

import re
from base64 import urlsafe_b64encode

from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.mfa.models import Authenticator
from allauth.mfa.recovery_codes.internal.auth import RecoveryCodes
from allauth.mfa.totp.internal.auth import TOTP, validate_totp_code
from cryptography.fernet import Fernet, InvalidToken
from django.db import transaction
from django.utils.crypto import salted_hmac

from coverslip.accounts.models import User
from coverslip.accounts.sessions import end_sessions
from coverslip.accounts.throttling import attempt, is_first_use, lift_locks
from coverslip.audit.events import record
from coverslip.errors import CoverslipError

WRONG_CODE = "That code is wrong or has been used. Enter the next one that your app shows."


class SealingAdapter(DefaultMFAAdapter):
    """The key follows from the secret key in the home folder, so a copy of the database alone yields no codes."""

    def encrypt(self, text: str) -> str:
        return self._cipher().encrypt(text.encode()).decode()

    def decrypt(self, encrypted_text: str) -> str:
        try:
            return self._cipher().decrypt(encrypted_text).decode()
        except InvalidToken as error:
            raise CoverslipError(
                "Your second factor cannot be read, because the server's secret key has changed. "
                "Ask a site admin to remove it, then set it up again."
            ) from error

    def _cipher(self) -> Fernet:
        return Fernet(urlsafe_b64encode(salted_hmac("coverslip.second-factor", "", algorithm="sha256").digest()))


def has_second_factor(user: User) -> bool:
    return Authenticator.objects.filter(user=user).exists()


@transaction.atomic
def add_second_factor(*, user: User, secret: str, code: str) -> list[str]:
    """Returns her recovery codes. The code shows that her app has the secret."""
    User.objects.select_for_update(no_key=True).get(pk=user.pk)
    if has_second_factor(user):
        raise CoverslipError("This account has a second factor already.")
    if not (validate_totp_code(secret, _digits(code)) and is_first_use(user.username, _digits(code))):
        raise CoverslipError("That code is wrong. Enter the one that the app shows now, and check the phone's clock.")
    TOTP.activate(user, secret)
    end_sessions(user)
    record(user, "added second factor", user)
    return RecoveryCodes.activate(user).get_unused_codes()


def check_code(user: User, code: str) -> None:
    """allauth remembers used codes only within one process, hence `is_first_use`."""
    code = _digits(code)
    with attempt("code", user.username):
        fitting = next((each for each in _authenticators(user) if each.validate_code(code)), None)
        if not (fitting and is_first_use(user.username, code)):
            raise CoverslipError(WRONG_CODE)
    if isinstance(fitting, RecoveryCodes):
        record(user, "used recovery code", user)


def recovery_codes_left(user: User) -> int:
    return sum(len(each.get_unused_codes()) for each in _authenticators(user) if isinstance(each, RecoveryCodes))


@transaction.atomic
def renew_recovery_codes(*, user: User) -> list[str]:
    Authenticator.objects.filter(user=user, type=Authenticator.Type.RECOVERY_CODES).delete()
    record(user, "renewed recovery codes", user)
    return RecoveryCodes.activate(user).get_unused_codes()


@transaction.atomic
def remove_second_factor(*, user: User, by: User | None) -> None:
    """Where one is required, she sets up another at her next sign-in."""
    if not Authenticator.objects.filter(user=user).delete()[0]:
        raise CoverslipError(f"{user} has no second factor.")
    end_sessions(user)
    lift_locks(user)
    record(by, "removed second factor", user)


def _authenticators(user: User) -> list[TOTP | RecoveryCodes]:
    return [each.wrap() for each in Authenticator.objects.filter(user=user)]


def _digits(code: str) -> str:
    return re.sub(r"[^0-9]", "", code)
