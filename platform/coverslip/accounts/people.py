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
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError


def search_accounts(search: str = "") -> QuerySet[User]:
    """Accounts whose name contains `search`. Guests are left out, since their study's links manage their access."""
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
    """All accounts, for a site admin. A project's admin is refused, since an account may open other projects."""
    if not user.is_superuser:
        raise PermissionDenied("Only a site admin can manage people's accounts.")
    return search_accounts(search)


@transaction.atomic
def update_person(*, user: User, by: User | None, active: bool | None = None, site_admin: bool | None = None) -> None:
    """Activate or deactivate an account, or grant or withdraw site admin. None leaves a setting as it is."""
    admins = User.objects.filter(is_superuser=True, is_active=True).order_by("pk").select_for_update(no_key=True)
    is_last_admin = list(admins) == [user]
    if is_last_admin and (active is False or site_admin is False):
        raise CoverslipError(f"{user} is the last site admin. Make somebody else a site admin first.")
    user.refresh_from_db(fields=["is_active", "is_superuser", "unconfirmed"])
    if site_admin is not None and site_admin != user.is_superuser:
        user.is_superuser = site_admin
        user.save(update_fields=["is_superuser"])
        record_event(by, "granted site admin" if site_admin else "withdrew site admin", user)
    if active is not None and (active != user.is_active or user.unconfirmed):
        _set_active(user, active, by)


def _set_active(user: User, active: bool, by: User | None) -> None:
    if active:
        record_event(by, "confirmed user" if user.unconfirmed else "reactivated user", user)
    else:
        record_event(by, "deactivated user", user)
        revoke_access(user, by)
    user.is_active = active
    user.unconfirmed = False
    user.save(update_fields=["is_active", "unconfirmed"])


def revoke_access(user: User, by: User | None) -> None:
    """End the user's sessions, and delete her reset link and tokens."""
    end_sessions(user)
    ResetLink.objects.filter(user=user).delete()
    revoke_tokens(user=user, by=by)
