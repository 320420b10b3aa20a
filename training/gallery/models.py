"""The objects that the model puts in the gallery, and the index of those that people have drawn."""

from django.db import models

from annotations.shapes.models import Shape
from coverslip.projects.models import Scoped, ShapeClass
from coverslip.slides.models import Slide


class GalleryObject(Scoped):
    """An object in the gallery, with the newest version's opinion of it.

    Unlike a finding it keeps its id from version to version, so a label that is on its way still finds it.
    """

    project_path = "slide__project"
    embargo_path = "slide__embargoes"

    slide = models.ForeignKey(Slide, models.CASCADE, related_name="gallery_objects")
    shape = models.OneToOneField(Shape, models.CASCADE, null=True, related_name="gallery_object")
    geometry = models.JSONField(null=True, help_text="What was found; empty for an object that somebody drew.")
    is_place = models.BooleanField(default=False, help_text="It is a small square out of a region, and no object.")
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
        return f"Gallery object {self.pk}"


class GalleryIndexRow(models.Model):
    """A drawn object with all that the gallery filters and sorts it by. It is cached with `SlideObjectCounts`."""

    slide = models.ForeignKey(Slide, models.CASCADE, related_name="+")
    shape = models.UUIDField()
    label = models.BigIntegerField(null=True, help_text="A class id, as is `guess`.")
    tied = models.BooleanField()
    guess = models.BigIntegerField(null=True)
    sureness = models.FloatField()

    def __str__(self) -> str:
        return str(self.shape)
