"""The endpoints for notes. Every write answers with the whole thread as it is stored."""

from collections.abc import Sequence
from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from annotations.notes import serializers
from annotations.notes.listing import threads_of_project
from annotations.notes.models import Note
from annotations.notes.serializers import ThreadSerializer, WrittenSerializer
from annotations.notes.threads import threads_of_case, threads_of_slide, with_replies
from annotations.notes.typed_text import mention_names
from annotations.notes.writing import Spot, add_note, add_reply, change_text, delete_note, set_resolved
from coverslip.projects.access import team_of
from coverslip.projects.models import Case, Project
from coverslip.slides.models import Slide
from coverslip.web.api import Endpoint


class SlideNotes(Endpoint):
    @extend_schema(responses=ThreadSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """The notes on the slide and on its case, oldest first."""
        return self.page(threads_of_slide(self.user, self.fetch(Slide, pk)), ThreadSerializer)


class CaseNotes(Endpoint):
    @extend_schema(responses=ThreadSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """The notes on the case and on its slides, oldest first."""
        return self.page(threads_of_case(self.user, self.fetch(Case, pk)), ThreadSerializer)


class ProjectNotes(Endpoint):
    @extend_schema(parameters=[serializers.NoteQuerySerializer], responses=ThreadSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """The project's notes, newest first."""
        project = self.fetch(Project, pk)
        threads = threads_of_project(self.user, project, **self.query(serializers.NoteQuerySerializer))
        return self.page(threads, ThreadSerializer)


class Colleagues(Endpoint):
    pagination_class = None  # type: ignore[assignment]

    @extend_schema(responses=serializers.ColleagueSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """The people whom you can mention."""
        names = mention_names(list(team_of(self.fetch(Project, pk))))
        return Response([{"id": person.pk, "name": name} for person, name in names.items() if person != self.user])


class NewSlideNote(Endpoint):
    @extend_schema(request=serializers.NewSlideNoteSerializer, responses=WrittenSerializer)
    def put(self, request: Request, pk: int, note_id: UUID) -> Response:
        """Put a note on the slide, or on a spot or shape of it, under an id of your making. A repeat stores nothing."""
        slide = self.fetch(Slide, pk)
        fields = self.body(serializers.NewSlideNoteSerializer)
        if fields["spot"]:
            fields["spot"] = Spot(**fields["spot"])
        written = add_note(subject=slide, note_id=note_id, by=self.user, **fields)
        return _thread_of(written.note, written.warnings)


class NewCaseNote(Endpoint):
    @extend_schema(request=serializers.NewNoteSerializer, responses=WrittenSerializer)
    def put(self, request: Request, pk: int, note_id: UUID) -> Response:
        """Put a note on the case, under an id of your making. A repeat stores nothing."""
        case = self.fetch(Case, pk)
        written = add_note(subject=case, note_id=note_id, by=self.user, **self.body(serializers.NewNoteSerializer))
        return _thread_of(written.note, written.warnings)


class NewReply(Endpoint):
    @extend_schema(request=serializers.NoteTextSerializer, responses=WrittenSerializer)
    def put(self, request: Request, pk: UUID, note_id: UUID) -> Response:
        """Reply to a note, under an id of your making. A repeat stores nothing."""
        thread = self.fetch(Note, pk)
        written = add_reply(thread=thread, note_id=note_id, by=self.user, **self.body(serializers.NoteTextSerializer))
        return _thread_of(written.note, written.warnings)


class OneNote(Endpoint):
    @extend_schema(request=serializers.NoteEditSerializer, responses=WrittenSerializer)
    def put(self, request: Request, pk: UUID) -> Response:
        """Change the text of your own note or reply."""
        note = self.fetch(Note, pk)
        written = change_text(note=note, by=self.user, **self.body(serializers.NoteEditSerializer))
        return _thread_of(note, written.warnings)

    @extend_schema(responses={200: WrittenSerializer})
    def delete(self, request: Request, pk: UUID) -> Response:
        """Delete your own note or reply or, as an admin, anybody's. The replies to it stay."""
        note = self.fetch(Note, pk)
        delete_note(note=note, by=self.user)
        return _thread_of(note)


class Resolved(Endpoint):
    @extend_schema(request=serializers.ResolvedSerializer, responses=WrittenSerializer)
    def put(self, request: Request, pk: UUID) -> Response:
        """Resolve a question or reopen it. Reopening a plain note makes it a question."""
        note = self.fetch(Note, pk)
        set_resolved(note=note, by=self.user, **self.body(serializers.ResolvedSerializer))
        return _thread_of(note)


def _thread_of(note: Note, warnings: Sequence[str] = ()) -> Response:
    thread = with_replies(Note.objects.threads().filter(pk=note.parent_id or note.pk)).first()
    return Response(WrittenSerializer({"thread": thread, "warnings": warnings}).data)
