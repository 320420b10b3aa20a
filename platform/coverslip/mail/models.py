"""The outbox, and the secrets that mails have carried."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from coverslip.projects.models import Project


class MailState(models.TextChoices):
    WAITING = "waiting"
    SENT = "sent"
    REFUSED = "refused", "Refused for good by the mail server"
    DROPPED = "dropped", "Outdated before it could be sent"


class Mail(models.Model):
    """One mail to one address. It holds no text: its kind words it when it is sent."""

    kind = models.CharField(max_length=20)
    about = models.BigIntegerField(help_text="The id of the row that its kind is about.")
    address = models.EmailField()
    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="+")
    sender = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    link_digest = models.CharField(max_length=64, blank=True, help_text="The hash of the link that it is to open.")
    state = models.CharField(max_length=10, choices=MailState, default=MailState.WAITING)
    attempts = models.PositiveIntegerField(default=0, help_text="Rises with every claim by a worker.")
    failure = models.TextField(blank=True, help_text="Why the last attempt failed.")
    created_at = models.DateTimeField(default=timezone.now)
    due_at = models.DateTimeField(default=timezone.now)
    sent_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]
        indexes = [models.Index(fields=["state", "due_at"]), models.Index(fields=["kind", "about"])]

    def __str__(self) -> str:
        return f"Mail {self.pk}"


class LinkAlias(models.Model):
    """A further secret for a link, which a mail has carried. Only its hash is stored.

    It stands for the link's own hash, so whatever ends or replaces the link ends this too.
    """

    digest = models.CharField(max_length=64, unique=True)
    link_digest = models.CharField(max_length=64)

    def __str__(self) -> str:
        return f"Alias {self.pk}"
