"""A reader study, its cases and its readers."""

from functools import cached_property
from typing import Any

from django.conf import settings
from django.core.validators import MaxValueValidator
from django.db import models
from django.utils import timezone

from coverslip.imaging.display import ChannelWindow
from coverslip.projects.access import made_by_current_admin
from coverslip.projects.models import Project, Scoped
from coverslip.record_fields import RecordField
from coverslip.slides.models import Slide
from coverslip.stats.study import EXPERT, NOT_CLASSIFIABLE
from training.evaluation.models import CrossValidation
from training.versions.models import ModelVersion

ANSWERED = models.Count("votes", filter=models.Q(votes__current=True))

LINK_DAYS = 30
MAX_QUESTION_LENGTH = 200


class Stage(models.TextChoices):
    DRAFT = "draft"
    OPEN = "open"
    ADJUDICATING = "adjudicating", "With the adjudicator"
    CLOSED = "closed"


class Unit(models.TextChoices):
    SLIDES = "slides", "Whole slides or images"
    SHAPES = "shapes", "Objects that people have drawn"
    FINDINGS = "findings", "Objects that the model has found"


class Scale(models.TextChoices):
    BINARY = "binary", "One of two (binary)"
    NOMINAL = "nominal", "One of several (nominal)"
    ORDINAL = "ordinal", "A grade or stage, in order (ordinal)"


class Reference(models.TextChoices):
    CONSENSUS = "consensus", "The experts' consensus"
    TRUTH = "truth", "Known truth: the project's labels or classes"
    OPINION = "opinion", "Consensus, with the labels as one expert"


class Consensus(models.TextChoices):
    MEDIAN = "median", "Median of the experts' votes"
    MAJORITY = "majority", "Majority of the experts' votes"
    DAWID_SKENE = "dawid-skene", "Dawid-Skene, which weighs experts by their reliability"


class Measure(models.TextChoices):
    BOTH = "both", "Sensitivity and specificity, both"
    SENSITIVITY = "sensitivity"
    SPECIFICITY = "specificity"
    ACCURACY = "accuracy"


class Group(models.TextChoices):
    EXPERTS = EXPERT, "Expert"
    BEGINNERS = "beginner", "Beginner"
    ADJUDICATOR = "adjudicator", "Adjudicator of ties"


UNDER_WAY = [Stage.OPEN, Stage.ADJUDICATING]


class Study(Scoped):
    project = models.ForeignKey(Project, models.CASCADE, related_name="studies")
    name = models.CharField(max_length=100, help_text="Readers see it.")
    stage = models.CharField(max_length=12, choices=Stage, default=Stage.DRAFT)
    unit = models.CharField(max_length=10, choices=Unit, default=Unit.SLIDES)
    whole_cases = models.BooleanField(default=False, help_text="Readers see all slides of a patient, and vote once.")
    question = models.CharField(max_length=MAX_QUESTION_LENGTH)
    instructions = models.TextField(blank=True, max_length=2000)
    scale = models.CharField(max_length=10, choices=Scale, default=Scale.BINARY)
    answers = models.JSONField(default=list, help_text="In the order of their keys, and of an ordinal scale.")
    positive = models.CharField(max_length=60, blank=True, help_text="On an ordinal scale, the lowest positive answer.")
    unordered = models.JSONField(default=list, help_text="Answers that stand outside an ordinal scale.")
    unclassifiable = models.BooleanField(default=True, help_text='Readers may answer "not classifiable".')
    meanings = models.JSONField(default=dict, help_text="The answer that a label or class stands for.")
    locked = models.BooleanField(default=False, help_text="One fixed picture instead of a viewer.")
    teach_experts = models.BooleanField(default=False, help_text="Experts see the teaching examples too.")
    version = models.ForeignKey(ModelVersion, models.PROTECT, null=True, blank=True, related_name="studies")
    cross_validation = models.ForeignKey(
        CrossValidation,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="studies",
        help_text="Its out-of-fold answers stand in on the cases that the version has seen, or on all without one.",
    )
    reference = models.CharField(max_length=10, choices=Reference, default=Reference.CONSENSUS)
    consensus = models.CharField(max_length=12, choices=Consensus, default=Consensus.MEDIAN)
    endpoint = models.CharField(max_length=12, choices=Measure, default=Measure.BOTH)
    margin_points = models.FloatField(default=5)
    expected_percent = models.FloatField(default=90)
    prevalence_percent = models.FloatField(null=True)
    second_arm = models.BooleanField(default=False, help_text="Readers read again, with the model's findings.")
    washout_days = models.PositiveIntegerField(default=14, validators=[MaxValueValidator(365)])
    samples = models.JSONField(default=list, help_text="How each sample was drawn.")
    windows = RecordField(list[ChannelWindow], default=list, help_text="The project's, as they were when it opened.")
    erased_cases = models.PositiveIntegerField(default=0, help_text="How many it has lost since it opened.")
    created_at = models.DateTimeField(auto_now_add=True)
    opened_at = models.DateTimeField(null=True)
    closed_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name

    @property
    def choices(self) -> list[str]:
        return [*self.answers, NOT_CLASSIFIABLE] if self.unclassifiable else list(self.answers)

    @property
    def model(self) -> str:
        """What the readers are compared with, if anything."""
        if self.version and self.cross_validation_id:
            return f"Model version {self.version.number} or out of fold"
        if self.version:
            return f"Model version {self.version.number}"
        return "Out-of-fold model" if self.cross_validation_id else ""

    @property
    def needs_labels(self) -> bool:
        return self.reference != Reference.CONSENSUS

    @property
    def positives(self) -> list[str]:
        """The answers that count as positive."""
        if not self.positive:
            return []
        if self.scale != Scale.ORDINAL:
            return [self.positive]
        lowest = self.answers.index(self.positive)
        return [answer for answer in self.answers[lowest:] if answer not in self.unordered]


