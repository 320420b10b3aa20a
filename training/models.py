from pathlib import Path

from django.conf import settings
from django.db import models

from annotations.models import Shape
from coverslip.jobs.models import Job, State
from coverslip.projects.models import Project, Scoped, ShapeClass
from coverslip.slides.models import Slide
from training import priorities

ROUND_JOB = "round"
STOPPED_STATES = (State.CANCELLED, State.FAILED)


def prediction_folder(project_id: int, number: int, slide_id: int, mpp: float | None) -> Path:
    """The pixel size is part of the name, so that regions made at a wrong one are never picked up again."""
    return settings.HOME / "predictions" / str(project_id) / str(slide_id) / f"{number}-{mpp}"


class Round(Scoped):
    project = models.ForeignKey(Project, models.CASCADE, related_name="rounds")
    number = models.PositiveIntegerField()
    job = models.OneToOneField(Job, models.RESTRICT, related_name="round")
    method = models.CharField(max_length=40)
    preset = models.CharField(max_length=10)
    seed = models.PositiveIntegerField()
    minutes = models.FloatField(null=True, help_text="The time that its training was to fit into.")
    reserved = models.PositiveIntegerField(default=0, help_text="How many test cases it reserved as it started.")
    summary = models.TextField(blank=True, help_text="What it learns from and is measured on, in sentences.")
    options = models.JSONField(default=dict, help_text="What was chosen among the method's own options.")
    snapshot = models.JSONField(help_text="Classes, slides and revision ids as they were at the start. Never changes.")
    plans = models.JSONField(help_text="For each part that trains.")
    skipped = models.JSONField(default=list, help_text="The parts that had no labels.")
    curves = models.JSONField(default=dict, help_text="For each name, points of [progress, value].")
    earlier = models.ForeignKey(
        "ModelVersion", models.RESTRICT, null=True, related_name="+", help_text="The version that it continues from."
    )
    automatic = models.BooleanField(default=False, help_text="The project started it, after enough corrections.")
    followed_by = models.JSONField(null=True, help_text="What was asked for while it trained, merged into one round.")
    effort = models.PositiveIntegerField(default=0, help_text="The shapes and labels on its training slides.")
    last_revision = models.PositiveBigIntegerField(default=0, help_text="Higher ids are corrections since.")
    last_label = models.PositiveBigIntegerField(default=0)

    class Meta:
        ordering = ["-number"]
        constraints = [models.UniqueConstraint(fields=["project", "number"], name="one_round_of_a_number")]

    def __str__(self) -> str:
        return f"Round {self.number}"

    @property
    def stage(self) -> str:
        """What it has come to: training, measuring or calibrating while its job is active, then that job's state."""
        if not self.job.active:
            return self.job.state
        if not hasattr(self, "version"):
            return "training"
        return "measuring" if self.job.priority >= priorities.JUDGING else "calibrating"


