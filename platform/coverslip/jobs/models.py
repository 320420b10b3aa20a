"""Jobs, and the workers that are alive to run them."""

from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import models
from django.utils import timezone

from coverslip.projects.models import Project, Scoped
from coverslip.slides.models import may_name_hidden_slides
from coverslip.storage.path_fields import UploadPathsField


class Queue(models.TextChoices):
    SHORT = "short"
    PREDICT = "predict"
    TRAIN = "train"


class JobState(models.TextChoices):
    QUEUED = "queued", "Waiting"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


ACTIVE_STATES = [JobState.QUEUED, JobState.RUNNING]


class Job(Scoped):
    """Work that runs in the background. Its state is in this row alone; the broker only wakes workers."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="jobs")
    kind = models.CharField(max_length=40)
    title = models.CharField(max_length=300)
    arguments = UploadPathsField(default=dict)
    queue = models.CharField(max_length=10, choices=Queue)
    priority = models.IntegerField(default=0)
    wants_gpu = models.BooleanField(
        default=False, help_text="Other workers leave it to one with a GPU, if any is alive."
    )
    parent = models.ForeignKey("self", models.CASCADE, null=True, related_name="children")
    share = models.FloatField(null=True, help_text="Set if its parent waits for it: its part of the parent's progress.")
    merge_key = models.CharField(max_length=100, blank=True, db_index=True)
    state = models.CharField(max_length=10, choices=JobState, default=JobState.QUEUED)
    attempt = models.PositiveIntegerField(default=0, help_text="Rises with every claim, and fences off older ones.")
    crashes = models.PositiveIntegerField(default=0)
    outages = models.PositiveIntegerField(default=0, help_text="How often the database has failed it.")
    progress = models.FloatField(default=0)
    message = models.CharField(max_length=300, blank=True)
    cancel_requested = models.BooleanField(default=False)
    cause = models.TextField(blank=True)
    device_note = models.TextField(blank=True, help_text="Why it trains on the processor, if a card has failed.")
    result = models.JSONField(default=dict)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    started_at = models.DateTimeField(null=True)
    heartbeat_at = models.DateTimeField(null=True, help_text="A running job has none while it waits for its pieces.")
    finished_at = models.DateTimeField(null=True, db_index=True)

    class Meta:
        ordering = ["-id"]
        indexes = [models.Index(fields=["state", "queue", "-priority"])]
        constraints = [
            models.UniqueConstraint(
                fields=["merge_key"],
                condition=models.Q(state__in=ACTIVE_STATES) & ~models.Q(merge_key=""),
                name="one_active_job_for_a_merge_key",
            )
        ]

    def __str__(self) -> str:
        return self.title

    @classmethod
    def withheld_from(cls, user: Any) -> models.Q:
        return may_name_hidden_slides(user)

    @property
    def active(self) -> bool:
        return self.state in ACTIVE_STATES

    @property
    def is_piece(self) -> bool:
        """Whether its parent waits for it."""
        return self.share is not None

    @property
    def pieces(self) -> "models.QuerySet[Job]":
        """The children that it waits for."""
        return Job.objects.filter(parent=self, share__isnull=False)

    @property
    def folder(self) -> Path:
        return settings.HOME / "jobs" / str(self.pk)

    @property
    def seconds_left(self) -> float | None:
        """An estimate from the progress so far. None at the very start and end, where work goes at another pace."""
        if self.state != JobState.RUNNING or self.started_at is None or not 0.06 <= self.progress < 0.9:
            return None
        elapsed = (timezone.now() - self.started_at).total_seconds()
        if elapsed < 0:  # the clock has been set back
            return None
        return elapsed * (1 - self.progress) / self.progress


class Worker(models.Model):
    """The latest heartbeat of one worker process for one queue."""

    name = models.CharField(max_length=300)
    queue = models.CharField(max_length=10, choices=Queue)
    gpu = models.BooleanField(default=False)
    device = models.CharField(max_length=300, blank=True, help_text="Empty until it has run a network.")
    device_note = models.TextField(blank=True, help_text="Why it does not use a graphics card, if one has failed.")
    seen_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.name
