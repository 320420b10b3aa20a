"""The audit page of a project, and of the whole site."""

from typing import Any

from django.db.models import Exists, OuterRef
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from coverslip.accounts.models import User
from coverslip.audit.access import fetch_audited_project
from coverslip.audit.models import Event, EventKind
from coverslip.audit.sentences import NO_ACTOR, describe_events
from coverslip.audit.serializers import EventQuerySerializer
from coverslip.audit.trail import AuditTrail
from coverslip.projects.models import Project
from coverslip.web.pages import ROWS_PER_PAGE, render_project_page, request_user


@require_safe
def audit_trail(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    user = request_user(request)
    project = fetch_audited_project(user, pk)
    context: dict[str, Any] = {"people": _actor_choices(project), "kinds": EventKind.choices, "nobody": NO_ACTOR}
    query = EventQuerySerializer(data=request.GET)
    if query.is_valid():
        filters = dict(query.validated_data)
        del filters["page_size"]
        before = filters.pop("before", None)
        events, next_before = AuditTrail(user, project, **filters).page(ROWS_PER_PAGE, before)
        context["lines"] = describe_events(events, user)
        context["older"] = next_before
    context["problems"] = query.errors
    if project:
        return render_project_page(request, project, "audit/audit.html", "audit", **context)
    return render(request, "audit/audit.html", context)


def _actor_choices(project: Project | None) -> list[tuple[str, User]]:
    """The options of the filter "Who": everybody who has an event in the trail."""
    own_events = Event.objects.filter(actor=OuterRef("pk"))
    if project:
        own_events = own_events.filter(project_id=project.pk)
    actors = sorted(User.objects.filter(Exists(own_events)), key=lambda actor: str(actor).casefold())
    return [(str(actor.pk), actor) for actor in actors]
