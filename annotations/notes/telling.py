"""Telling colleagues of a note, and telling its author whom it does not reach."""

from collections.abc import Iterable

from django.db.models import Q, QuerySet

from annotations.notes.models import Mention, Note
from coverslip.accounts.models import User
from coverslip.notifications.models import Notification, NotificationKind
from coverslip.notifications.notifying import notify
from coverslip.projects.access import team_of
from coverslip.slides.models import Slide


def tell_mentioned(note: Note, people: Iterable[User]) -> None:
    _tell(note, people, NotificationKind.MENTIONED)


def tell_thread(reply: Note, but_not: Iterable[User]) -> None:
    """Tell all who have written or are mentioned in the reply's thread."""
    thread = Note.objects.filter(Q(pk=reply.parent_id) | Q(parent=reply.parent_id), deleted=False)
    mentioned = Mention.objects.filter(note__in=thread).values("user")
    involved = User.objects.filter(Q(pk__in=thread.values("author")) | Q(pk__in=mentioned))
    _tell(reply, set(involved) - set(but_not), NotificationKind.REPLIED)


def withdraw_notifications(thread: Note) -> None:
    Notification.objects.filter(project=thread.project_id, path=thread.path).delete()


def out_of_reach(note: Note, people: Iterable[User]) -> list[str]:
    """A sentence for each of them who cannot read the note now."""
    noun = "slide" if note.slide_id else "case"
    sentences = []
    for person in dict.fromkeys(people):
        if _slides_of(note).filter(embargoes__user=person).exists():
            sentences.append(f"{person} is judging this {noun} blind, and will see your note only after that.")
    return sentences


def _tell(note: Note, people: Iterable[User], kind: NotificationKind) -> None:
    team = set(team_of(note.project))
    slides = _slides_of(note)
    for person in dict.fromkeys(people):
        if person in team or (person.is_superuser and person.is_active):
            # A notification is hidden and erased with its slide, so one about a case takes a slide of it.
            slide = slides.filter(embargoes__user=person).first() or slides.first()
            notify([person], kind, project=note.project, path=note.path, by=note.author, slide=slide)


def _slides_of(note: Note) -> QuerySet[Slide]:
    return Slide.objects.filter(pk=note.slide_id) if note.slide_id else Slide.objects.filter(case=note.case_id)
