"""People's answers about similar places."""

from django.conf import settings
from django.db import models

from annotations.shapes.models import Shape
from coverslip.projects.models import ShapeClass
from coverslip.slides.models import Slide


class Verdict(models.TextChoices):
    ACCEPT = "accept", "It is of the class"
    OTHER = "other", "It is not of the class"
    BACKGROUND = "background", "It is of no class at all"
    SKIP = "skip", "No answer"
    UNDONE = "undone", "The answer is taken back"


class PlaceAnswer(models.Model):
    """Keeps a place out of later searches for its class, and sharpens the search that it came from."""

    id = models.UUIDField(primary_key=True, help_text="Made by the client.")
    slide = models.ForeignKey(Slide, models.CASCADE, related_name="place_answers")
    shape_class = models.ForeignKey(ShapeClass, models.CASCADE, related_name="+")
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    search = models.CharField(max_length=32, db_index=True, help_text="A hash of the example that was searched for.")
    x = models.FloatField()
    y = models.FloatField()
    verdict = models.CharField(max_length=10, choices=Verdict)
    shape = models.ForeignKey(Shape, models.CASCADE, null=True, related_name="+", help_text="The one that it stored.")
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return str(self.id)
