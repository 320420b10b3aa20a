from pathlib import Path

from django.conf import settings
from django.db import models

from coverslip.projects.models import Project, Scoped
from coverslip.record_fields import RecordField
from training.methods.inference.card import Card
from training.methods.results import Evaluation
from training.rounds.models import Round


class ModelVersion(Scoped):
    """What a round made, with the round's number, or an imported model, which has no round."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="versions")
    round = models.OneToOneField(Round, models.RESTRICT, null=True, related_name="version")
    number = models.PositiveIntegerField()
    card = RecordField(Card)
    evaluation = RecordField(Evaluation, help_text="Metrics, tables and mistakes on the validation cases.")
    gate_scores = models.JSONField(default=dict, help_text="Gate metrics for each validation set it was scored on.")
    verdict = models.CharField(max_length=400, blank=True, help_text="Why the gate did or did not promote it.")
    gate = models.JSONField(
        default=dict, help_text="The gate's outcome, its comparisons, and the cases that got worse."
    )
    has_call_rule = models.BooleanField(default=False, help_text="Calibration has run, whatever came of it.")
    promoted = models.BooleanField(default=False)
    promoted_at = models.DateTimeField(null=True, help_text="When it was last promoted.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-number"]
        constraints = [
            models.UniqueConstraint(fields=["project", "number"], name="one_version_of_a_number"),
            models.UniqueConstraint(fields=["project"], condition=models.Q(promoted=True), name="one_promoted_version"),
        ]

    def __str__(self) -> str:
        return f"Version {self.number}"

    @property
    def folder(self) -> Path:
        return settings.HOME / "models" / str(self.project_id) / str(self.number)

    @property
    def validated(self) -> bool:
        return any(self.gate_scores.values())

    @property
    def untrained(self) -> bool:
        """It has learnt from no labels, so its findings are only suggestions."""
        return self.card.call_rule.untrained

    @property
    def scores_by_field(self) -> bool:
        return bool(self.card.field_px)

    @property
    def seen_cases(self) -> set[int]:
        """The cases that it or its ancestors learnt from or were tuned on, and any that those slides have moved to."""
        seen = {*self.card.seen_slides, *self.card.seen_files}
        now = self.project.slides.values_list("id", "sha256", "case")
        return {*self.card.seen_cases, *(case for slide, digest, case in now if slide in seen or digest in seen)}

    @property
    def target_ids(self) -> list[int]:
        return [each.id for each in self.card.classes if each.is_target]

    @property
    def class_ids(self) -> dict[str, int]:
        """By the names on the card, as classes may have been renamed or deleted since the round."""
        existing = set(self.project.classes.values_list("id", flat=True))
        return {each.name: each.id for each in self.card.classes if each.id in existing}

    @property
    def map_ids(self) -> list[int]:
        return [each.id for each in self.card.classes if each.name in self.card.maps]