class ModelVersion(Scoped):
    """What a round made, with the round's number, or an imported model, which has no round."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="versions")
    round = models.OneToOneField(Round, models.RESTRICT, null=True, related_name="version")
    number = models.PositiveIntegerField()
    card = models.JSONField()
    evaluation = models.JSONField(help_text="Metrics, tables and mistakes on the validation cases.")
    gate_scores = models.JSONField(default=dict, help_text="Gate metrics for each validation set it was scored on.")
    verdict = models.CharField(max_length=400, blank=True, help_text="Why the gate did or did not promote it.")
    gate = models.JSONField(
        default=dict, help_text="The gate's outcome, its comparisons, and the cases that got worse."
    )
    has_call_rule = models.BooleanField(default=False, help_text="Calibration has run, whatever came of it.")
    promoted = models.BooleanField(default=False)
    promoted_at = models.DateTimeField(null=True, help_text="When it was last promoted.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-number"]
        constraints = [
            models.UniqueConstraint(fields=["project", "number"], name="one_version_of_a_number"),
            models.UniqueConstraint(fields=["project"], condition=models.Q(promoted=True), name="one_promoted_version"),
        ]

    def __str__(self) -> str:
        return f"Version {self.number}"

    @property
    def folder(self) -> Path:
        return settings.HOME / "models" / str(self.project_id) / str(self.number)

    @property
    def validated(self) -> bool:
        return any(self.gate_scores.values())

    @property
    def untrained(self) -> bool:
        """It has learnt from no labels, so its findings are only suggestions."""
        return bool(self.card["call_rule"].get("untrained"))

    @property
    def scores_by_field(self) -> bool:
        return bool(self.card.get("field_px"))

    @property
    def seen_cases(self) -> set[int]:
        """The cases that it or its ancestors learnt from or were tuned on, and any that those slides have moved to."""
        seen = {*self.card["seen_slides"], *self.card.get("seen_files", ())}
        now = self.project.slides.values_list("id", "sha256", "case")
        return {*self.card["seen_cases"], *(case for slide, digest, case in now if slide in seen or digest in seen)}

    @property
    def target_ids(self) -> list[int]:
        return [each["id"] for each in self.card["classes"] if each["is_target"]]

    @property
    def class_ids(self) -> dict[str, int]:
        """By the names on the card, as classes may have been renamed or deleted since the round."""
        existing = set(self.project.classes.values_list("id", flat=True))
        return {each["name"]: each["id"] for each in self.card["classes"] if each["id"] in existing}

    @property
    def map_ids(self) -> list[int]:
        return [each["id"] for each in self.card["classes"] if each["name"] in self.card["maps"]]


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

    class Meta:
        constraints = [models.UniqueConstraint(fields=["slide", "version"], name="one_prediction_for_a_version")]

    def __str__(self) -> str:
        return f"{self.version} on {self.slide}"

    @property
    def folder(self) -> Path:
        return prediction_folder(self.slide.project_id, self.version.number, self.slide_id, self.slide.mpp)


class Keep(models.Model):
    """Something, such as a study, needs this version's prediction of this slide for good."""

    slide = models.ForeignKey(Slide, models.PROTECT, related_name="keeps")
    version = models.ForeignKey(ModelVersion, models.PROTECT, related_name="keeps")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["slide", "version"], name="one_keep_of_a_prediction")]

    def __str__(self) -> str:
        return f"{self.version} on {self.slide}"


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

    class Meta:
        ordering = ["-score", "id"]
        indexes = [
            models.Index(fields=["prediction", "x0", "y0"]),
            models.Index(fields=["prediction", "-score"]),
            models.Index(fields=["prediction", "faint", "shape_class"], name="findings_to_count"),
        ]

    def __str__(self) -> str:
        return f"Finding {self.pk}"


class Spot(Scoped):
    """An item of the review queue. It holds what the model proposed, so it outlives the prediction."""

    class Kind(models.TextChoices):
        PLACE = "place"
        FINDING = "finding"
        SLIDE = "slide"

    project_path = "slide__project"
    embargo_path = "slide__embargoes"

    slide = models.ForeignKey(Slide, models.CASCADE, related_name="spots")
    version = models.ForeignKey(ModelVersion, models.CASCADE, related_name="+")
    kind = models.CharField(max_length=10, choices=Kind)
    reason = models.CharField(max_length=300)
    worth = models.FloatField(help_text="How much an answer should teach.")
    rank = models.PositiveIntegerField(help_text="Its place among the slide's spots of its kind.")
    geometry = models.JSONField()
    proposals = models.JSONField(default=list, help_text="The model's findings there, each a class id and a geometry.")
    edits = models.PositiveBigIntegerField(help_text="The slide's count of edits when it was chosen.")
    holder = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    held_at = models.DateTimeField(null=True, db_index=True)
    answer = models.CharField(max_length=10, blank=True)
    shapes = models.JSONField(default=list, help_text="The ids of the shapes that the answer made.")

    class Meta:
        ordering = ["id"]
        indexes = [
            models.Index(fields=["kind", "rank", "-worth", "slide"], condition=models.Q(answer=""), name="open_spots")
        ]

    def __str__(self) -> str:
        return f"Spot {self.pk}"


