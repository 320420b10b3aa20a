"""Projects, their classes, members, invitations and cases, and the base of all that belongs to a project."""

from functools import cached_property
from typing import Any, ClassVar

from django.conf import settings
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models

from coverslip.imaging.display import ChannelWindow
from coverslip.projects.pseudonyms import draw_case_pseudonym, next_slide_pseudonym
from coverslip.record_fields import RecordField
from coverslip.references import case_reference


class Role(models.TextChoices):
    ADMIN = "admin"
    ANNOTATOR = "annotator"
    TRAINEE = "trainee"
    READER = "reader"


ROLES_BY_RIGHTS: list[str] = [Role.READER, Role.TRAINEE, Role.ANNOTATOR, Role.ADMIN]
TEAM_ROLES = [Role.ADMIN, Role.ANNOTATOR, Role.TRAINEE]
REVIEWER_ROLES = [Role.ADMIN, Role.ANNOTATOR]


class Split(models.TextChoices):
    TRAIN = "train"
    VALIDATION = "validation"
    CALIBRATION = "calibration"
    TEST = "test"


class SplitSource(models.TextChoices):
    """What gave a case its split, where no person or manifest did."""

    RESERVED = "reserved"
    DEALT = "dealt"
    QUEUE = "queue"


class Scoped(models.Model):
    """The base of models that belong to a project, and so can be fetched through `coverslip.projects.access`.

    `project_path` is the lookup from a row to its project. `embargo_path` is the lookup to the embargoes of its slides,
    if it has any: the row is hidden from the users whom they name.
    """

    project_path: ClassVar[str] = "project"
    embargo_path: ClassVar[str] = ""

    class Meta:
        abstract = True

    @classmethod
    def embargoed_for(cls, user: Any) -> models.Q:
        """A filter for the rows that an embargo hides from this user."""
        return models.Q((f"{cls.embargo_path}__user", user)) if cls.embargo_path else models.Q()

    @classmethod
    def withheld_from(cls, user: Any) -> models.Q:
        """A filter for the rows that this user must not open, even as an admin."""
        return models.Q()


class ProjectState(models.TextChoices):
    READY = "ready"
    IMPORTING = "importing"


class ProjectQuerySet(models.QuerySet["Project"]):
    def ready(self) -> "ProjectQuerySet":
        """Leaves out the projects whose archive is still being imported, or whose import has failed."""
        return self.filter(state=ProjectState.READY)


class Project(Scoped):
    project_path = "pk"

    name = models.CharField(max_length=100)
    state = models.CharField(max_length=10, choices=ProjectState, default=ProjectState.READY)
    template = models.CharField(max_length=40)
    question = models.CharField(max_length=200, blank=True)
    answers = models.JSONField(help_text="The labels that a slide can have.")
    method = models.CharField(max_length=40)
    stain = models.CharField(max_length=40, blank=True, help_text="Given to slides that name none.")
    sensitivity = models.FloatField(
        default=0.95,
        validators=[MinValueValidator(0.5), MaxValueValidator(0.999)],
        help_text="The share of positive slides that the threshold for a call is set to find.",
    )
    incidence = models.FloatField(
        default=0.1,
        validators=[MinValueValidator(0.0001), MaxValueValidator(0.99)],
        help_text="The share of positive samples in the daily work, for the time that screening saves.",
    )
    gate_margin = models.FloatField(
        default=0.02,
        validators=[MinValueValidator(0), MaxValueValidator(0.2)],
        help_text="How much worse than the promoted version a new one may possibly be, and still replace it.",
    )
    round_after = models.PositiveSmallIntegerField(
        default=0, help_text="A quick round starts by itself after this many corrections. 0: never."
    )
    reserves_test_cases = models.BooleanField(
        null=True, help_text="Whether rounds reserve a fifth of the cases as test. Empty: unless there are test cases."
    )
    windows = RecordField(list[ChannelWindow], default=list, help_text="How its images with channels are shown.")
    shows_names = models.BooleanField(
        default=False, help_text="Annotators and trainees see the names of slides and cases, and not pseudonyms."
    )
    synthetic = models.BooleanField(default=False, help_text="Its slides and labels are generated.")
    created_at = models.DateTimeField(auto_now_add=True)

    objects = ProjectQuerySet.as_manager()

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(fields=["name"], condition=models.Q(state="ready"), name="one_project_of_a_name")
        ]

    def __str__(self) -> str:
        return self.name

    @cached_property
    def team_sees_pseudonyms(self) -> bool:
        """Whether somebody in it knows slides only by their pseudonyms, so that its admins need these too."""
        return not self.shows_names and self.memberships.filter(role__in=[Role.ANNOTATOR, Role.TRAINEE]).exists()

    @property
    def makes_calls(self) -> bool:
        """Whether its slides get labels and calls. Without a target they get none, and are only measured."""
        return bool(self.answers)

    @property
    def classes_are_labels(self) -> bool:
        """Whether its slides are labelled with the names of its targets, and not just positive or negative."""
        return self.makes_calls and sorted(self.answers) != ["negative", "positive"]


