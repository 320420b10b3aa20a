"""The `ModelVersion` model."""

from pathlib import Path

from django.conf import settings
from django.db import models

from coverslip.projects.models import Project, Scoped, ShapeClass
from coverslip.record_fields import RecordField
from training.methods.inference.card import Card
from training.methods.results import Evaluation
from training.rounds.models import Round
from training.versions.erased_files import ErasedFiles
from training.versions.gate_records import GateResult, Scores


class ModelVersion(Scoped):
    """A trained model. It comes from a round, whose number it shares, or from an import."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="versions")
    round = models.OneToOneField(Round, models.RESTRICT, null=True, related_name="version")
    number = models.PositiveIntegerField()
    card = RecordField(Card)
    evaluation = RecordField(Evaluation, help_text="Metrics, tables and mistakes on the validation cases.")
    gate_scores: "models.JSONField[dict[str, Scores], dict[str, Scores]]" = models.JSONField(
        default=dict, help_text="Gate metrics for each validation set it was scored on."
    )
    verdict = models.CharField(max_length=400, blank=True, help_text="Why the gate did or did not promote it.")
    gate: "models.JSONField[GateResult, GateResult]" = models.JSONField(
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
    def discarded(self) -> bool:
        """Its model has been deleted, so it can predict nothing more."""
        return self.gate.get("discarded", False)

    @property
    def untrained(self) -> bool:
        """It has learnt from no labels, so its findings are only suggestions."""
        return self.card.call_rule.untrained

    @property
    def scores_by_field(self) -> bool:
        return bool(self.card.field_px)

    @property
    def seen_cases(self) -> set[int]:
        """The cases that it or its ancestors learnt from or were tuned on, and any that those slides have moved to."""
        seen_slides = set(self.card.seen_slides)
        case_ids = set(self.card.seen_cases) | self.cases_known_by_file
        for slide_id, case_id in self.project.slides.values_list("id", "case"):
            if slide_id in seen_slides:
                case_ids.add(case_id)
        return case_ids

    @property
    def cases_known_by_file(self) -> set[int]:
        """The cases with a file that it saw in another project, or before that file was erased."""
        if not (self.card.seen_files or self.card.erased_files):
            return set()
        seen_files = set(self.card.seen_files)
        erased_files = ErasedFiles(self.card.erased_files)
        slides = self.project.slides.values_list("sha256", "case")
        return {case_id for sha256, case_id in slides if sha256 in seen_files or erased_files.split_of(sha256)}

    @property
    def target_ids(self) -> list[int]:
        return [shape_class.id for shape_class in self.card.classes if shape_class.is_target]

    @property
    def class_ids(self) -> dict[str, int]:
        """The ids of its classes that still exist, by the names on its card. They may have been renamed since."""
        existing = set(self.project.classes.values_list("id", flat=True))
        return {shape_class.name: shape_class.id for shape_class in self.card.classes if shape_class.id in existing}

    @property
    def map_ids(self) -> list[int]:
        """The ids of the classes that it makes a probability map of, in the order of the maps."""
        ids = {shape_class.name: shape_class.id for shape_class in self.card.classes}
        return [ids[name] for name in self.card.maps if name in ids]

    @property
    def region_ids(self) -> list[int]:
        """The ids of the classes whose findings are stretches of tissue, and not objects."""
        regions = self.card.regions
        return [shape_class.id for shape_class in self.card.classes if shape_class.name in regions]

    @property
    def map_only_ids(self) -> list[int]:
        """Those of `region_ids` that are no targets. Their findings are neither listed nor counted."""
        map_only = self.card.map_only
        return [shape_class.id for shape_class in self.card.classes if shape_class.name in map_only]

    @property
    def found_ids(self) -> list[int]:
        """The ids of the classes that it finds: its targets, and the further classes that it was taught."""
        learnt = self.card.learnt
        return [shape_class.id for shape_class in self.card.classes if shape_class.name in learnt]

    def suits_targets(self, target_ids: list[int]) -> bool:
        """Whether it can be scored and continued under these targets. One that finds all classes alike always can."""
        return self.target_ids == target_ids or not self.card.needs_target

    def missing_targets(self) -> models.QuerySet[ShapeClass]:
        """The project's targets of today that are not targets of this version."""
        return self.project.classes.filter(is_target=True).exclude(pk__in=self.target_ids)
