"""Closing all access after a restore, as a backup cannot know whose access has been taken away since it was made."""

from django.contrib.sessions.models import Session
from django.db import transaction

from coverslip.accounts.models import User
from coverslip.accounts.people import revoke_access, search_accounts
from coverslip.audit.events import record_event
from coverslip.projects.models import Invitation
from coverslip.wording import counted, listed
from studies.design.models import UNDER_WAY, Reader


@transaction.atomic
def close_all_access() -> list[str]:
    """Deactivate every account, and end all links, invitations and sessions. Returns notes on how to reopen them."""
    accounts = list(search_accounts().filter(is_active=True))
    linked_readers = Reader.objects.exclude(digest="")
    open_studies = set(linked_readers.filter(study__stage__in=UNDER_WAY).values_list("study__name", flat=True))
    for user in accounts:
        user.is_active = False
        user.save(update_fields=["is_active"])
        record_event(None, "deactivated user", user)
        revoke_access(user, None)
    linked_readers.update(digest="", expires_at=None)
    Invitation.objects.all().delete()
    Session.objects.all().delete()
    notes = []
    if accounts:
        notes.append(_how_to_reopen(accounts))
    if open_studies:
        notes.append(f"The readers of {listed(sorted(open_studies))} need new links.")
    return notes


def _how_to_reopen(accounts: list[User]) -> str:
    admins = listed(user.username for user in accounts if user.is_superuser) or "none"
    return (
        f"Nobody can sign in yet, as the backup does not know who has been removed since: it closed "
        f"{counted(len(accounts), 'account')} and ended all tokens and invitations. Reopen a site admin ({admins}) "
        "with `coverslip change-user NAME --activate`. She checks each project's members, and reactivates the others "
        "under People. Passwords are those of the backup's time."
    )
