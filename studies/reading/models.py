import uuid

from django.db import models
from django.utils import timezone

from studies.design.models import Arm, Item, Reader, Stage

MAX_REMARK_LENGTH = 300


class Reason(models.TextChoices):
    """Why a case is not classifiable."""

    FOCUS = "focus", "Out of focus"
    STAINING = "staining", "Poor staining"
    MATERIAL = "material", "Too little material"
    ARTEFACT = "artefact", "Fold or artefact"
    UNCLEAR = "unclear", "Unclear findings"


class Reading(models.Model):
    """One reader's pass through the cases in one arm.

    The reader knows a case only by its place in `order`, so no two readers have an id in common.
    """

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    reader = models.ForeignKey(Reader, models.CASCADE, related_name="readings")
    arm = models.CharField(max_length=12, choices=Arm)
    order = models.JSONField(help_text="Item ids: the teaching examples, then the cases.")
    examples = models.PositiveIntegerField(default=0)
    opens_at = models.DateTimeField(default=timezone.now)
    handed_in_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["opens_at"]
        constraints = [models.UniqueConstraint(fields=["reader", "arm"], name="one_reading_of_an_arm")]

    def __str__(self) -> str:
        return f"{self.reader}, {self.arm}"

    @property
    def total(self) -> int:
        """The number of cases to vote on."""
        return len(self.order) - self.examples

    @property
    def state(self) -> str:
        """`open`, `waiting` (for the washout), `handed-in` or `ended`."""
        if self.handed_in_at:
            return "handed-in"
        voting_stage = Stage.ADJUDICATING if self.arm == Arm.ADJUDICATION else Stage.OPEN
        if self.reader.study.stage != voting_stage:
            return "ended"
        return "waiting" if self.opens_at > timezone.now() else "open"


class Vote(models.Model):
    """A reader's answer to a case. A changed vote is a new row, and only one is `current`."""

    reading = models.ForeignKey(Reading, models.CASCADE, related_name="votes")
    item = models.ForeignKey(Item, models.PROTECT, related_name="votes")
    answer = models.CharField(max_length=60)
    reason = models.CharField(max_length=10, choices=Reason, blank=True, default="")
    remark = models.CharField(max_length=MAX_REMARK_LENGTH, blank=True, default="", help_text="Her own words for it.")
    seconds = models.FloatField(help_text="How long she looked at the case since her last vote on it.")
    current = models.BooleanField(default=True)
    request_id = models.UUIDField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                fields=["reading", "item"], condition=models.Q(current=True), name="one_current_vote"
            ),
            models.UniqueConstraint(fields=["reading", "request_id"], name="one_vote_of_a_request"),
        ]

    def __str__(self) -> str:
        return self.answer
