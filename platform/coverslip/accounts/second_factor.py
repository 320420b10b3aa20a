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
from coverslip.accounts.throttling import claim_code, lift_lockouts, limited_attempt
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError

WRONG_CODE = "That code is wrong or has been used. Enter the next one that your app shows."


class EncryptingMFAAdapter(DefaultMFAAdapter):
    """Encrypts stored secrets with a key derived from the secret key, so a copy of the database yields no codes."""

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
        key = salted_hmac("coverslip.second-factor", "", algorithm="sha256").digest()
        return Fernet(urlsafe_b64encode(key))


def has_second_factor(user: User) -> bool:
    return Authenticator.objects.filter(user=user).exists()


@transaction.atomic
def add_second_factor(*, user: User, secret: str, code: str) -> list[str]:
    """Activate an authenticator app and return new recovery codes. `code` proves that the app has the secret."""
    User.objects.select_for_update(no_key=True).get(pk=user.pk)
    if has_second_factor(user):
        raise CoverslipError("This account has a second factor already.")
    code = _digits(code)
    if not (validate_totp_code(secret, code) and claim_code(user.username, code)):
        raise CoverslipError("That code is wrong. Enter the one that the app shows now, and check the phone's clock.")
    TOTP.activate(user, secret)
    end_sessions(user)
    record_event(user, "added second factor", user)
    return RecoveryCodes.activate(user).get_unused_codes()


def check_code(user: User, code: str) -> None:
    """Raise unless this is an unused code from the user's app, or one of her recovery codes."""
    code = _digits(code)
    with limited_attempt("code", user.username):
        authenticator = _accepting_authenticator(user, code)
        # allauth remembers used codes only within one process.
        if authenticator is None or not claim_code(user.username, code):
            raise CoverslipError(WRONG_CODE)
    if isinstance(authenticator, RecoveryCodes):
        record_event(user, "used recovery code", user)


def recovery_codes_left(user: User) -> int:
    for authenticator in _authenticators(user):
        if isinstance(authenticator, RecoveryCodes):
            return len(authenticator.get_unused_codes())
    return 0


@transaction.atomic
def renew_recovery_codes(*, user: User) -> list[str]:
    Authenticator.objects.filter(user=user, type=Authenticator.Type.RECOVERY_CODES).delete()
    record_event(user, "renewed recovery codes", user)
    return RecoveryCodes.activate(user).get_unused_codes()


@transaction.atomic
def remove_second_factor(*, user: User, by: User | None) -> None:
    """Remove the app and the recovery codes. If a second factor is required, the next sign-in sets up another."""
    deleted, _ = Authenticator.objects.filter(user=user).delete()
    if not deleted:
        raise CoverslipError(f"{user} has no second factor.")
    end_sessions(user)
    lift_lockouts(user)
    record_event(by, "removed second factor", user)


def _accepting_authenticator(user: User, code: str) -> TOTP | RecoveryCodes | None:
    for authenticator in _authenticators(user):
        if authenticator.validate_code(code):
            return authenticator
    return None


def _authenticators(user: User) -> list[TOTP | RecoveryCodes]:
    return [authenticator.wrap() for authenticator in Authenticator.objects.filter(user=user)]


def _digits(code: str) -> str:
    return re.sub(r"[^0-9]", "", code)