class Sighting(Scoped):
    """An object in the gallery, with the newest version's opinion of it.

    Unlike a finding it keeps its id from version to version, so a label that is on its way still finds it.
    """

    project_path = "slide__project"
    embargo_path = "slide__embargoes"

    slide = models.ForeignKey(Slide, models.CASCADE, related_name="sightings")
    shape = models.OneToOneField(Shape, models.CASCADE, null=True, related_name="sighting")
    geometry = models.JSONField(null=True, help_text="What was found; empty for an object that somebody drew.")
    version = models.PositiveIntegerField(help_text="The number of the last version that saw it.")
    current = models.BooleanField(default=True, help_text="The slide's newest prediction has it.")
    edits = models.PositiveBigIntegerField(help_text="The slide's count of edits at that time.")
    shape_class = models.ForeignKey(ShapeClass, models.CASCADE, related_name="+")
    sureness = models.FloatField()

    class Meta:
        indexes = [
            models.Index(
                fields=["shape_class", "-sureness", "id", "slide"],
                condition=models.Q(shape=None, current=True),
                name="loose_sightings",
            ),
            models.Index(
                fields=["-sureness", "id", "slide", "shape_class"],
                condition=models.Q(shape=None, current=True),
                name="loose_sightings_together",
            ),
        ]

    def __str__(self) -> str:
        return f"Sighting {self.pk}"


class Census(models.Model):
    """A slide's objects by class id, as `training.census` has counted them. It may be deleted at any time."""

    slide = models.OneToOneField(Slide, models.CASCADE, primary_key=True, related_name="census")
    edits = models.PositiveBigIntegerField(help_text="With `predicted`, the slide's own when it was taken.")
    predicted = models.PositiveBigIntegerField()
    targets = models.CharField(max_length=64, help_text="A hash of which classes were targets.")
    marked = models.JSONField(help_text="People's objects, by class or by the list of classes that are tied.")
    unsettled = models.JSONField(help_text="If it has shapes: by version number, the findings that they leave open.")
    loose = models.JSONField(help_text="The sightings that are no shape yet.")
    overtaken = models.JSONField(help_text="The ids of further ones, which people have drawn over since.")

    def __str__(self) -> str:
        return f"Census of {self.slide_id}"


class Exhibit(models.Model):
    """Part of a census: a drawn object with all that the gallery filters and sorts it by."""

    slide = models.ForeignKey(Slide, models.CASCADE, related_name="+")
    shape = models.UUIDField()
    label = models.BigIntegerField(null=True, help_text="A class id, as is `guess`.")
    tied = models.BooleanField()
    guess = models.BigIntegerField(null=True)
    sureness = models.FloatField()

    def __str__(self) -> str:
        return str(self.shape)


class CrossValidation(Scoped):
    """Throw-away models, each tried on the cases that it did not learn from."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="cross_validations")
    number = models.PositiveIntegerField()
    job = models.OneToOneField(Job, models.RESTRICT, related_name="cross_validation")
    method = models.CharField(max_length=40)
    request = models.JSONField(help_text="The preset, the seed and any limit of time.")
    design = models.JSONField(help_text="Folds, repeats, and whether there is a learning curve.")
    snapshot = models.JSONField()
    parts = models.JSONField(help_text="For each part that is tried, a sentence on its folds.")
    evaluation = models.JSONField(help_text="Until it is done, only its caveats.")
    guesses = models.JSONField(default=dict, help_text="Out-of-fold answers and scores, by `slide-ID` or `shape-ID`.")
    done = models.BooleanField(default=False)

    class Meta:
        ordering = ["-number"]
        constraints = [models.UniqueConstraint(fields=["project", "number"], name="one_cross_validation_of_a_number")]

    def __str__(self) -> str:
        return f"Cross-validation {self.number}"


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
