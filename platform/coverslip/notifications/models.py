"""What people are told. A row holds ids and a count, and is worded when it is shown or mailed."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from coverslip.mail.models import Mail
from coverslip.projects.models import Project
from coverslip.slides.models import Slide


class NotificationKind(models.TextChoices):
    MENTIONED = "mentioned"
    REPLIED = "replied"
    ASSIGNED = "assigned", "Given slides"
    TO_APPROVE = "to-approve", "A trainee has finished a slide"
    REVIEWED = "reviewed", "Work was corrected, returned or deleted"
    TO_OUTLINE = "to-outline", "Given blind outlining"
    TO_READ = "to-read", "Given a reading"
    SECOND_ARM = "second-arm"
    ROUND_ENDED = "round-ended"
    ROUND_FAILED = "round-failed"


class Notification(models.Model):
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="notifications")
    project = models.ForeignKey(Project, models.CASCADE, related_name="notifications")
    kind = models.CharField(max_length=12, choices=NotificationKind)
    actor = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    slide = models.ForeignKey(
        Slide, models.CASCADE, null=True, related_name="+", help_text="It is hidden and erased with this slide."
    )
    count = models.PositiveIntegerField(default=1)
    path = models.CharField(max_length=200, help_text="The page that it leads to. It holds only ids.")
    created_at = models.DateTimeField(auto_now_add=True)
    happened_at = models.DateTimeField(default=timezone.now, help_text="The time of its latest repeat.")
    read_at = models.DateTimeField(null=True)
    mailed_at = models.DateTimeField(null=True, help_text="When it was put into a mail, or given up for mail.")
    mail = models.ForeignKey(Mail, models.SET_NULL, null=True, related_name="notifications")

    class Meta:
        ordering = ["-happened_at", "-id"]
        indexes = [models.Index(fields=["user", "read_at"]), models.Index(fields=["happened_at"])]

    def __str__(self) -> str:
        return f"{self.kind} for {self.user}"


class Announcement(models.Model):
    """Marks something that workers look for, such as the end of a round, as told."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    key = models.CharField(max_length=100, unique=True)

    def __str__(self) -> str:
        return self.key
