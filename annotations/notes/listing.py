"""The list of a project's notes."""

from django.db.models import Exists, OuterRef, Q

from annotations.notes.models import Note, NoteQuerySet
from annotations.notes.questions import open_questions_for
from annotations.notes.threads import visible_notes, with_replies
from coverslip.accounts.models import User
from coverslip.projects.models import Project
from coverslip.slides.search import slides_matching


def threads_of_project(user: User, project: Project, show: str = "all", q: str = "") -> NoteQuerySet:
    """Newest first. `show` is all, open for open questions, or waiting for those that wait for the user."""
    threads = visible_notes(user).threads().filter(project=project)
    if show == "open":
        threads = threads.open_questions()
    elif show == "waiting":
        threads = threads.filter(pk__in=open_questions_for(user).values("pk"))
    if q:
        threads = threads.filter(_matching(q, user, project))
    return with_replies(threads).order_by("-created_at", "id")


def _matching(typed: str, user: User, project: Project) -> Q:
    """A filter for the threads that have the text, or are on a slide or case that it finds."""
    slides = project.slides.filter(slides_matching(typed, user))
    in_reply = Exists(Note.objects.filter(parent=OuterRef("pk"), body__icontains=typed))
    return Q(body__icontains=typed) | Q(in_reply) | Q(slide__in=slides) | Q(case__in=slides.values("case"))
