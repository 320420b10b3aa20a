from pathlib import Path

from django.conf import settings
from django.db import models

from coverslip.projects.models import Case, Project, Scoped, Split

DISPUTED = "disputed"


class Slide(Scoped):
    """Any image. Its hash, size, bounds and planes are frozen at import."""

    embargo_path = "embargoes"

    project = models.ForeignKey(Project, models.CASCADE, related_name="slides")
    case = models.ForeignKey(Case, models.RESTRICT, related_name="slides")
    name = models.CharField(max_length=255)
    sha256 = models.CharField(max_length=64)
    pixels_file = models.CharField(max_length=400, help_text="What the reader opens, relative to the slide's folder.")
    width = models.PositiveIntegerField()
    height = models.PositiveIntegerField()
    bounds = models.JSONField(help_text="x, y, width and height of the scanned area.")
    planes = models.PositiveIntegerField(default=1)
    mpp = models.FloatField(null=True, help_text="Micrometres per level-0 pixel.")
    cell_px = models.FloatField(null=True, help_text="A cell's diameter, entered in place of the measured one.")
    stain = models.CharField(max_length=40, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    # Kept up to date by the packages above, so that lists can filter and sort by them.
    label = models.CharField(max_length=60, blank=True, help_text="The consensus of its labels, or `disputed`.")
    edits = models.PositiveBigIntegerField(default=0, help_text="Counts changes to its shapes.")

    class Meta:
        ordering = ["name", "id"]
        constraints = [models.UniqueConstraint(fields=["project", "sha256"], name="one_slide_for_the_same_bytes")]

    def __str__(self) -> str:
        return self.name

    @property
    def folder(self) -> Path:
        return settings.HOME / "slides" / str(self.project_id) / self.sha256

    @property
    def path(self) -> Path:
        return self.folder / self.pixels_file

    @property
    def hides_predictions(self) -> bool:
        return self.case.split == Split.TEST and not self.label


class Exposure(models.Model):
    """This person has been shown a prediction for this slide."""

    slide = models.ForeignKey(Slide, models.CASCADE, related_name="exposures")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "slide"], name="one_exposure_of_a_person")]

    def __str__(self) -> str:
        return f"{self.user} to {self.slide}"


class Embargo(models.Model):
    """This person must not meet this slide in the project, because she is to judge it blind."""

    slide = models.ForeignKey(Slide, models.CASCADE, related_name="embargoes")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    holder = models.CharField(max_length=40, db_index=True, help_text="What will lift it, such as `study:7`.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "slide", "holder"], name="one_embargo_of_a_holder")]

    def __str__(self) -> str:
        return f"{self.slide} from {self.user}"


HIDES_PREDICTIONS = models.Q(case__split=Split.TEST, label="")
