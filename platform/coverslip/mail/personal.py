"""A person's own address, and her switch for mail."""

from django.db import transaction

from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.mail.addresses import NO_ADDRESS, is_address


@transaction.atomic
def change_mail_settings(
    *, user: User, by: User | None, email: str | None = None, wants_mail: bool | None = None
) -> None:
    """None leaves a setting as it is, and an empty address removes hers."""
    if email and not is_address(email):
        raise CoverslipError(NO_ADDRESS)
    if email is not None and email != user.email:
        user.email = email
        user.save(update_fields=["email"])
        record_event(by, "changed mail address", user)
    if wants_mail is not None:
        user.wants_mail = wants_mail
        user.save(update_fields=["wants_mail"])


def address_for_news(user: User) -> str:
    """Where her notifications and reminders go. It is empty if they go nowhere."""
    return user.email if user.is_active and user.wants_mail else ""
