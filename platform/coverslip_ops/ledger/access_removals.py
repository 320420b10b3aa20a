"""Taking access away again after a restore. Each function returns whether the backup had brought any back.

Guards such as that for the last admin do not apply: her successor may have been appointed after the backup.
"""

from allauth.mfa.models import Authenticator
from allauth.socialaccount.models import SocialAccount
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX, make_password
from django.db import transaction
from django.db.models import Model, QuerySet

from coverslip.accounts.models import ResetLink, Token, User
from coverslip.projects.models import ROLES_BY_RIGHTS, Invitation, Membership, Project
from coverslip.slides.models import Folder
from coverslip_ops.ledger.entries import Entry
from studies.design.links import release_account
from studies.design.models import Reader, Stage, Study
from studies.reading.models import Vote
from studies.reading.voting import restart_readings


def _delete(rows: QuerySet[Model]) -> bool:
    count, _ = rows.delete()
    return count > 0


def _membership(entry: Entry) -> QuerySet[Membership]:
    return Membership.objects.filter(project__in=entry.find(Project), user__in=entry.find(User))


def remove_member(entry: Entry) -> bool:
    return _delete(_membership(entry))


def lower_role(entry: Entry) -> bool:
    role = entry.details["role"]
    higher_roles = ROLES_BY_RIGHTS[ROLES_BY_RIGHTS.index(role) + 1 :]
    return _membership(entry).filter(role__in=higher_roles).update(role=role) > 0


def delete_invitation(entry: Entry) -> bool:
    return _delete(entry.find(Invitation))


def forbid_folder(entry: Entry) -> bool:
    return _delete(entry.find(Folder))


def delete_token(entry: Entry) -> bool:
    return _delete(entry.find(Token))


def _delete_tokens_and_reset_link(entry: Entry) -> bool:
    had_tokens = _delete(Token.objects.filter(user__in=entry.find(User)))
    had_link = _delete(ResetLink.objects.filter(user__in=entry.find(User)))
    return had_tokens or had_link


def deactivate(entry: Entry) -> bool:
    _delete_tokens_and_reset_link(entry)
    still_open = entry.find(User).exclude(is_active=False, unconfirmed=False)
    return still_open.update(is_active=False, unconfirmed=False) > 0


def withdraw_site_admin(entry: Entry) -> bool:
    return entry.find(User).filter(is_superuser=True).update(is_superuser=False) > 0


def end_password(entry: Entry) -> bool:
    """The ledger does not hold the new password, so its owner needs a reset link."""
    had_others = _delete_tokens_and_reset_link(entry)
    with_password = entry.find(User).exclude(password__startswith=UNUSABLE_PASSWORD_PREFIX)
    had_password = with_password.update(password=make_password(None)) > 0
    return had_password or had_others


def disconnect_identity(entry: Entry) -> bool:
    return _delete(SocialAccount.objects.filter(user__in=entry.find(User)))


def end_password_and_identity(entry: Entry) -> bool:
    had_identity = disconnect_identity(entry)
    return end_password(entry) or had_identity


def remove_second_factor(entry: Entry) -> bool:
    return _delete(Authenticator.objects.filter(user__in=entry.find(User)))


def end_recovery_codes(entry: Entry) -> bool:
    return _delete(Authenticator.objects.filter(user__in=entry.find(User), type=Authenticator.Type.RECOVERY_CODES))


def _end_links(readers: QuerySet[Reader]) -> bool:
    return readers.exclude(digest="").update(digest="", expires_at=None) > 0


def end_reader_link(entry: Entry) -> bool:
    return _end_links(entry.find(Reader))


@transaction.atomic
def replace_reader_link(entry: Entry) -> bool:
    """A new link ends the earlier one, frees the seat from an account that took it, and may discard its votes."""
    had_link = end_reader_link(entry)
    reader = entry.find(Reader).first()
    if reader and reader.bound_by_link:
        release_account(reader)
    if reader and entry.details["discards_votes"]:
        reader.discarded_votes += Vote.objects.filter(reading__reader=reader, current=True).count()
        reader.save(update_fields=["discarded_votes"])
        restart_readings(reader)
    return had_link


def remove_reader(entry: Entry) -> bool:
    return _delete(entry.find(Reader).filter(study__stage=Stage.DRAFT))


def end_study_links(entry: Entry) -> bool:
    return _end_links(Reader.objects.filter(study__in=entry.find(Study)))
