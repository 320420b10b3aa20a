"""Members, their roles, and invitations."""

import secrets
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from coverslip.accounts.models import User
from coverslip.accounts.users import hash_secret
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.projects.access import lock_project, lock_row, made_by_current_admin
from coverslip.projects.models import ROLES_BY_RIGHTS, Invitation, Membership, Project, Role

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
    record_event(by, "added member", membership, user=user.pk, role=role)
    return membership


@transaction.atomic
def change_role(*, membership: Membership, role: str, by: User | None) -> Membership:
    lock_row(membership)
    if role != Role.ADMIN:
        _require_another_admin(membership)
    membership.role = role
    membership.save(update_fields=["role"])
    record_event(by, "changed role", membership, user=membership.user_id, role=role)
    return membership


@transaction.atomic
def remove_member(*, membership: Membership, by: User | None) -> None:
    _require_another_admin(membership)
    record_event(by, "removed member", membership, user=membership.user_id)
    membership.delete()


def _require_another_admin(membership: Membership) -> None:
    lock_project(membership.project)
    admins = membership.project.memberships.filter(role=Role.ADMIN, user__is_active=True)
    if list(admins) == [membership]:
        raise CoverslipError("A project needs an admin. Make somebody else an admin first.")


@transaction.atomic
def invite(*, project: Project, role: str, by: User | None, note: str = "") -> tuple[Invitation, str]:
    """A new invitation and the secret for its link, which is not stored."""
    secret = secrets.token_urlsafe(32)
    expires_at = timezone.now() + INVITATION_LIFETIME
    invitation = project.invitations.create(
        role=role, note=note, digest=hash_secret(secret), expires_at=expires_at, created_by=by
    )
    record_event(by, "created invitation", invitation, role=role)
    return invitation, secret


def open_invitations() -> QuerySet[Invitation]:
    return Invitation.objects.filter(made_by_current_admin("created_by", "project"), expires_at__gt=timezone.now())


@transaction.atomic
def revoke_invitation(*, invitation: Invitation, by: User | None) -> None:
    record_event(by, "revoked invitation", invitation)
    invitation.delete()


@transaction.atomic
def accept_invitation(*, invitation: Invitation, user: User) -> Membership:
    """Give the user the invitation's role, and use up the link.

    A member to whom it gives no more rights keeps her role and does not use it up, since admins try their own links.
    """
    lock_project(invitation.project)
    memberships = invitation.project.memberships
    membership = memberships.filter(user=user).first()
    if membership and ROLES_BY_RIGHTS.index(membership.role) >= ROLES_BY_RIGHTS.index(invitation.role):
        return membership
    if not _use_up(invitation):
        raise CoverslipError("This invitation has just been used or has expired. Ask for a new link.")
    membership, _ = memberships.update_or_create(user=user, defaults={"role": invitation.role})
    record_event(user, "accepted invitation", membership, role=invitation.role, invitation=invitation.pk)
    return membership


def _use_up(invitation: Invitation) -> bool:
    """Delete the invitation. False if it is no longer open, or another request has deleted it first."""
    if not open_invitations().filter(pk=invitation.pk).exists():
        return False
    deleted, _ = Invitation.objects.filter(pk=invitation.pk).delete()
    return deleted > 0
