"""The project's page of open questions and notes, and the address of a note."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_safe

from annotations.notes.listing import threads_of_project
from annotations.notes.models import Note
from annotations.notes.serializers import NoteQuerySerializer
from coverslip.audit.events import record_activity
from coverslip.projects.access import fetch
from coverslip.projects.models import Project
from coverslip.web.pages import paginate, render_project_page, request_user

LISTS = {"waiting": "Waiting for you", "open": "Open questions", "all": "All notes"}


@require_safe
def notes_page(request: HttpRequest, pk: int) -> HttpResponse:
    user = request_user(request)
    project = fetch(user, Project, pk)
    counts = {name: threads_of_project(user, project, name).count() for name in LISTS}
    query = NoteQuerySerializer(data={"show": "open" if counts["open"] else "all", **request.GET.dict()})
    chosen = query.validated_data if query.is_valid() else {"show": "all", "q": ""}
    record_activity(user, "viewed notes", project)
    return render_project_page(
        request,
        project,
        "notes/notes.html",
        "notes",
        lists=[(name, title, counts[name]) for name, title in LISTS.items()],
        page=paginate(request, threads_of_project(user, project, **chosen)),
        **chosen,
    )


@require_safe
def note_page(request: HttpRequest, pk: UUID) -> HttpResponse:
    """Leads to the thread, in the viewer or on the case's page."""
    note = fetch(request_user(request), Note, pk)
    page = reverse("viewer", args=[note.slide_id]) if note.slide_id else reverse("case", args=[note.case_id])
    return redirect(f"{page}?note={note.parent_id or note.pk}")
