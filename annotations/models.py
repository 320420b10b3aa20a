from typing import Any

from django.conf import settings
from django.db import models
from django.db.models.functions import Cast, Coalesce

from coverslip.jobs.models import Job
from coverslip.projects.models import Project, Scoped, ShapeClass
from coverslip.slides.models import Slide, may_name_hidden_slides


class Kind(models.TextChoices):
    OUTLINE = "outline"
    BOX = "box"
    POINT = "point"
    LINE = "line"
    REVIEWED = "reviewed", "Reviewed region"


OBJECT_KINDS = [Kind.OUTLINE, Kind.BOX, Kind.POINT]


class Origin(models.TextChoices):
    DRAWN = "drawn"
    IMPORTED = "imported"
    ACCEPTED = "accepted", "Accepted finding"
    REJECTED = "rejected", "Rejected finding"
    CONSENSUS = "consensus"


class ImportState(models.TextChoices):
    PENDING = "pending", "Not saved"
    SAVED = "saved"
    UNDONE = "undone"


class AnnotationImport(Scoped):
    """Files whose shapes come in together, and can be taken out together."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="annotation_imports")
    title = models.CharField(max_length=300, help_text="The names of its first files.")
    paths = models.JSONField()
    slide_name = models.CharField(max_length=255, blank=True, help_text="Where the files' names do not say.")
    state = models.CharField(max_length=10, choices=ImportState, default=ImportState.PENDING)
    preview = models.JSONField(null=True, help_text="What the files hold, while it waits for a person to confirm it.")
    shapes = models.PositiveIntegerField(default=0, help_text="How many it added.")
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


class Shape(Scoped):
    """What stays the same about a shape through all its revisions."""

    project_path = "slide__project"
    embargo_path = "slide__embargoes"

    id = models.UUIDField(primary_key=True, help_text="Made by the client.")
    slide = models.ForeignKey(Slide, models.PROTECT, related_name="shapes")
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    layer = models.ForeignKey("Layer", models.PROTECT, null=True, related_name="shapes", help_text="Empty: shared.")
    origin = models.CharField(max_length=10, choices=Origin, default=Origin.DRAWN)
    model_version = models.PositiveIntegerField(null=True, help_text="The number of the version that found it.")
    source = models.PositiveBigIntegerField(null=True, help_text="The same for a slide's shapes from one file.")

    def __str__(self) -> str:
        return str(self.id)


GEOMETRY_TEXT = Cast("geometry", models.TextField())  # shapely reads text much faster than decoded JSON
# For queries of revisions. One admin may import several people's files, so each file counts as a person, below zero.
DRAWN_BY = Coalesce(-models.F("shape__source"), "shape__author", output_field=models.BigIntegerField())
LAST_CHANGED_BY = models.Case(
    models.When(version=1, shape__source__isnull=False, then=DRAWN_BY),
    default="editor",
    output_field=models.BigIntegerField(),
)


class RevisionQuerySet(models.QuerySet["Revision"]):
    def shared(self) -> "RevisionQuerySet":
        return self.filter(current=True, in_layer=False)

    def live(self) -> "RevisionQuerySet":
        return self.shared().filter(deleted=False)

    def classed(self) -> "RevisionQuerySet":
        """The shapes that stand for one object each."""
        return self.live().filter(kind__in=OBJECT_KINDS, shape_class__isnull=False)

    def blind(self, layer: "Layer") -> "RevisionQuerySet":
        return self.filter(current=True, shape__layer=layer)


class Revision(models.Model):
    """One state of a shape. Once it has been `current`, nothing else in it changes, so snapshots can refer to it.

    A shape without a current revision belongs to an import that is still being written, and does not exist yet.
    """

    shape = models.ForeignKey(Shape, models.CASCADE, related_name="revisions")
    slide = models.ForeignKey(Slide, models.CASCADE, related_name="revisions", db_index=False)
    version = models.PositiveIntegerField()
    current = models.BooleanField(default=True)
    in_layer = models.BooleanField(default=False, help_text="Its shape has a layer. Here, it spares every list a join.")
    sequence = models.PositiveBigIntegerField(help_text="Counts the edits of the slide, or of the blind layer.")
    request_id = models.UUIDField(null=True, unique=True)
    kind = models.CharField(max_length=10, choices=Kind)
    geometry = models.JSONField(help_text="GeoJSON, in level-0 pixels with y down.")
    plane = models.PositiveIntegerField(null=True, help_text="Empty: all planes.")
    shape_class = models.ForeignKey(ShapeClass, models.PROTECT, null=True, related_name="+")
    tied = models.JSONField(null=True, help_text="The ids of the classes between which people are evenly split.")
    deleted = models.BooleanField(default=False)
    editor = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    batch = models.ForeignKey(
        AnnotationImport, models.SET_NULL, null=True, related_name="+", help_text="The import or undoing that wrote it."
    )

    objects = RevisionQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["slide", "sequence"]),
            # Tallies of a whole project read this, and none of the geometries.
            models.Index(
                fields=["slide", "kind", "shape_class", "id"],
                condition=models.Q(current=True, in_layer=False, deleted=False),
                name="live_revisions",
            ),
        ]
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
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+", help_text="Empty: from an import."
    )
    answer = models.CharField(max_length=60, blank=True)
    shape_class = models.ForeignKey(
        ShapeClass, models.PROTECT, null=True, related_name="+", help_text="The class that a shape is said to have."
    )
    assisted = models.BooleanField(default=False, help_text="A prediction was in view, so it is no test truth.")
    current = models.BooleanField(default=True)
    request_id = models.UUIDField(null=True, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.answer


class Stage(models.TextChoices):
    DRAFT = "draft"
    OPEN = "open"
    CLOSED = "closed"


class Rule(models.TextChoices):
    MAJORITY = "majority"
    STAPLE = "staple", "STAPLE"


class Assignment(Scoped):
    """Several people outline the same slides or regions, each without seeing anybody else's shapes."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="assignments")
    name = models.CharField(max_length=100)
    instructions = models.TextField(blank=True)
    people = models.ManyToManyField(settings.AUTH_USER_MODEL, related_name="+")
    classes = models.ManyToManyField(ShapeClass, through="AssignedClass", related_name="+")
    stage = models.CharField(max_length=10, choices=Stage, default=Stage.DRAFT)
    rule = models.CharField(max_length=10, choices=Rule, blank=True, help_text="Of the consensus that is adopted.")
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+", help_text="Comparing, then adopting.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name

    @property
    def compared(self) -> bool:
        return self.stage == Stage.CLOSED and not self.slides.filter(tally__isnull=True).exists()


