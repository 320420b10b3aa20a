"""The links that let readers from outside in."""

import secrets
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from coverslip.accounts.models import User
from coverslip.accounts.users import create_guest, hash_secret
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.mail.outbox import queue_mail
from coverslip.projects.access import is_admin
from coverslip.projects.models import Role
from studies.design.blinding import blinding_flags, impose_embargo, lift_embargo
from studies.design.drafts import lock_study
from studies.design.letters import READER_LINK
from studies.design.models import LINK_DAYS, UNDER_WAY, Reader, Stage, working_links
from studies.reading.models import Vote
from studies.reading.voting import restart_readings

KEEP = "keep"
DISCARD = "discard"


@transaction.atomic
def issue_link(*, reader: Reader, by: User | None, days: int | None = None, votes: str = "", email: str = "") -> str:
    """The secret of a new link. Her earlier link stops working, and whoever came in by it loses access.

    `votes` is `KEEP` if she gave the votes so far herself, and `DISCARD` if somebody else did. They are kept by
    default, except that it must be stated where an account has voted by her link. With `email`, the link is mailed
    there, and so are her reminders.
    """
    study = reader.study
    lock_study(study)
    reader.refresh_from_db()
    if study.stage == Stage.CLOSED:
        raise CoverslipError("The study is closed.")
    given = Vote.objects.filter(reading__reader=reader, current=True).count()
    if reader.bound_by_link:
        if given and not votes:
            raise CoverslipError(
                f"Answers have been given under the account of {reader.user}. Say whether {reader} gave them "
                "(`votes`: `keep`) or somebody else (`discard`). On the study's page, reload to get this choice."
            )
        votes = votes or DISCARD  # or votes that wait in that account's browser could still arrive as hers
        release_account(reader)
    _invalidate_link(reader)
    discarded = given if votes == DISCARD else 0
    if votes == DISCARD:
        restart_readings(reader)
    secret = secrets.token_urlsafe(32)
    if not days:
        days = LINK_DAYS + study.washout_days if study.second_arm else LINK_DAYS
    reader.digest = hash_secret(secret)
    reader.linked_by = by
    reader.expires_at = timezone.now() + timedelta(days=days)
    reader.discarded_votes += discarded
    reader.email = email
    reader.save(update_fields=["digest", "linked_by", "expires_at", "discarded_votes", "email"])
    if email:
        queue_mail(READER_LINK, email, about=reader.pk, by=by, project=study.project, link_digest=reader.digest)
    details = {"discarded_votes": discarded} if discarded else {}
    record_event(by, "created reader link", study, reader=reader.pk, **details)
    return secret


def release_account(reader: Reader) -> None:
    """Part the seat from the account that took it, with the flags and the embargo that came of that."""
    lift_embargo(reader.study, reader.user)
    reader.user = None
    reader.bound_by_link = False
    reader.flags = []
    reader.save(update_fields=["user", "bound_by_link", "flags"])


@transaction.atomic
def withdraw_link(*, reader: Reader, by: User | None) -> None:
    lock_study(reader.study)
    reader.refresh_from_db()
    _invalidate_link(reader)
    record_event(by, "withdrew reader link", reader.study, reader=reader.pk)


def _invalidate_link(reader: Reader) -> None:
    if not reader.by_link:
        raise CoverslipError(f"{reader} needs no link: the study is on the first page after signing in.")
    reader.digest = ""
    reader.expires_at = None
    reader.save(update_fields=["digest", "expires_at"])
    if reader.user:
        reader.user.set_unusable_password()  # a new random value, which ends her sessions
        reader.user.save(update_fields=["password"])


@transaction.atomic
def redeem_link(*, reader: Reader, account: User | None) -> User:
    """The user who reads by this reader's link. On the first visit that is `account`, or else a new guest.

    Somebody with an account reads under it, so that the slides can be hidden from her elsewhere.
    """
    study = reader.study
    lock_study(study)
    if not working_links().filter(pk=reader.pk, digest=reader.digest).exists():
        raise CoverslipError("This link has just been replaced. Ask the study's organisers for the new one.")
    reader.refresh_from_db()
    if study.stage not in UNDER_WAY:
        raise CoverslipError("The study is not open.")
    if reader.user is None:
        _take_seat(reader, account)
    assert reader.user
    if not reader.user.guest and reader.user != account:
        raise CoverslipError(f"{reader} reads under an account. Sign in to it.")
    record_event(reader.user, "opened reader link", study, reader=reader.pk)
    return reader.user


def _take_seat(reader: Reader, account: User | None) -> None:
    study = reader.study
    if account and is_admin(account, study.project):
        raise CoverslipError(f"This link is for {reader}. Send it on; an admin's visit does not use it.")
    if account and study.readers.filter(user=account).exists():
        raise CoverslipError(f"This link is for {reader}, and {account} is in the study already.")
    reader.user = account or create_guest(name=reader.name)
    reader.bound_by_link = account is not None
    reader.flags = blinding_flags(reader)
    reader.save(update_fields=["user", "bound_by_link", "flags"])
    if account:
        study.project.memberships.get_or_create(user=account, defaults={"role": Role.READER})
        impose_embargo(study)
