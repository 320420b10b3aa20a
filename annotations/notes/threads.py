"""Reading notes as one user may see them, each with its replies."""

from typing import cast

from django.db.models import Prefetch, Q

from annotations.notes.models import Note, NoteQuerySet
from coverslip.accounts.models import User
from coverslip.projects.access import visible
from coverslip.projects.models import Case
from coverslip.slides.models import Slide


def visible_notes(user: User) -> NoteQuerySet:
    return cast(NoteQuerySet, visible(user, Note))


def with_replies(threads: NoteQuerySet) -> NoteQuerySet:
    """Each thread's `replies` are then those that are not deleted."""
    replies = Prefetch("replies", Note.objects.filter(deleted=False).with_people())
    return threads.with_people().prefetch_related(replies)


def threads_of_slide(user: User, slide: Slide) -> NoteQuerySet:
    """The notes on the slide and on its case, oldest first."""
    return with_replies(visible_notes(user).threads().filter(Q(slide=slide) | Q(case=slide.case_id)))


def threads_of_case(user: User, case: Case) -> NoteQuerySet:
    """The notes on the case and on its slides, oldest first."""
    return with_replies(visible_notes(user).threads().filter(Q(case=case) | Q(slide__in=case.slides.all())))
