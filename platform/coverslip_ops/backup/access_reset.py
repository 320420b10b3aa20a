"""Who gets in after a restore. A backup cannot know whose access has been taken away since it was made."""

from django.contrib.sessions.models import Session
from django.db import transaction

from coverslip.accounts.people import people, shut_out
from coverslip.audit.events import record
from coverslip.projects.models import Invitation
from coverslip.wording import counted, listed
from studies.design.models import UNDER_WAY, Reader


@transaction.atomic
def close_every_way_in() -> list[str]:
    """Returns what to tell whoever has to open them again."""
    accounts, linked = list(people().filter(is_active=True)), Reader.objects.exclude(digest="")
    studies = sorted(set(linked.filter(study__stage__in=UNDER_WAY).values_list("study__name", flat=True)))
    for user in accounts:
        user.is_active = False
        user.save(update_fields=["is_active"])
        record(None, "deactivated user", user)
        shut_out(user, None)
    linked.update(digest="", expires_at=None)
    Invitation.objects.all().delete()
    Session.objects.all().delete()
    admins = listed(user.username for user in accounts if user.is_superuser) or "none"
    closed = (
        f"Nobody can sign in yet, as the backup does not know who has been removed since: it closed "
        f"{counted(len(accounts), 'account')} and ended all tokens and invitations. Reopen a site admin ({admins}) "
        "with `coverslip change-user NAME --activate`. She checks each project's members, and reactivates the others "
        "under People. Passwords are those of the backup's time."
    )
    return [closed] * bool(accounts) + [f"The readers of {listed(studies)} need new links."] * bool(studies)
