"""Cross-validations, and the stored evaluations of versions with their pictures."""

from typing import TypedDict

from django.db import models

from coverslip.jobs.models import Job
from coverslip.projects.models import Project, Scoped, Split
from coverslip.record_fields import RecordField
from coverslip.slides.models import Slide
from training.evaluation.records import Breakdown, LeftOut, SlideCall
from training.methods.results import Evaluation
from training.rounds.snapshot_records import Snapshot
from training.versions.models import ModelVersion

# What a list of evaluations leaves in the database.
LARGE_COLUMNS = (
    "snapshot",
    "left_out",
    "evaluation",
    "calls",
    "breakdowns",
    "version__card",
    "version__evaluation",
    "version__gate_scores",
    "version__gate",
)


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


class VersionEvaluation(Scoped):
    """One version, scored on the cases of one split as they were then. Once it is done, only an erasure changes it."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="evaluations")
    number = models.PositiveIntegerField()
    version = models.ForeignKey(ModelVersion, models.CASCADE, related_name="stored_evaluations")
    job = models.OneToOneField(Job, models.RESTRICT, related_name="version_evaluation")
    split = models.CharField(max_length=12, choices=Split)
    look = models.PositiveIntegerField(null=True, help_text="Which look at the test cases it was, once it is done.")
    snapshot = RecordField(Snapshot, help_text="The slides with their clean truth, under the version's class names.")
    left_out = RecordField(list[LeftOut])
    conditions = models.CharField(max_length=64, help_text="A hash of the rule for calls and of the subgroups.")
    evaluation = RecordField(Evaluation, help_text="Until it is done, only its caveats.")
    calls = RecordField(list[SlideCall], default=list)
    breakdowns = RecordField(list[Breakdown], help_text="Until it is done, the subgroups have no metrics.")
    created_at = models.DateTimeField(auto_now_add=True)
    done = models.BooleanField(default=False)

    class Meta:
        ordering = ["-number"]
        constraints = [models.UniqueConstraint(fields=["project", "number"], name="one_evaluation_of_a_number")]

    def __str__(self) -> str:
        return f"Evaluation {self.number}"


class MistakePicture(models.Model):
    """The picture of one of an evaluation's mistakes. As a row, it goes wherever its slide goes."""

    evaluation = models.ForeignKey(VersionEvaluation, models.CASCADE, related_name="pictures")
    slide = models.ForeignKey(Slide, models.CASCADE, related_name="+")
    name = models.CharField(max_length=200, help_text="The `picture` of its `Mistake`.")
    jpeg = models.TextField(help_text="In base64.")

    def __str__(self) -> str:
        return self.name

    @property
    def data_url(self) -> str:
        return f"data:image/jpeg;base64,{self.jpeg}"
