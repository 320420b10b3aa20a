from django.conf import settings
from django.db import models

from coverslip.projects.models import Scoped, ShapeClass
from coverslip.slides.models import Slide


class Kind(models.TextChoices):
    OUTLINE = "outline"
    BOX = "box"
    POINT = "point"
    LINE = "line"
    REVIEWED = "reviewed", "Reviewed region"


class Origin(models.TextChoices):
    DRAWN = "drawn"
    IMPORTED = "imported"
    ACCEPTED = "accepted", "Accepted finding"
    REJECTED = "rejected", "Rejected finding"


class Shape(Scoped):
    """What stays the same about a shape through all its revisions."""

    project_path = "slide__project"
    embargo_path = "slide__embargoes"

    id = models.UUIDField(primary_key=True, help_text="Made by the client.")
    slide = models.ForeignKey(Slide, models.PROTECT, related_name="shapes")
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    layer = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+", help_text="Empty: the shared layer."
    )
    origin = models.CharField(max_length=10, choices=Origin, default=Origin.DRAWN)
    model_version = models.PositiveIntegerField(null=True, help_text="The number of the version that found it.")

    def __str__(self) -> str:
        return str(self.id)


class RevisionQuerySet(models.QuerySet["Revision"]):
    def shared(self) -> "RevisionQuerySet":
        return self.filter(current=True, shape__layer=None)

    def live(self) -> "RevisionQuerySet":
        return self.shared().filter(deleted=False)


class Revision(models.Model):
    """One state of a shape. Apart from `current`, a row never changes, so snapshots can refer to it."""

    shape = models.ForeignKey(Shape, models.CASCADE, related_name="revisions")
    slide = models.ForeignKey(Slide, models.CASCADE, related_name="revisions", db_index=False)
    version = models.PositiveIntegerField()
    current = models.BooleanField(default=True)
    sequence = models.PositiveBigIntegerField(help_text="The slide's count of edits, this one included.")
    request_id = models.UUIDField(null=True, unique=True)
    kind = models.CharField(max_length=10, choices=Kind)
    geometry = models.JSONField(help_text="GeoJSON, in level-0 pixels with y down.")
    plane = models.PositiveIntegerField(null=True, help_text="Empty: all planes.")
    shape_class = models.ForeignKey(ShapeClass, models.PROTECT, null=True, related_name="+")
    deleted = models.BooleanField(default=False)
    editor = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    objects = RevisionQuerySet.as_manager()

    class Meta:
        indexes = [models.Index(fields=["slide", "sequence"])]
        constraints = [
            models.UniqueConstraint(fields=["shape", "version"], name="one_revision_for_a_version"),
            models.UniqueConstraint(fields=["shape"], condition=models.Q(current=True), name="one_current_revision"),
        ]

    def __str__(self) -> str:
        return f"{self.shape_id} v{self.version}"


class Label(models.Model):
    """One person's answer about a slide, or about a shape on it. A new answer is a new row; an empty one withdraws."""

    slide = models.ForeignKey(Slide, models.CASCADE, related_name="labels")
    shape = models.ForeignKey(Shape, models.CASCADE, null=True, related_name="labels")
    author = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+", help_text="Empty: from a manifest."
    )
    answer = models.CharField(max_length=60, blank=True)
    assisted = models.BooleanField(default=False, help_text="A prediction was in view, so it is no test truth.")
    current = models.BooleanField(default=True)
    request_id = models.UUIDField(null=True, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.answer
