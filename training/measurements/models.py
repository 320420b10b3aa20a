"""The caches of each slide's object counts and measurements."""

from django.db import models

from coverslip.slides.models import Slide


class SlideObjectCounts(models.Model):
    """A slide's objects by class id, as `count_cache` has counted them. A row may be deleted at any time."""

    slide = models.OneToOneField(Slide, models.CASCADE, primary_key=True, related_name="object_counts")
    edits = models.PositiveBigIntegerField(help_text="With `predicted`, the slide's own when it was taken.")
    predicted = models.PositiveBigIntegerField()
    targets = models.CharField(max_length=64, help_text="A hash of which classes were targets.")
    marked = models.JSONField(help_text="People's objects, by class or by the list of classes that are tied.")
    unsettled = models.JSONField(help_text="If it has shapes: by version number, the findings that they leave open.")
    loose = models.JSONField(help_text="The gallery objects that are no shape yet.")
    drawn = models.JSONField(default=list, help_text="Its shapes, as rows of `gallery.shape_tally.ShapeCount`.")
    overtaken = models.JSONField(help_text="The ids of further ones, which people have drawn over since.")

    def __str__(self) -> str:
        return f"Object counts of slide {self.slide_id}"


class CachedMeasurement(models.Model):
    """A slide's areas and counts in pixels, as `cache` has measured them. A row may be deleted at any time."""

    slide = models.ForeignKey(Slide, models.CASCADE, related_name="+", db_index=False)
    inside = models.PositiveBigIntegerField(help_text="The id of the class in whose regions it was measured, or 0.")
    state = models.CharField(max_length=64, help_text="A hash of all that it depends on.")
    totals = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["slide", "inside"], name="one_measurement_of_a_slide")]

    def __str__(self) -> str:
        return f"Measurement of slide {self.slide_id}"
