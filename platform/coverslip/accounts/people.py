"""What site admins do with accounts."""

from allauth.mfa.models import Authenticator
from allauth.socialaccount.models import SocialAccount
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Lower

from coverslip.accounts.models import ResetLink, User
from coverslip.accounts.sessions import end_sessions
from coverslip.accounts.users import revoke_tokens
from coverslip.audit.events import record
from coverslip.errors import CoverslipError


def people(search: str = "") -> QuerySet[User]:
    """Guests are left out: they are let in and shut out by their study's links."""
    search = search.replace("\0", "").strip()
    return (
        User.objects.filter(Q(username__icontains=search) | Q(first_name__icontains=search), guest=False)
        .annotate(
            second_factor=Exists(Authenticator.objects.filter(user=OuterRef("pk"))),
            connected=Exists(SocialAccount.objects.filter(user=OuterRef("pk"))),
        )
        .order_by(Lower("username"))
    )


def people_managed_by(user: User, search: str = "") -> QuerySet[User]:
    """A project's admin manages nobody, since a member's account may open far more than that project."""
    if not user.is_superuser:
        raise PermissionDenied("Only a site admin can manage people's accounts.")
    return people(search)


@transaction.atomic
def update_person(*, user: User, by: User | None, active: bool | None = None, site_admin: bool | None = None) -> None:
    admins = User.objects.filter(is_superuser=True, is_active=True).order_by("pk").select_for_update(no_key=True)
    if list(admins) == [user] and False in (active, site_admin):
        raise CoverslipError(f"{user} is the last site admin. Make somebody else a site admin first.")
    user.refresh_from_db(fields=["is_active", "is_superuser"])
    if site_admin is not None and site_admin != user.is_superuser:
        user.is_superuser = site_admin
        user.save(update_fields=["is_superuser"])
        record(by, "granted site admin" if site_admin else "withdrew site admin", user)
    if active is not None and active != user.is_active:
        user.is_active = active
        user.save(update_fields=["is_active"])
        record(by, "reactivated user" if active else "deactivated user", user)
        if not active:
            shut_out(user, by)


def shut_out(user: User, by: User | None) -> None:
    """Ends her sessions, tokens and reset link for good."""
    end_sessions(user)
    ResetLink.objects.filter(user=user).delete()
    revoke_tokens(user=user, by=by)