class Item(Scoped):
    """One case of a study: a slide, or an object on it. In a study of whole cases the slide stands for its patient."""

    project_path = "study__project"
    embargo_path = "slide__embargoes"

    study = models.ForeignKey(Study, models.CASCADE, related_name="items")
    slide = models.ForeignKey(Slide, models.PROTECT, related_name="study_items")
    source = models.CharField(max_length=50, help_text="What was picked, such as `slide-7` or `finding-12`.")
    geometry = models.JSONField(null=True, help_text="The object, as GeoJSON. Empty: the whole slide.")
    teaching = models.BooleanField(default=False)

    # Worked out afresh while the study is a draft, and stored when it opens.
    number = models.PositiveIntegerField(null=True)
    patient = models.BigIntegerField(null=True, help_text="The id that the slide's case had.")
    lab = models.CharField(max_length=100, blank=True)
    view = models.JSONField(null=True, help_text="x, y, width and height of what is shown first.")
    truth = models.CharField(max_length=60, blank=True)
    seen = models.BooleanField(default=False, help_text="The model learnt from its case or was tuned on it.")
    model_answer = models.CharField(max_length=60, blank=True)
    model_score = models.FloatField(null=True)
    findings = models.JSONField(default=list, help_text="What the second arm shows.")

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["study", "source"], name="one_item_of_a_source")]

    def __str__(self) -> str:
        return f"{'Example' if self.teaching else 'Case'} {self.number}"


class ItemSlide(models.Model):
    """One of the slides that a study of whole cases shows for an item, as it was when the study opened."""

    item = models.ForeignKey(Item, models.CASCADE, related_name="slides")
    slide = models.ForeignKey(Slide, models.PROTECT, related_name="study_showings")
    stain = models.CharField(max_length=40, blank=True)
    view = models.JSONField(help_text="x, y, width and height of what is shown first.")
    findings = models.JSONField(default=list, help_text="What the second arm shows.")

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["item", "slide"], name="one_showing_of_a_slide")]

    def __str__(self) -> str:
        return f"A slide of {self.item}"


class Reader(Scoped):
    """A seat in a study. Somebody from outside has no user until she opens her link; a simulated one never has."""

    project_path = "study__project"

    study = models.ForeignKey(Study, models.CASCADE, related_name="readers")
    name = models.CharField(max_length=150)
    group = models.CharField(max_length=12, choices=Group, default=Group.EXPERTS)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="seats")
    simulated = models.BooleanField(default=False)
    digest = models.CharField(max_length=64, blank=True, db_index=True, help_text="The hash of her link.")
    expires_at = models.DateTimeField(null=True)
    linked_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    email = models.EmailField(blank=True, default="", help_text="The address to which her present link was mailed.")
    bound_by_link = models.BooleanField(default=False, help_text="Her link was opened under the account `user`.")
    discarded_votes = models.PositiveIntegerField(default=0, help_text="Votes that somebody else gave in her name.")
    flags = models.JSONField(default=list, help_text="Why she may not be blind. Each follows her name in a sentence.")

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["study", "user"], name="one_seat_in_a_study")]

    def __str__(self) -> str:
        return self.name

    @cached_property
    def progress(self) -> list[Any]:
        """Her readings, each with the number of cases `answered`."""
        return list(self.readings.annotate(answered=ANSWERED).order_by("opens_at"))

    @property
    def has_answers(self) -> bool:
        return any(reading.answered for reading in self.progress)

    @property
    def by_link(self) -> bool:
        return not self.simulated and (self.user is None or self.user.guest)

    @cached_property
    def link_works(self) -> bool:
        return self.expires_at is not None and working_links().filter(pk=self.pk).exists()


def working_links() -> models.QuerySet[Reader]:
    return Reader.objects.filter(made_by_current_admin("linked_by", "study__project"), expires_at__gt=timezone.now())


class Arm(models.TextChoices):
    UNAIDED = "unaided", "Without the model"
    ASSISTED = "assisted", "With the model's findings"
    ADJUDICATION = "adjudication", "Tied cases"
