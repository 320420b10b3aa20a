"""Writing, changing, resolving and deleting notes. Each can be repeated without storing anything twice."""

from dataclasses import dataclass
from uuid import UUID

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.utils import timezone

from annotations.notes import telling
from annotations.notes.models import Mention, Note
from annotations.notes.typed_text import TypedText, read_typed_text
from annotations.shapes.models import Revision
from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.projects.access import is_admin, lock_row
from coverslip.projects.models import Case
from coverslip.slides.models import Slide
from coverslip.web.edits import StaleEdit


@dataclass(frozen=True)
class Spot:
    """Where a note's pin is, and how its author saw the place."""

    x: float
    y: float
    resolution: float
    plane: int | None = None
    shape: UUID | None = None


@dataclass(frozen=True)
class Written:
    note: Note
    warnings: list[str]
    """What its author should know, such as that a mention reaches nobody."""


def add_note(
    *, subject: Slide | Case, note_id: UUID, text: str, by: User, is_question: bool = False, spot: Spot | None = None
) -> Written:
    typed = read_typed_text(text, subject.project, by)
    with transaction.atomic():
        lock_row(subject)
        note = Note(id=note_id, project=subject.project, author=by, is_question=is_question)
        if isinstance(subject, Case):
            note.case = subject
        else:
            note.slide = subject
            if spot:
                _pin(note, subject, spot)
        note = _store_once(note, typed)
    warnings = _warnings(note, typed)
    if spot and spot.shape and not note.shape_id:
        warnings.append("The shape is not saved, so the note marks only its place.")
    return Written(note, warnings)


def add_reply(*, thread: Note, note_id: UUID, text: str, by: User) -> Written:
    typed = read_typed_text(text, thread.project, by)
    with transaction.atomic():
        lock_row(thread)
        reply = Note(id=note_id, project=thread.project, author=by, parent_id=thread.parent_id or thread.pk)
        reply.slide_id = thread.slide_id
        reply.case_id = thread.case_id
        reply = _store_once(reply, typed)
    return Written(reply, _warnings(reply, typed))


def change_text(*, note: Note, text: str, version: int, by: User) -> Written:
    """`version` is the one that she saw. Only those whom the change adds are told."""
    if note.author != by:
        raise PermissionDenied("Only its author can change a note.")
    earlier = [mention.user for mention in note.mentions.select_related("user")]
    typed = read_typed_text(text, note.project, by, earlier)
    with transaction.atomic():
        lock_row(note)
        _require_not_deleted(note)
        if (typed.body, typed.mentioned) != (note.body, earlier):
            if note.version != version:
                raise StaleEdit({"text": note.text, "version": note.version}, [f"it now reads “{note.summary}”"])
            note.body = typed.body
            note.version += 1
            note.save(update_fields=["body", "version"])
            _store_mentions(note, typed.mentioned)
            telling.tell_mentioned(note, set(typed.mentioned) - set(earlier))
            record_event(by, "changed note", note.subject, note=str(note.pk))
    return Written(note, _warnings(note, typed))


@transaction.atomic
def set_resolved(*, note: Note, resolved: bool, by: User) -> None:
    """Anybody of the team may resolve a question or reopen it. Reopening a plain note makes it a question."""
    lock_row(note)
    _require_not_deleted(note)
    if note.parent_id:
        raise CoverslipError("A reply is no question. Resolve the note that it answers.")
    is_open = note.is_question and not note.resolved_at
    if is_open != resolved:
        return
    note.is_question = True
    note.resolved_at = timezone.now() if resolved else None
    note.resolved_by = by if resolved else None
    note.save(update_fields=["is_question", "resolved_at", "resolved_by"])
    record_event(by, "resolved question" if resolved else "opened question", note.subject, note=str(note.pk))


@transaction.atomic
def delete_note(*, note: Note, by: User) -> None:
    """Its text goes for good, and its replies stay. An admin may delete anybody's, as it may name a patient."""
    if note.author != by and not is_admin(by, note.project):
        raise PermissionDenied("Only its author or an admin can delete a note.")
    lock_row(note)
    if note.deleted:
        return
    Note.objects.filter(pk=note.pk).update(deleted=True, body="", is_question=False, resolved_at=None, resolved_by=None)
    note.mentions.all().delete()
    if not Note.objects.threads().filter(pk=note.parent_id or note.pk).exists():
        telling.withdraw_notifications(note)
    record_event(by, "deleted note", note.subject, note=str(note.pk))


def _pin(note: Note, slide: Slide, spot: Spot) -> None:
    if not (0 <= spot.x <= slide.width and 0 <= spot.y <= slide.height):
        raise CoverslipError("The spot lies outside the slide.")
    if spot.plane is not None and spot.plane >= slide.planes:
        raise CoverslipError("The slide has no such plane.")
    note.x = spot.x
    note.y = spot.y
    note.resolution = spot.resolution
    note.plane = spot.plane
    if spot.shape and Revision.objects.with_unapproved().filter(slide=slide, shape=spot.shape).exists():
        note.shape_id = spot.shape


def _store_once(note: Note, typed: TypedText) -> Note:
    """Call with the project locked."""
    stored = Note.objects.filter(pk=note.pk).first()
    if stored:
        if _origin(stored) != _origin(note):
            raise CoverslipError("Another note has this id.")
        return stored
    note.body = typed.body
    note.save(force_insert=True)
    _store_mentions(note, typed.mentioned)
    telling.tell_mentioned(note, typed.mentioned)
    if note.parent_id:
        telling.tell_thread(note, but_not=typed.mentioned)
    record_event(note.author, "replied to note" if note.parent_id else "added note", note.subject, note=str(note.pk))
    return note


def _origin(note: Note) -> tuple[object, ...]:
    return (note.author_id, note.slide_id, note.case_id, note.parent_id)


def _store_mentions(note: Note, people: list[User]) -> None:
    note.mentions.all().delete()
    Mention.objects.bulk_create(Mention(note=note, user=person) for person in people)


def _warnings(note: Note, typed: TypedText) -> list[str]:
    warnings = telling.out_of_reach(note, typed.mentioned)
    for name in typed.unknown_mentions:
        warnings.append(f"{name} reaches nobody: it is not the name of one person in the team.")
    return warnings


def _require_not_deleted(note: Note) -> None:
    if note.deleted:
        raise CoverslipError("The note has been deleted.")
