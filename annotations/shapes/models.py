"""Shapes and their immutable revisions."""

from django.conf import settings
from django.db import models
from django.db.models.functions import Cast, Coalesce

from annotations.blind.models import Layer
from annotations.import_export.models import AnnotationImport
from coverslip.accounts.models import User
from coverslip.projects.models import Scoped, ShapeClass
from coverslip.slides.models import Slide

GEOMETRY_TEXT = Cast("geometry", models.TextField())  # shapely reads text much faster than decoded JSON
# Who drew a revision's shape: a user's id or, as one admin may import several people's files, a file's negated id.
DRAWN_BY = Coalesce(-models.F("shape__source"), "shape__author", output_field=models.BigIntegerField())


class ShapeKind(models.TextChoices):
    OUTLINE = "outline"
    BOX = "box"
    POINT = "point"
    LINE = "line"
    REVIEWED = "reviewed", "Reviewed region"
    DISTANCE = "distance"
    MEASURING = "measuring", "Measuring region"


OBJECT_KINDS = [ShapeKind.OUTLINE, ShapeKind.BOX, ShapeKind.POINT]
# They say nothing about the tissue, so they have no class and are no annotations.
MEASUREMENT_KINDS = [ShapeKind.DISTANCE, ShapeKind.MEASURING]
MAX_NAME_LENGTH = 60


class Origin(models.TextChoices):
    DRAWN = "drawn"
    IMPORTED = "imported"
    ACCEPTED = "accepted", "Accepted finding"
    REJECTED = "rejected", "Rejected finding"
    CONSENSUS = "consensus"
    CLICKED = "clicked", "Outlined by a click"
    PREVIEW = "preview", "Accepted from the live preview"
    SIMILAR = "similar", "Accepted as a similar place"


# A model has suggested the class of these shapes. After a click, the class is the person's own choice.
SUGGESTED_ORIGINS = [Origin.ACCEPTED, Origin.REJECTED, Origin.PREVIEW, Origin.SIMILAR]


class Approval(models.TextChoices):
    """Only a trainee's work is ever anything but approved."""

    APPROVED = "approved"
    WAITING = "waiting", "Waiting for approval"
    RETURNED = "returned"


class Approvable(models.Model):
    """Work that a trainee may have done. It counts nowhere until it is approved."""

    approved = models.BooleanField(default=True)
    returned = models.BooleanField(default=False, help_text="A reviewer has sent it back, so it waits for its author.")

    class Meta:
        abstract = True

    @property
    def approval(self) -> Approval:
        if self.approved:
            return Approval.APPROVED
        return Approval.RETURNED if self.returned else Approval.WAITING


class Shape(Scoped):
    """What stays the same about a shape through all its revisions."""

    project_path = "slide__project"
    embargo_path = "slide__embargoes"

    id = models.UUIDField(primary_key=True, help_text="Made by the client.")
    slide = models.ForeignKey(Slide, models.PROTECT, related_name="shapes")
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    layer = models.ForeignKey(Layer, models.PROTECT, null=True, related_name="shapes", help_text="Empty: shared.")
    origin = models.CharField(max_length=10, choices=Origin, default=Origin.DRAWN)
    model_version = models.PositiveIntegerField(null=True, help_text="The number of the version that found it.")
    source = models.PositiveBigIntegerField(null=True, help_text="The same for a slide's shapes from one file.")
    foreign_id = models.UUIDField(null=True, help_text="Its id in the file that it was imported from.")

    def __str__(self) -> str:
        return str(self.id)


# Who made a revision, with the same ids as DRAWN_BY.
LAST_CHANGED_BY = models.Case(
    models.When(version=1, shape__source__isnull=False, then=DRAWN_BY),
    default="editor",
    output_field=models.BigIntegerField(),
)


class RevisionQuerySet(models.QuerySet["Revision"]):
    def annotations(self) -> "RevisionQuerySet":
        """Without distances and measuring regions."""
        return self.exclude(kind__in=MEASUREMENT_KINDS)

    def with_unapproved(self) -> "RevisionQuerySet":
        """The current revisions of all shapes outside blind layers, deleted ones included: what the viewer shows."""
        return self.filter(current=True, in_layer=False)

    def drawn(self) -> "RevisionQuerySet":
        """The annotations that people see on the slides, whether approved or not."""
        return self.with_unapproved().annotations().filter(deleted=False)

    def unapproved(self) -> "RevisionQuerySet":
        """The current revisions of trainees' shapes that wait or have been returned, and are not deleted."""
        return self.with_unapproved().filter(approved=False, deleted=False)

    def with_measurements(self) -> "RevisionQuerySet":
        """The current revisions of all approved shapes outside blind layers, deleted ones included."""
        return self.with_unapproved().filter(approved=True)

    def measurements(self) -> "RevisionQuerySet":
        """The current revisions of the distances and measuring regions that are not deleted."""
        return self.with_measurements().filter(kind__in=MEASUREMENT_KINDS, deleted=False)

    def shared(self) -> "RevisionQuerySet":
        """The current revisions of the approved annotations outside blind layers, deleted ones included."""
        return self.with_measurements().annotations()

    def live(self) -> "RevisionQuerySet":
        """The current revisions of the shared annotations that are not deleted."""
        return self.shared().filter(deleted=False)

    def classed(self) -> "RevisionQuerySet":
        """The live outlines, boxes and points that have a class. Each stands for one object."""
        return self.live().filter(kind__in=OBJECT_KINDS, shape_class__isnull=False)

    def blind(self, layer: Layer) -> "RevisionQuerySet":
        """The current revisions of the shapes in a blind layer, deleted ones included."""
        return self.filter(current=True, shape__layer=layer)


class Revision(Approvable):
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
    kind = models.CharField(max_length=10, choices=ShapeKind)
    geometry = models.JSONField(help_text="GeoJSON, in level-0 pixels with y down.")
    plane = models.PositiveIntegerField(null=True, help_text="Empty: all planes.")
    shape_class = models.ForeignKey(ShapeClass, models.PROTECT, null=True, related_name="+")
    tied = models.JSONField(null=True, help_text="The ids of the classes between which people are evenly split.")
    name = models.CharField(max_length=MAX_NAME_LENGTH, blank=True, default="", help_text="Of a measurement.")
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
                condition=models.Q(current=True, in_layer=False, deleted=False, approved=True),
                name="live_revisions",
            ),
            models.Index(
                fields=["slide", "returned"],
                condition=models.Q(current=True, in_layer=False, deleted=False, approved=False),
                name="unapproved_revisions",
            ),
        ]
        constraints = [
            models.UniqueConstraint(fields=["shape", "version"], name="one_revision_for_a_version"),
            models.UniqueConstraint(fields=["shape"], condition=models.Q(current=True), name="one_current_revision"),
        ]

    def __str__(self) -> str:
        return f"{self.shape_id} v{self.version}"

    def successor(self, editor: User | None) -> "Revision":
        """An unsaved next revision with the same content."""
        return Revision(
            shape=self.shape,
            version=self.version + 1,
            editor=editor,
            kind=self.kind,
            geometry=self.geometry,
            plane=self.plane,
            shape_class_id=self.shape_class_id,
            deleted=self.deleted,
            approved=self.approved,
            returned=self.returned,
        )

    @property
    def outlined_in_bulk(self) -> bool:
        """Whether a model has made this outline from the shape's point or box."""
        return self.kind == ShapeKind.OUTLINE and self.batch is not None and self.batch.is_outlining
