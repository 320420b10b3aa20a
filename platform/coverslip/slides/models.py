"""Slides, who has seen or must not see them, and the uploads and folders that they come from."""

from pathlib import Path
from typing import Any
from uuid import uuid4

from django.conf import settings
from django.db import models
from django.utils import timezone

from coverslip.imaging.channels import StoredChannel
from coverslip.imaging.file_grid import FileGrid
from coverslip.projects.models import Case, Project, Scoped, Split
from coverslip.record_fields import RecordField
from coverslip.references import slide_reference
from coverslip.storage.path_fields import UploadPathsField

DISPUTED = "disputed"
LABELLED_BLIND = (Split.TEST, Split.CALIBRATION)


def hides_predictions(prefix: str = "") -> models.Q:
    """`Slide.hides_predictions` as a filter, on rows that reach a slide through this prefix."""
    awaits_label = models.Q((f"{prefix}case__split__in", LABELLED_BLIND), (f"{prefix}label", ""))
    return awaits_label & ~models.Q((f"{prefix}project__answers", []))


HIDES_PREDICTIONS = hides_predictions()


class Slide(Scoped):
    """Any image. Its hash, size, bounds, planes and channels are frozen at import."""

    embargo_path = "embargoes"

    project = models.ForeignKey(Project, models.CASCADE, related_name="slides")
    case = models.ForeignKey(Case, models.RESTRICT, related_name="slides")
    name = models.CharField(max_length=255)
    pseudonym = models.CharField(max_length=40, blank=True, help_text="That of its case, and a letter.")
    former_pseudonyms = models.TextField(blank=True, help_text="Those from other cases, with spaces between.")
    sha256 = models.CharField(max_length=64)
    pixels_file = models.CharField(max_length=400, help_text="What the reader opens, relative to the slide's folder.")
    width = models.PositiveIntegerField()
    height = models.PositiveIntegerField()
    bounds = models.JSONField(help_text="x, y, width and height of the scanned area.")
    planes = models.PositiveIntegerField(default=1)
    channels = RecordField(list[StoredChannel], default=list, help_text="Empty for an ordinary 8-bit picture.")
    file_grid = RecordField[FileGrid | None](
        FileGrid, null=True, help_text="How its file stores it, if it was turned or stretched."
    )
    caveat = models.CharField(max_length=200, blank=True, help_text="What the file holds that is not shown.")
    mpp = models.FloatField(null=True, help_text="Micrometres per level-0 pixel.")
    cell_px = models.FloatField(null=True, help_text="A cell's diameter, entered in place of the measured one.")
    stain = models.CharField(max_length=40, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    # Kept up to date by the packages above, so that lists can filter and sort by them.
    label = models.CharField(max_length=60, blank=True, help_text="The consensus of its labels, or `disputed`.")
    edits = models.PositiveBigIntegerField(default=0, help_text="Counts changes to its shapes.")
    predicted = models.PositiveBigIntegerField(default=0, help_text="Counts changes to what models have found on it.")

    class Meta:
        ordering = ["name", "id"]
        constraints = [models.UniqueConstraint(fields=["project", "sha256"], name="one_slide_for_the_same_bytes")]

    def __str__(self) -> str:
        return self.reference

    def save(self, *arguments: Any, **options: Any) -> None:
        if self._state.adding and not self.pseudonym:
            self.pseudonym = self.case.free_slide_pseudonym()
        super().save(*arguments, **options)

    @property
    def reference(self) -> str:
        """Stands for its name, or its pseudonym, in all that is stored or shown."""
        return slide_reference(self.pk)

    @property
    def folder(self) -> Path:
        return settings.HOME / "slides" / str(self.project_id) / self.sha256

    @property
    def path(self) -> Path:
        return self.folder / self.pixels_file

    @property
    def hides_predictions(self) -> bool:
        """A test or calibration slide shows no prediction until it has a label, if its project gives labels at all."""
        return self.case.split in LABELLED_BLIND and not self.label and self.project.makes_calls


class CaseDetail(Scoped):
    """A cell of a manifest's further column, such as the age. A case has the details of all its slides.

    It is stored with the slide whose row gave it, and so follows that slide when cases are corrected or joined.
    """

    project_path = "slide__project"
    embargo_path = "slide__case__slides__embargoes"

    slide = models.ForeignKey(Slide, models.CASCADE, related_name="case_details")
    title = models.CharField(max_length=200)
    value = models.TextField()
    private = models.BooleanField(help_text="It may identify the patient, so only admins see it.")

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["slide", "title"], name="one_detail_of_a_title")]

    def __str__(self) -> str:
        return self.title


