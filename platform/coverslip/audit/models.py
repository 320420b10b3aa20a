"""The events of the audit trail, and the receipts of those that the ledger of removals keeps too."""

from django.conf import settings
from django.db import models


class EventKind(models.TextChoices):
    VIEWED = "viewed"
    CHANGED = "changed"
    EXPORTED = "exported"
    PROMOTED = "promoted"
    OTHER = "other", "Accounts and sign-ins"


def event_kind(action: str, subject_type: str) -> EventKind:
    """The kind under which an action is listed. It mostly follows from the verb, the action's first word."""
    verb = action.partition(" ")[0]
    if verb in (EventKind.VIEWED, EventKind.PROMOTED):
        return EventKind(verb)
    if verb in ("exported", "downloaded", "archived"):
        return EventKind.EXPORTED
    if subject_type in ("user", "token") or action == "opened reader link":
        return EventKind.OTHER
    return EventKind.CHANGED


class Event(models.Model):
    """Who did what. An event stays when its subject is deleted. No actor means a command, or Coverslip itself."""

    at = models.DateTimeField(auto_now_add=True)
    actor = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+", db_index=False)
    project_id = models.BigIntegerField(null=True)
    kind = models.CharField(max_length=10, choices=EventKind, default=EventKind.CHANGED)
    action = models.CharField(max_length=60)
    subject_type = models.CharField(max_length=40)
    subject_id = models.CharField(max_length=40)
    slide_id = models.BigIntegerField(null=True, db_index=True)
    case_id = models.BigIntegerField(null=True, db_index=True, help_text="The slide's case at that time.")
    details = models.JSONField(default=dict)

    class Meta:
        ordering = ["-id"]
        # One for each combination of filters, since SQLite picks among indexes without knowing the data.
        indexes = [
            models.Index(fields=["kind", "at"]),
            models.Index(fields=["project_id", "kind", "at"]),
            models.Index(fields=["actor", "kind", "at"]),
            models.Index(fields=["actor", "project_id", "kind", "at"]),
        ]

    def __str__(self) -> str:
        return f"{self.action} {self.subject_id}"


class LedgerReceipt(models.Model):
    """Says that this database has carried out an entry of the ledger, which itself lies outside the database."""

    id = models.CharField(max_length=32, primary_key=True)
    action = models.CharField(max_length=60)

    def __str__(self) -> str:
        return f"{self.action} {self.id}"
