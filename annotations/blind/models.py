"""Assignments for blind outlining, each person's layers, and what comparing them found."""

from django.conf import settings
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from coverslip.jobs.models import Job
from coverslip.projects.models import Project, Scoped, ShapeClass
from coverslip.slides.models import Slide

DIFFERENCES = "differences"


class AssignmentStage(models.TextChoices):
    DRAFT = "draft"
    OPEN = "open"
    CLOSED = "closed"


class ConsensusRule(models.TextChoices):
    MAJORITY = "majority"
    STAPLE = "staple", "STAPLE"


class Compared(models.TextChoices):
    AREAS = "areas", "Areas, outlined"
    OBJECTS = "objects", "Single objects such as cells, marked with points, boxes or outlines"


class Assignment(Scoped):
    """Several people outline the same slides or regions, each without seeing anybody else's shapes."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="assignments")
    name = models.CharField(max_length=100)
    instructions = models.TextField(blank=True)
    people = models.ManyToManyField(settings.AUTH_USER_MODEL, related_name="+")
    classes = models.ManyToManyField(ShapeClass, through="AssignedClass", related_name="+")
    compares = models.CharField(max_length=10, choices=Compared, default=Compared.AREAS)
    reach_um = models.FloatField(
        default=5,
        validators=[MinValueValidator(0.1), MaxValueValidator(1000)],
        help_text="Two people's points this far apart may still mark one object.",
    )
    stage = models.CharField(max_length=10, choices=AssignmentStage, default=AssignmentStage.DRAFT)
    rule = models.CharField(
        max_length=10, choices=ConsensusRule, blank=True, help_text="Of the consensus that is adopted."
    )
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+", help_text="Comparing, then adopting.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name

    @property
    def matches_objects(self) -> bool:
        return self.compares == Compared.OBJECTS

    @property
    def compared(self) -> bool:
        """Whether it is closed and all its slides have been compared."""
        return self.stage == AssignmentStage.CLOSED and not self.slides.filter(tally__isnull=True).exists()


class AssignedClass(models.Model):
    assignment = models.ForeignKey(Assignment, models.CASCADE, related_name="+")
    shape_class = models.ForeignKey(ShapeClass, models.PROTECT, related_name="+")

    def __str__(self) -> str:
        return str(self.shape_class)


class AssignedSlide(Scoped):
    """A slide in an assignment, with the area to outline on it."""

    project_path = "assignment__project"
    embargo_path = "slide__embargoes"

    assignment = models.ForeignKey(Assignment, models.CASCADE, related_name="slides")
    slide = models.ForeignKey(Slide, models.CASCADE, related_name="+")
    area = models.JSONField(help_text="What is to be outlined, as GeoJSON.")
    tally = models.JSONField(null=True, help_text="Once compared: `people`, and the `areas` that got their `votes`.")
    pair_tallies = models.JSONField(
        default=list, help_text="Where objects are compared: the `votes` and their counts, as `areas`, for each pair."
    )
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
