"""Rounds, and whose new work each has learnt from."""

from django.conf import settings
from django.db import models

from coverslip.jobs.models import Job, JobState
from coverslip.projects.models import Project, Scoped
from coverslip.record_fields import RecordField
from coverslip.slides.models import Slide
from training import priorities
from training.methods.interface import Plan
from training.rounds.snapshot_records import Snapshot

STOPPED_STATES = (JobState.CANCELLED, JobState.FAILED)


class Round(Scoped):
    """One training of a project's method, with the labels and plans that it started from."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="rounds")
    number = models.PositiveIntegerField()
    job = models.OneToOneField(Job, models.RESTRICT, related_name="round")
    method = models.CharField(max_length=40)
    preset = models.CharField(max_length=10)
    seed = models.PositiveIntegerField()
    minutes = models.FloatField(null=True, help_text="The time that its training was to fit into.")
    reserved = models.PositiveIntegerField(default=0, help_text="How many test cases it reserved as it started.")
    summary = models.TextField(blank=True, help_text="What it learns from and is measured on, in sentences.")
    options = models.JSONField(default=dict, help_text="What was chosen among the method's own options.")
    snapshot = RecordField(
        Snapshot, help_text="Classes, slides and revision ids as they were at the start. Never changes."
    )
    plans = RecordField(dict[str, Plan], help_text="For each part that trains.")
    skipped = models.JSONField(default=list, help_text="The parts that had no labels.")
    curves = models.JSONField(default=dict, help_text="For each name, points of [progress, value].")
    earlier = models.ForeignKey(
        "ModelVersion", models.RESTRICT, null=True, related_name="+", help_text="The version that it continues from."
    )
    automatic = models.BooleanField(default=False, help_text="The project started it, after enough corrections.")
    followed_by = models.JSONField(null=True, help_text="What was asked for while it trained, merged into one round.")
    effort = models.PositiveIntegerField(default=0, help_text="The shapes and labels on its training slides.")
    last_revision = models.PositiveBigIntegerField(default=0, help_text="Higher ids are corrections since.")
    last_label = models.PositiveBigIntegerField(default=0)

    class Meta:
        ordering = ["-number"]
        constraints = [models.UniqueConstraint(fields=["project", "number"], name="one_round_of_a_number")]

    def __str__(self) -> str:
        return f"Round {self.number}"

    def plan_caveats(self) -> list[str]:
        caveats: list[str] = []
        for plan in self.plans.values():
            caveats += plan.caveats
        return caveats

    @property
    def stage(self) -> str:
        """Training, measuring or calibrating while its job is active, and afterwards that job's state."""
        if not self.job.active:
            return self.job.state
        if not hasattr(self, "version"):
            return "training"
        return "measuring" if self.job.priority >= priorities.JUDGING else "calibrating"


class Contribution(Scoped):
    """What one person's work on one slide gave a round, beyond what the round before it had."""

    project_path = "slide__project"
    embargo_path = "slide__embargoes"

    round = models.ForeignKey(Round, models.CASCADE, related_name="contributions")
    slide = models.ForeignKey(Slide, models.CASCADE, related_name="+")
    person = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+", help_text="Empty: from an import."
    )
    added = models.PositiveIntegerField(default=0)
    changed = models.PositiveIntegerField(default=0)
    removed = models.PositiveIntegerField(default=0)
    labelled = models.BooleanField(default=False, help_text="The slide's label is new, and it is this person's.")
    revisions = models.JSONField(default=list, help_text="The ids of the first of those shapes' revisions.")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.person or 'An import'} to {self.round}"