class ShapeClassQuerySet(models.QuerySet["ShapeClass"]):
    def learnt(self) -> "ShapeClassQuerySet":
        """The classes that the model learns to find: the targets, and any further ones."""
        return self.filter(models.Q(is_target=True) | models.Q(is_learnt=True))


class ShapeClass(Scoped):
    project = models.ForeignKey(Project, models.CASCADE, related_name="classes")
    name = models.CharField(max_length=60)
    colour = models.CharField(max_length=7, validators=[RegexValidator(r"\A#[0-9a-fA-F]{6}\Z", "Use #rrggbb.")])
    key = models.CharField(
        max_length=7, blank=True, validators=[RegexValidator(r"\A(Shift\+)?[0-9]\Z", "Use 0 to 9, or Shift+0 to 9.")]
    )
    is_target = models.BooleanField(default=False, help_text="The model learns it, and it counts towards positive.")
    is_learnt = models.BooleanField(default=False, help_text="The model learns it even if it is no target.")
    provisional = models.BooleanField(default=False, help_text="It stands for a target whose class is not given yet.")
    ordered = models.BooleanField(default=False, help_text="It is a step of a scale, such as a life stage.")
    group = models.CharField(max_length=60, blank=True, help_text="Reports also merge the classes of one group.")

    objects = ShapeClassQuerySet.as_manager()

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_class_of_a_name")]

    def __str__(self) -> str:
        return self.name


class Membership(Scoped):
    project = models.ForeignKey(Project, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=10, choices=Role)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["project", "user"], name="one_role_in_a_project")]

    def __str__(self) -> str:
        return f"{self.user} ({self.role})"


class Invitation(Scoped):
    """A link that lets one person in. Only its hash is stored."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="invitations")
    role = models.CharField(max_length=10, choices=Role)
    note = models.CharField(max_length=100, blank=True)
    digest = models.CharField(max_length=64, unique=True)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    expires_at = models.DateTimeField()

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.note or self.role


class Case(Scoped):
    """A patient or specimen. An empty split means that no version has used it, and nobody has chosen one."""

    embargo_path = "slides__embargoes"

    project = models.ForeignKey(Project, models.CASCADE, related_name="cases")
    name = models.CharField(max_length=255)
    key = models.CharField(max_length=800, help_text="The name without regard to letter case.")
    pseudonym = models.CharField(max_length=30, blank=True, help_text="Drawn when the case is first saved.")
    lab = models.CharField(max_length=100, blank=True)
    scanner = models.CharField(max_length=100, blank=True)
    split = models.CharField(max_length=12, choices=Split, blank=True)
    split_source = models.CharField(max_length=10, choices=SplitSource, blank=True)
    split_fixed = models.BooleanField(default=False)
    assumed = models.BooleanField(default=False, help_text="Nobody has named it: its slide came without a case.")

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(fields=["project", "key"], name="one_case_of_a_name"),
            models.UniqueConstraint(
                fields=["project", "pseudonym"], condition=~models.Q(pseudonym=""), name="one_case_of_a_pseudonym"
            ),
        ]

    def __str__(self) -> str:
        return self.reference

    def save(self, *arguments: Any, **options: Any) -> None:
        if self._state.adding and not self.pseudonym:
            cases = Case.objects.filter(project=self.project_id).exclude(pseudonym="")
            self.pseudonym = draw_case_pseudonym(lambda drawn: cases.filter(pseudonym=drawn).exists())
        super().save(*arguments, **options)

    @property
    def reference(self) -> str:
        """Stands for its name, or its pseudonym, in all that is stored or shown."""
        return case_reference(self.pk)

    def free_slide_pseudonym(self) -> str:
        """One that no slide has, or had before it left this case."""
        taken = set(self.slides.values_list("pseudonym", flat=True))
        moved = self.project.slides.filter(former_pseudonyms__contains=f"{self.pseudonym}-")
        for earlier in moved.values_list("former_pseudonyms", flat=True):
            taken.update(earlier.split())
        return next_slide_pseudonym(self.pseudonym, taken)
