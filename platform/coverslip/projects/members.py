"""Members, their roles, and invitations."""

import secrets
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from coverslip.accounts.models import User
from coverslip.accounts.users import digest_of
from coverslip.audit.events import record
from coverslip.errors import CoverslipError
from coverslip.projects.access import lock, still_vouched_for
from coverslip.projects.models import Invitation, Membership, Project, Role

INVITATION_LIFETIME = timedelta(days=7)


@transaction.atomic
def add_member(*, project: Project, username: str, role: str, by: User | None) -> Membership:
    user = User.objects.filter(username__iexact=username, guest=False).first()
    if user is None:
        raise CoverslipError(f"Nobody has the user name '{username}'. Send an invitation link instead.")
    if not user.is_active:
        raise CoverslipError(f"The account of {user} is deactivated. A site admin can reactivate it.")
    membership, created = project.memberships.get_or_create(user=user, defaults={"role": role})
    if not created:
        raise CoverslipError(f"{user} is a member already.")
    record(by, "added member", membership, user=user.pk, role=role)
    return membership


@transaction.atomic
def change_role(*, membership: Membership, role: str, by: User | None) -> Membership:
    if role != Role.ADMIN:
        _require_another_admin(membership)
    membership.role = role
    membership.save()
    record(by, "changed role", membership, user=membership.user_id, role=role)
    return membership


@transaction.atomic
def remove_member(*, membership: Membership, by: User | None) -> None:
    _require_another_admin(membership)
    record(by, "removed member", membership, user=membership.user_id)
    membership.delete()


def _require_another_admin(membership: Membership) -> None:
    lock(membership.project)
    if list(membership.project.memberships.filter(role=Role.ADMIN, user__is_active=True)) == [membership]:
        raise CoverslipError("A project needs an admin. Make somebody else an admin first.")


@transaction.atomic
def invite(*, project: Project, role: str, by: User | None, note: str = "") -> tuple[Invitation, str]:
    secret, expires_at = secrets.token_urlsafe(32), timezone.now() + INVITATION_LIFETIME
    invitation = project.invitations.create(
        role=role, note=note, digest=digest_of(secret), expires_at=expires_at, created_by=by
    )
    record(by, "created invitation", invitation, role=role)
    return invitation, secret


def open_invitations() -> QuerySet[Invitation]:
    return Invitation.objects.filter(still_vouched_for("created_by", "project"), expires_at__gt=timezone.now())


@transaction.atomic
def revoke_invitation(*, invitation: Invitation, by: User | None) -> None:
    record(by, "revoked invitation", invitation)
    invitation.delete()


@transaction.atomic
def accept_invitation(*, invitation: Invitation, user: User) -> Membership:
    """Uses the link up, unless the person is a member already: an admin may well try her own link."""
    membership, created = invitation.project.memberships.get_or_create(user=user, defaults={"role": invitation.role})
    if created:
        still_open = open_invitations().filter(pk=invitation.pk).exists()
        if not (still_open and Invitation.objects.filter(pk=invitation.pk).delete()[0]):
            raise CoverslipError("This invitation has just been used or has expired. Ask for a new link.")
        record(user, "accepted invitation", membership, role=invitation.role)
    return membership
