"""The record of an annotation import."""

from typing import Any

from django.conf import settings
from django.db import models

from coverslip.jobs.models import Job
from coverslip.projects.models import Project, Scoped
from coverslip.slides.models import may_name_hidden_slides
from coverslip.storage.path_fields import UploadPathsField


class ImportState(models.TextChoices):
    PENDING = "pending", "Not saved"
    SAVED = "saved"
    UNDONE = "undone"


class AnnotationImport(Scoped):
    """Files whose shapes come in together, and can be taken out together."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="annotation_imports")
    title = models.CharField(max_length=300, help_text="The names of its first files.")
    paths = UploadPathsField()
    slide_name = models.CharField(max_length=255, blank=True, help_text="Where the files' names do not say.")
    state = models.CharField(max_length=10, choices=ImportState, default=ImportState.PENDING)
    preview = models.JSONField(null=True, help_text="What the files hold, while it waits for a person to confirm it.")
    shapes = models.PositiveIntegerField(default=0, help_text="How many it added.")
    is_outlining = models.BooleanField(
        default=False, help_text="It has no files: a model outlines the points and boxes that others brought."
    )
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+", help_text="The latest that works on it.")
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.title

    @classmethod
    def withheld_from(cls, user: Any) -> models.Q:
        return may_name_hidden_slides(user)

    @property
    def busy(self) -> bool:
        return self.job is not None and self.job.active


class RepeatedShape(models.Model):
    """A shape of an earlier import that this one brought too. It stays until both are undone."""

    batch = models.ForeignKey(AnnotationImport, models.CASCADE, related_name="repeated_shapes")
    shape = models.ForeignKey("annotations.Shape", models.CASCADE, related_name="repeats")

    def __str__(self) -> str:
        return f"{self.shape_id} in import {self.batch_id}"
