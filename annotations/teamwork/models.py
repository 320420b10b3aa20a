"""Whose work a slide is."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from coverslip.projects.models import Scoped
from coverslip.slides.models import Slide


class Task(Scoped):
    """A slide that has been given to one person. It grants no right, and keeps nobody else from working there."""

    project_path = "slide__project"
    embargo_path = "slide__embargoes"

    slide = models.OneToOneField(Slide, models.CASCADE, related_name="task")
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    given_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True, help_text="It says nothing about how fully the slide is annotated.")

    def __str__(self) -> str:
        return f"{self.slide} for {self.owner}"
