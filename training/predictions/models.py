"""Predictions with their findings, the pins that keep them, and where people are looking."""

from pathlib import Path

from django.conf import settings
from django.db import models

from coverslip.imaging.coordinates import Bounds
from coverslip.projects.models import Scoped, ShapeClass
from coverslip.slides.models import Slide
from training.methods.calls.rule import NOT_ASKED
from training.versions.models import ModelVersion


def slide_predictions_folder(project_id: int, slide_id: int) -> Path:
    """The folder that holds the folders of all the slide's predictions."""
    return settings.HOME / "predictions" / str(project_id) / str(slide_id)


def prediction_folder(project_id: int, number: int, slide_id: int, mpp: float | None) -> Path:
    """The pixel size is part of the name, so that regions made at a wrong one are never picked up again."""
    return slide_predictions_folder(project_id, slide_id) / f"{number}-{mpp}"


class PredictionQuerySet(models.QuerySet["Prediction"]):
    def finished(self) -> "PredictionQuerySet":
        """Those that have all their regions, and so a call."""
        return self.exclude(call="")


class Prediction(Scoped):
    """One version on one slide. Regions arrive one by one; the call comes when all are done."""

    project_path = "slide__project"
    embargo_path = "slide__embargoes"

    slide = models.ForeignKey(Slide, models.CASCADE, related_name="predictions")
    version = models.ForeignKey(ModelVersion, models.CASCADE, related_name="predictions")
    scale = models.FloatField(help_text="Level-0 pixels to each pixel of the map.")
    levels = models.PositiveIntegerField()
    regions = models.PositiveIntegerField()
    regions_done = models.PositiveIntegerField(default=0)
    call = models.CharField(max_length=60, blank=True)
    reason = models.TextField(blank=True)
    score = models.FloatField(null=True)
    class_scores = models.JSONField(default=dict)
    uncertainty = models.FloatField(null=True)
    counts = models.JSONField(default=dict)
    named = models.JSONField(
        default=dict, help_text="For each shape that it classified, a class id and its probability."
    )
    grounds = models.JSONField(default=dict, help_text="The evidence and the flaws that its call rests on.")

    objects = PredictionQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["slide", "version"], name="one_prediction_for_a_version")]

    def __str__(self) -> str:
        return f"{self.version} on {self.slide}"

    @property
    def call_score(self) -> float | None:
        """Its score, if there is a call for it to be the score of."""
        return None if self.call == NOT_ASKED else self.score

    @property
    def folder(self) -> Path:
        return prediction_folder(self.slide.project_id, self.version.number, self.slide_id, self.slide.mpp)


class PinnedPrediction(models.Model):
    """Keeps a version's prediction of a slide from being pruned, for example because a study uses it."""

    slide = models.ForeignKey(Slide, models.PROTECT, related_name="pinned_predictions")
    version = models.ForeignKey(ModelVersion, models.PROTECT, related_name="pinned_predictions")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["slide", "version"], name="one_keep_of_a_prediction")]

    def __str__(self) -> str:
        return f"{self.version} on {self.slide}"


class FindingQuerySet(models.QuerySet["Finding"]):
    def meeting(self, bounds: Bounds) -> "FindingQuerySet":
        """Those whose boxes meet this one."""
        x0, y0, x1, y1 = bounds
        return self.filter(x0__lte=x1, x1__gte=x0, y0__lte=y1, y1__gte=y0)


class Finding(models.Model):
    """An object that a model found. It is no training data until somebody stores it as a shape."""

    prediction = models.ForeignKey(Prediction, models.CASCADE, related_name="findings", db_index=False)
    region = models.IntegerField(null=True, help_text="Its place in the scan's list; empty if it spans several.")
    shape_class = models.ForeignKey(ShapeClass, models.CASCADE, related_name="+")
    score = models.FloatField()
    faint = models.BooleanField(default=False)
    sureness = models.FloatField(null=True, help_text="The probability of its class, if a classifier gave that.")
    geometry = models.JSONField()
    x0 = models.FloatField()
    y0 = models.FloatField()
    x1 = models.FloatField()
    y1 = models.FloatField()

    objects = FindingQuerySet.as_manager()

    class Meta:
        ordering = ["-score", "id"]
        indexes = [
            models.Index(fields=["prediction", "x0", "y0"]),
            models.Index(fields=["prediction", "-score"]),
            models.Index(fields=["prediction", "faint", "shape_class"], name="findings_to_count"),
        ]

    def __str__(self) -> str:
        return f"Finding {self.pk}"


class Presence(models.Model):
    """Where somebody is looking, so that this is predicted first."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    slide = models.ForeignKey(Slide, models.CASCADE, related_name="presences")
    x = models.FloatField()
    y = models.FloatField()
    seen_at = models.DateTimeField(db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "slide"], name="one_presence_on_a_slide")]

    def __str__(self) -> str:
        return f"{self.user} on {self.slide}"
