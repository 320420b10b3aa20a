"""Closing all access after a restore whose ledger may be incomplete, until a site admin confirms each person."""

from collections.abc import Collection

from django.apps import apps
from django.apps.registry import Apps
from django.db import transaction
from django.db.models import QuerySet

from coverslip.accounts.models import User
from coverslip.accounts.people import search_accounts, update_person
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError

CREDENTIALS = ("sessions.Session", "accounts.Token", "accounts.ResetLink", "projects.Invitation")


def end_credentials(registry: Apps = apps) -> None:
    """End all sessions, tokens, invitations and links. `registry` may hold the models of an earlier version."""
    for label in CREDENTIALS:
        registry.get_model(label).objects.all().delete()
    registry.get_model("studies.Reader").objects.exclude(digest="").update(digest="", expires_at=None)


@transaction.atomic
def close_all_access() -> None:
    end_credentials()
    for user in search_accounts().filter(is_active=True):
        user.is_active = False
        user.unconfirmed = True
        user.save(update_fields=["is_active", "unconfirmed"])
        record_event(None, "suspended user", user)


def unconfirmed_people() -> QuerySet[User]:
    return search_accounts().filter(unconfirmed=True).prefetch_related("memberships__project")


@transaction.atomic
def confirm_people(*, user_ids: Collection[int], by: User | None) -> None:
    """Only those who wait, so that an outdated page cannot reopen an account that has been closed meanwhile."""
    waiting = User.objects.filter(pk__in=user_ids, unconfirmed=True).order_by("pk").select_for_update(no_key=True)
    people = list(waiting)
    if len(people) != len(set(user_ids)):
        raise CoverslipError("Nobody was confirmed, as some of them no longer wait for it. Look at the list again.")
    for user in people:
        update_person(user=user, by=by, active=True)
