"""Where a person has looked."""

from django.conf import settings
from django.db import models

from coverslip.slides.models import Slide

POWERS = [4, 10, 20, 40]


class Trace(models.Model):
    """All views of a slide that one person has rested on at one magnification. Only she gets to see it.

    It holds neither times nor an order, so it cannot tell how somebody works.
    """

    slide = models.ForeignKey(Slide, models.CASCADE, related_name="+")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    power = models.PositiveSmallIntegerField(
        choices=[(power, f"{power}x") for power in POWERS], help_text="The views had at least this magnification."
    )
    area = models.JSONField(help_text="GeoJSON, in level-0 pixels.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["slide", "user", "power"], name="one_trace_at_a_power")]

    def __str__(self) -> str:
        return f"{self.user} on {self.slide} at {self.power}x"
