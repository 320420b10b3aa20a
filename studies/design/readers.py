"""Who reads, and the links that let people from outside in."""

import secrets
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from coverslip.accounts.models import User
from coverslip.accounts.users import create_guest, hash_secret
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.projects.access import is_admin
from coverslip.projects.models import Role
from studies.design.blinding import blinding_flags, impose_embargo
from studies.design.drafts import lock_draft, lock_study
from studies.design.models import FIRST_OPINION, UNDER_WAY, Group, Reader, Stage, Study

LINK_DAYS = 30


@transaction.atomic
def add_reader(
    *,
    study: Study,
    by: User | None,
    group: str = Group.EXPERTS,
    name: str = "",
    username: str = "",
    simulated: bool = False,
) -> Reader:
    """Add a member of the project by her `username`, or somebody from outside by her `name`."""
    lock_draft(study)
    user = _find_member(study, username, by) if username else None
    if user and not name:
        name = str(user)
    name = " ".join(name.split())
    if not name:
        raise CoverslipError("Give the reader's name, or choose a member of the project.")
    if user and study.readers.filter(user=user).exists():
        raise CoverslipError(f"{user} is in this study already.")
    if name.casefold() == FIRST_OPINION.casefold():
        raise CoverslipError(f"In reports, '{FIRST_OPINION}' means the project's labels. Choose another name.")
    if any(other.name.casefold() == name.casefold() for other in study.readers.all()):
        raise CoverslipError(f"The study has a reader named {name} already.")
    if group == Group.ADJUDICATOR:
        adjudicator = study.readers.filter(group=group).first()
        if adjudicator:
            raise CoverslipError(f"{adjudicator} is the adjudicator, and a study has only one.")
    reader = study.readers.create(name=name, group=group, user=user, simulated=simulated)
    record_event(by, "added reader", study, reader=reader.pk, group=group)
    return reader


def _find_member(study: Study, username: str, by: User | None) -> User:
    user = User.objects.filter(username__iexact=username).first()
    if user is None or not (user == by or study.project.memberships.filter(user=user).exists()):
        raise CoverslipError(f"No member of the project has the user name '{username}'. Add a reader by name instead.")
    return user


@transaction.atomic
def remove_reader(*, reader: Reader, by: User | None) -> None:
    lock_draft(reader.study)
    record_event(by, "removed reader", reader.study, reader=reader.pk)
    reader.delete()


@transaction.atomic
def issue_link(*, reader: Reader, by: User | None, days: int | None = None) -> str:
    """The secret of a new link. Her earlier link stops working, and whoever came in by it is signed out."""
    study = reader.study
    _invalidate_link(reader)
    if study.stage == Stage.CLOSED:
        raise CoverslipError("The study is closed.")
    secret = secrets.token_urlsafe(32)
    if not days:
        days = LINK_DAYS + study.washout_days if study.second_arm else LINK_DAYS
    reader.digest = hash_secret(secret)
    reader.linked_by = by
    reader.expires_at = timezone.now() + timedelta(days=days)
    reader.save(update_fields=["digest", "linked_by", "expires_at"])
    record_event(by, "created reader link", study, reader=reader.pk)
    return secret


@transaction.atomic
def withdraw_link(*, reader: Reader, by: User | None) -> None:
    _invalidate_link(reader)
    record_event(by, "withdrew reader link", reader.study, reader=reader.pk)


def _invalidate_link(reader: Reader) -> None:
    lock_study(reader.study)
    reader.refresh_from_db(fields=["user"])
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
    reader.refresh_from_db(fields=["user", "flags"])
    if study.stage not in UNDER_WAY:
        raise CoverslipError("The study is not open.")
    if reader.user is None:
        if account and is_admin(account, study.project):
            raise CoverslipError(f"This link is for {reader}. Send it on; an admin's visit does not use it.")
        if account and study.readers.filter(user=account).exists():
            raise CoverslipError(f"This link is for {reader}, and {account} is in the study already. Sign out first.")
        reader.user = account or create_guest(name=reader.name)
        reader.flags = blinding_flags(reader)
        reader.save(update_fields=["user", "flags"])
        if account:
            study.project.memberships.get_or_create(user=account, defaults={"role": Role.READER})
            impose_embargo(study)
    if not reader.user.guest and reader.user != account:
        raise CoverslipError(f"{reader} reads under an account. Sign in to it.")
    record_event(reader.user, "opened reader link", study, reader=reader.pk)
    return reader.user
