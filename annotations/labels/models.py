"""People's answers about slides and shapes."""

from django.conf import settings
from django.db import models

from annotations.shapes.models import Approvable, Shape
from coverslip.projects.models import ShapeClass
from coverslip.slides.models import Slide


class Label(Approvable):
    """One person's answer about a slide, or about a shape on it. A new answer is a new row; an empty one withdraws."""

    slide = models.ForeignKey(Slide, models.CASCADE, related_name="labels")
    shape = models.ForeignKey(Shape, models.CASCADE, null=True, related_name="labels")
    author = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+", help_text="Empty: from an import."
    )
    answer = models.CharField(max_length=60, blank=True)
    shape_class = models.ForeignKey(
        ShapeClass, models.PROTECT, null=True, related_name="+", help_text="The class that a shape is said to have."
    )
    assisted = models.BooleanField(default=False, help_text="A prediction was in view, so it is no test truth.")
    current = models.BooleanField(default=True)
    request_id = models.UUIDField(null=True, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.current_name

    @property
    def current_name(self) -> str:
        """The answer as it is called today. `answer` has the name that a class had when the label was given."""
        return self.shape_class.name if self.shape_class else self.answer
