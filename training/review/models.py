"""The items of the review queue."""

from django.conf import settings
from django.db import models

from coverslip.projects.models import Scoped
from coverslip.slides.models import Slide
from training.versions.models import ModelVersion


class Answer(models.TextChoices):
    ACCEPT = "accept", "The proposals are right, and a place holds no other target"
    REJECT = "reject", "The proposals are wrong, and a place holds no target that is not outlined"
    DRAWN = "drawn", "Every target in the place is outlined"
    LABEL = "label", "The slide has this label"
    SKIP = "skip", "Do not ask again"
    UNDO = "undo", "Take the answer back"


class ReviewItem(Scoped):
    """An item of the review queue. It holds what the model proposed, so it outlives the prediction."""

    class Kind(models.TextChoices):
        PLACE = "place"
        TISSUE = "tissue"
        CELLS = "cells"
        FINDING = "finding"
        SLIDE = "slide"

    SQUARES = (Kind.PLACE, Kind.TISSUE, Kind.CELLS)
    """A place is about the targets alone. A square of tissue or of cells is about all the learnt classes."""

    project_path = "slide__project"
    embargo_path = "slide__embargoes"

    slide = models.ForeignKey(Slide, models.CASCADE, related_name="review_items")
    version = models.ForeignKey(ModelVersion, models.CASCADE, related_name="+")
    kind = models.CharField(max_length=10, choices=Kind)
    reason = models.CharField(max_length=300)
    worth = models.FloatField(help_text="How much an answer should teach.")
    rank = models.PositiveIntegerField(help_text="Its place among the slide's spots of its kind.")
    geometry = models.JSONField()
    focus = models.JSONField(null=True, help_text="Where in its square the thing is that the reason speaks of.")
    proposals = models.JSONField(default=list, help_text="The model's findings there, each a class id and a geometry.")
    edits = models.PositiveBigIntegerField(help_text="The slide's count of edits when it was chosen.")
    holder = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    held_at = models.DateTimeField(null=True, db_index=True)
    reserved = models.BooleanField(default=True, help_text="If not, others get it when nothing else is left.")
    answer = models.CharField(max_length=10, blank=True)
    turns = models.PositiveIntegerField(default=0, help_text="How often an answer was given or taken back.")
    shapes = models.JSONField(default=list, help_text="The ids of the shapes that the answer made.")

    class Meta:
        ordering = ["id"]
        indexes = [
            models.Index(fields=["kind", "rank", "-worth", "slide"], condition=models.Q(answer=""), name="open_spots")
        ]

    def __str__(self) -> str:
        return f"Review item {self.pk}"
