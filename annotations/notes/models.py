"""Notes, their replies, and the people whom they mention."""

from typing import Any, cast

from django.conf import settings
from django.db import models
from django.db.models.functions import Replace

from annotations.shapes.models import Shape
from coverslip.projects.models import Case, Project, Scoped
from coverslip.references import END, START, case_reference, slide_reference
from coverslip.slides.models import Embargo, Slide

MENTION = "\ufdd2"
"""Stands for a person in a note's body. The first is the first of its `mentions`, and so on."""
MAX_TEXT_LENGTH = 4000
SUMMARY_LENGTH = 200


class NoteQuerySet(models.QuerySet["Note"]):
    def with_people(self) -> "NoteQuerySet":
        """With all that `text` and a byline need."""
        mentions = models.Prefetch("mentions", Mention.objects.select_related("user"))
        return self.select_related("author", "resolved_by").prefetch_related(mentions)

    def threads(self) -> "NoteQuerySet":
        """The notes that begin a thread. A deleted one stays for as long as it has replies."""
        replies = Note.objects.filter(parent=models.OuterRef("pk"), deleted=False)
        return self.filter(models.Q(deleted=False) | models.Exists(replies), parent=None)

    def open_questions(self) -> "NoteQuerySet":
        return self.filter(is_question=True, resolved_at=None)

    def follow_case(self, former: Case, case: Case) -> None:
        """Hand a case's notes, and references to it, to the case that replaces it."""
        self.filter(case=former).update(case=case)
        new_body = Replace("body", models.Value(former.reference), models.Value(case.reference))
        self.filter(body__contains=former.reference).update(body=new_body)


class Note(Scoped):
    """A note on a slide or on a case. A reply has the slide or case of the note that it answers."""

    id = models.UUIDField(primary_key=True, help_text="Made by the client, so that a repeat stores nothing.")
    project = models.ForeignKey(Project, models.CASCADE, related_name="notes")
    slide = models.ForeignKey(Slide, models.CASCADE, null=True, related_name="notes")
    case = models.ForeignKey(Case, models.CASCADE, null=True, related_name="notes")
    parent = models.ForeignKey("self", models.CASCADE, null=True, related_name="replies")
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    body = models.TextField(help_text="With references in place of slides and cases, and a mark for each mention.")
    version = models.PositiveIntegerField(default=1, help_text="Counts the changes to its text.")
    deleted = models.BooleanField(default=False, help_text="Only its row is left, so that no repeat brings it back.")
    created_at = models.DateTimeField(auto_now_add=True)

    shape = models.ForeignKey(Shape, models.SET_NULL, null=True, related_name="+")
    x = models.FloatField(null=True, help_text="Of its pin, in level-0 pixels. Empty: it is about the whole slide.")
    y = models.FloatField(null=True)
    resolution = models.FloatField(null=True, help_text="Level-0 pixels for each pixel of its author's screen.")
    plane = models.PositiveIntegerField(null=True, help_text="Empty: all planes.")

    is_question = models.BooleanField(default=False, help_text="It is listed until it is resolved.")
    resolved_at = models.DateTimeField(null=True)
    resolved_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")

    objects = NoteQuerySet.as_manager()

    class Meta:
        ordering = ["created_at", "id"]
        indexes = [
            models.Index(
                fields=["project"], condition=models.Q(is_question=True, resolved_at=None), name="open_questions"
            )
        ]
        constraints = [
            models.CheckConstraint(
                condition=models.Q(slide=None, case__isnull=False) | models.Q(slide__isnull=False, case=None),
                name="note_on_a_slide_or_a_case",
            )
        ]

    def __str__(self) -> str:
        return str(self.id)

    @classmethod
    def embargoed_for(cls, user: Any) -> models.Q:
        """A note on a case is hidden as soon as one of the case's slides is."""
        embargoes = Embargo.objects.filter(user=user)
        return models.Q(slide__in=embargoes.values("slide")) | models.Q(case__in=embargoes.values("slide__case"))

    @property
    def text(self) -> str:
        """With the names of the people whom it mentions. Slides and cases are still references."""
        text = self.body
        for mention in self.mentions.all():
            text = text.replace(MENTION, f"@{mention.user}", 1)
        return text

    @property
    def summary(self) -> str:
        """The start of its text, on one line. It never ends inside a reference."""
        text = " ".join(self.text.split())
        if len(text) <= SUMMARY_LENGTH:
            return text
        start = text[:SUMMARY_LENGTH]
        if start.rfind(START) > start.rfind(END):
            start = start[: start.rfind(START)]
        return f"{start} …"

    @property
    def subject(self) -> Slide | Case:
        """What its audit events are about, so that they are blinded like the note."""
        return self.slide or cast(Case, self.case)

    @property
    def subject_reference(self) -> str:
        """Stands for the name of its slide or case."""
        return slide_reference(self.slide_id) if self.slide_id else case_reference(self.case_id or 0)

    @property
    def path(self) -> str:
        """The address of its thread. It stays the same when the case is renamed or joined."""
        return f"/notes/{self.parent_id or self.pk}/"


class Mention(models.Model):
    note = models.ForeignKey(Note, models.CASCADE, related_name="mentions")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"@{self.user}"