class SlideMatch(models.Model):
    """Places that somebody has matched on two slides, by which they move together."""

    first = models.ForeignKey(Slide, models.CASCADE, related_name="+")
    second = models.ForeignKey(Slide, models.CASCADE, related_name="+")
    points = models.JSONField(help_text="One or two pairs of level-0 points, each as [[x, y], [x, y]].")
    mirrored = models.BooleanField(default=False, help_text="One section lies face down.")
    degrees = models.FloatField(default=0, help_text="Turns `first` onto `second`, until two points give the angle.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["first", "second"], name="one_match_of_two_slides")]

    def __str__(self) -> str:
        return f"{self.first} with {self.second}"


class Exposure(models.Model):
    """This person has been shown a prediction for this slide."""

    slide = models.ForeignKey(Slide, models.CASCADE, related_name="exposures")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "slide"], name="one_exposure_of_a_person")]

    def __str__(self) -> str:
        return f"{self.user} to {self.slide}"


class Embargo(models.Model):
    """Hides a slide in its project from a user who is to judge it blind."""

    slide = models.ForeignKey(Slide, models.CASCADE, related_name="embargoes")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    holder = models.CharField(max_length=40, db_index=True, help_text="What will lift it, such as `study:7`.")
    since = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "slide", "holder"], name="one_embargo_of_a_holder")]

    def __str__(self) -> str:
        return f"{self.slide} from {self.user}"


def may_name_hidden_slides(user: Any) -> models.Q:
    """A filter for the jobs and imports that may name a slide that is hidden from this user.

    In a project where she judges slides blind, these are all but the ones that she has started since.
    """
    embargoes = Embargo.objects.filter(user=user, slide__project=models.OuterRef("project"))
    later_embargoes = embargoes.filter(since__gt=models.OuterRef("created_at"))
    started_by_others = ~models.Q(created_by=user)
    return (started_by_others & models.Exists(embargoes)) | models.Exists(later_embargoes)


class FileNote(Scoped):
    """A file's name, or a sentence about it, which a job's result refers to.

    It is erased with its slide. One that belongs to no single slide goes with any erasure in the project.
    """

    embargo_path = "slide__embargoes"

    project = models.ForeignKey(Project, models.CASCADE, related_name="file_notes")
    slide = models.ForeignKey(Slide, models.CASCADE, null=True, related_name="+")
    text = models.TextField()

    def __str__(self) -> str:
        return self.text


class Upload(Scoped):
    """A file that is arriving, or that waits to be imported."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    project = models.ForeignKey(Project, models.CASCADE, related_name="uploads")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    name = models.CharField(max_length=1000, help_text="With the folders that it lies in.")
    stamp = models.CharField(max_length=100, blank=True, help_text="The client's own, to know the file again by.")
    size = models.PositiveBigIntegerField()
    received = models.PositiveBigIntegerField(default=0, help_text="The bytes that are checked and on the disk.")
    touched_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["name", "id"]

    def __str__(self) -> str:
        return self.name

    @property
    def path(self) -> Path:
        return settings.HOME / "uploads" / f"{self.pk}.part"


class ImportPreview(Scoped):
    """An import that waits for its maker to confirm it. What it will do is worked out anew from its files."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="import_previews")
    paths = UploadPathsField(default=list, help_text="Files and folders. A table of labels has none.")
    manifests = UploadPathsField(default=list, help_text="The table that was given apart from the files, if any.")
    labels_only = models.BooleanField(default=False, help_text="Its table is about slides that are there already.")
    options = models.JSONField(default=dict, help_text="The options of the import, such as its stain.")
    choices = models.JSONField(default=dict, help_text="What she has changed, as the fields of `Choices`.")
    erased = models.BooleanField(default=False, help_text="An erasure may have taken files and choices out of it.")
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"Preview {self.pk}"

    @classmethod
    def withheld_from(cls, user: Any) -> models.Q:
        return may_name_hidden_slides(user)


class Folder(Scoped):
    """A folder on the server from which a site admin lets the project take slides."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="folders")
    path = models.CharField(max_length=1000)
    watched = models.BooleanField(default=False, help_text="New slides in it are imported by themselves.")

    class Meta:
        ordering = ["path"]
        constraints = [models.UniqueConstraint(fields=["project", "path"], name="one_row_for_a_folder")]

    def __str__(self) -> str:
        return self.path


class Arrival(models.Model):
    """A slide in a watched folder, as it was last seen."""

    folder = models.ForeignKey(Folder, models.CASCADE, related_name="arrivals")
    name = models.CharField(max_length=1000, help_text="Relative to the folder.")
    stamp = models.CharField(max_length=64, help_text="Changes when any of its files does.")
    since = models.DateTimeField()
    taken = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["folder", "name"], name="one_arrival_of_a_name")]

    def __str__(self) -> str:
        return self.name
