"""The list of a project's notes."""

from django.db.models import Exists, OuterRef, Q

from annotations.notes.models import Note, NoteQuerySet
from annotations.notes.questions import open_questions_for
from annotations.notes.threads import visible_notes, with_replies
from coverslip.accounts.models import User
from coverslip.projects.models import Project


def threads_of_project(user: User, project: Project, show: str = "all", q: str = "") -> NoteQuerySet:
    """Newest first. `show` is all, open for open questions, or waiting for those that wait for the user."""
    threads = visible_notes(user).threads().filter(project=project)
    if show == "open":
        threads = threads.open_questions()
    elif show == "waiting":
        threads = threads.filter(pk__in=open_questions_for(user).values("pk"))
    if q:
        matching_replies = Note.objects.filter(parent=OuterRef("pk"), body__icontains=q)
        threads = threads.filter(Q(body__icontains=q) | Exists(matching_replies))
    return with_replies(threads).order_by("-created_at", "id")
