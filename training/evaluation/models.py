"""The `CrossValidation` model."""

from typing import TypedDict

from django.db import models

from coverslip.jobs.models import Job
from coverslip.projects.models import Project, Scoped
from coverslip.record_fields import RecordField
from training.methods.results import Evaluation
from training.rounds.snapshot_records import Snapshot


class CrossValidationRequest(TypedDict, total=False):
    """The fields of the `Request` that each fold is planned with."""

    preset: str
    seed: int
    minutes: float | None
    options: dict[str, str]


class CrossValidation(Scoped):
    """Throw-away models, each scored on the cases that it did not learn from."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="cross_validations")
    number = models.PositiveIntegerField()
    job = models.OneToOneField(Job, models.RESTRICT, related_name="cross_validation")
    method = models.CharField(max_length=40)
    request: "models.JSONField[CrossValidationRequest, CrossValidationRequest]" = models.JSONField(
        help_text="The preset, the seed and any limit of time."
    )
    design = models.JSONField(help_text="Folds, repeats, and whether there is a learning curve.")
    snapshot = RecordField(Snapshot)
    parts = models.JSONField(help_text="For each part that is tried, a sentence on its folds.")
    evaluation = RecordField(Evaluation, help_text="Until it is done, only its caveats.")
    guesses = models.JSONField(default=dict, help_text="Out-of-fold answers and scores, by `slide-ID` or `shape-ID`.")
    done = models.BooleanField(default=False)

    class Meta:
        ordering = ["-number"]
        constraints = [models.UniqueConstraint(fields=["project", "number"], name="one_cross_validation_of_a_number")]

    def __str__(self) -> str:
        return f"Cross-validation {self.number}"
