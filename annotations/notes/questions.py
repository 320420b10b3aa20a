"""Whom an open question waits for."""

from django.db.models import Exists, OuterRef, Q, Subquery

from annotations.notes.models import Mention, Note, NoteQuerySet
from annotations.notes.threads import visible_notes
from coverslip.accounts.models import User
from coverslip.projects.access import visible
from coverslip.projects.models import Project


def open_questions_for(user: User) -> NoteQuerySet:
    """The unresolved questions that wait for the user, oldest first.

    A question waits for all who have written or are mentioned in its thread, except the one who wrote last. So an
    answer hands it back to the asker. One that has no mention and no reply waits for the project's admins.
    """
    thread = Note.objects.filter(Q(pk=OuterRef("pk")) | Q(parent=OuterRef("pk")), deleted=False)
    mentions = Mention.objects.filter(note=OuterRef("pk"))
    mentions_in_replies = Mention.objects.filter(note__parent=OuterRef("pk"))
    is_mentioned = Q(Exists(mentions.filter(user=user))) | Q(Exists(mentions_in_replies.filter(user=user)))
    has_written = Q(Exists(thread.filter(author=user)))
    is_answered = Exists(thread.exclude(author=OuterRef("author")))
    is_for_nobody = ~Q(Exists(mentions)) & ~Q(Exists(mentions_in_replies)) & ~Q(is_answered)
    is_admin = Q(project__in=visible(user, Project, admin=True))

    questions = visible_notes(user).open_questions().filter(is_mentioned | has_written | (is_for_nobody & is_admin))
    last_author = Subquery(thread.order_by("-created_at", "-id").values("author")[:1])
    waiting = questions.alias(last_author=last_author).exclude(last_author=user.pk)
    return waiting.select_related("project").with_people()
