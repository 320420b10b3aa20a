"""What reviewers have decided about trainees' work."""

from django.conf import settings
from django.db import models

from annotations.labels.models import Label
from annotations.shapes.models import Revision
from coverslip.projects.models import Scoped
from coverslip.slides.models import Slide

MAX_REMARK_LENGTH = 500  # as typed


class Decision(models.TextChoices):
    APPROVE = "approve"
    RETURN = "return"
    DELETE = "delete"
    REOPEN = "reopen", "Undo the last decision"


class Outcome(models.TextChoices):
    APPROVED = "approved"
    CORRECTED = "corrected"
    RETURNED = "returned"
    DELETED = "deleted"


class Feedback(Scoped):
    """One decision about a trainee's shape or label, with what he handed in and what the reviewer made of it."""

    project_path = "slide__project"
    embargo_path = "slide__embargoes"

    slide = models.ForeignKey(Slide, models.CASCADE, related_name="feedback")
    trainee = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    reviewer = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    outcome = models.CharField(max_length=10, choices=Outcome)
    remark = models.TextField(blank=True, help_text="It holds references in place of names.")
    shape_before = models.ForeignKey(Revision, models.CASCADE, null=True, related_name="+")
    shape_after = models.ForeignKey(Revision, models.CASCADE, null=True, related_name="+")
    label_before = models.ForeignKey(Label, models.CASCADE, null=True, related_name="+")
    label_after = models.ForeignKey(Label, models.CASCADE, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"{self.outcome} by {self.reviewer}"

    @property
    def is_instructive(self) -> bool:
        """Whether it is more than a plain approval, and so worth telling him."""
        return bool(self.remark) or self.outcome != Outcome.APPROVED