class AssignedClass(models.Model):
    assignment = models.ForeignKey(Assignment, models.CASCADE, related_name="+")
    shape_class = models.ForeignKey(ShapeClass, models.PROTECT, related_name="+")

    def __str__(self) -> str:
        return str(self.shape_class)


class AssignedSlide(Scoped):
    project_path = "assignment__project"
    embargo_path = "slide__embargoes"

    assignment = models.ForeignKey(Assignment, models.CASCADE, related_name="slides")
    slide = models.ForeignKey(Slide, models.CASCADE, related_name="+")
    area = models.JSONField(help_text="What is to be outlined, as GeoJSON.")
    tally = models.JSONField(null=True, help_text="Once compared: `people`, and the `areas` that got their `votes`.")
    adopted = models.BooleanField(default=False)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["assignment", "slide"], name="one_area_of_an_assigned_slide")]

    def __str__(self) -> str:
        return str(self.slide)


class Layer(Scoped):
    """One person's blind work on one assigned slide."""

    project_path = "assigned__assignment__project"

    assigned = models.ForeignKey(AssignedSlide, models.CASCADE, related_name="layers")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    edits = models.PositiveBigIntegerField(default=0, help_text="Apart from the slide's, which everybody can read.")
    finished = models.BooleanField(default=False)
    seen_before = models.BooleanField(default=False, help_text="She had edited the slide or seen a prediction of it.")

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["assigned", "user"], name="one_layer_of_a_person")]

    def __str__(self) -> str:
        return f"{self.user} on {self.assigned}"


DIFFERENCES = "differences"


class Patch(models.Model):
    """A piece of what the comparison found: a place where people differ, or a polygon of a consensus."""

    assigned = models.ForeignKey(AssignedSlide, models.CASCADE, related_name="patches")
    map = models.CharField(max_length=12, help_text=f"`{DIFFERENCES}`, or the rule of a consensus.")
    geometry = models.JSONField()
    area_px2 = models.FloatField()
    shape_class = models.ForeignKey(ShapeClass, models.PROTECT, null=True, related_name="+", help_text="Empty: a tie.")
    votes = models.JSONField(null=True, help_text="Of a difference: each person's class on its largest part, or 0.")

    class Meta:
        ordering = ["-area_px2", "id"]

    def __str__(self) -> str:
        return self.map
