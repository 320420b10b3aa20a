from typing import Any

from django.db.models import Exists, OuterRef
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from coverslip.accounts.models import User
from coverslip.audit.api import EventQuerySerializer, audited
from coverslip.audit.models import Event, EventKind
from coverslip.audit.sentences import NOBODY, tell
from coverslip.audit.trail import Trail
from coverslip.web.pages import ROWS, project_page, user_of


@require_safe
def audit(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    user, asked = user_of(request), EventQuerySerializer(data=request.GET)
    project = audited(user, pk)
    theirs = Event.objects.filter(actor=OuterRef("pk"), **({"project_id": pk} if project else {}))
    people = sorted(User.objects.filter(Exists(theirs)), key=lambda each: str(each).casefold())
    context: dict[str, Any] = {"people": [(str(each.pk), each) for each in people], "kinds": EventKind.choices}
    if asked.is_valid():
        query = {name: value for name, value in asked.validated_data.items() if name != "page_size"}
        before = query.pop("before", None)
        events, context["older"] = Trail(user, project, **query).page(ROWS, before)
        context["lines"] = tell(events, user)
    context |= {"problems": asked.errors, "nobody": NOBODY}
    if project:
        return project_page(request, project, "audit/audit.html", "audit", **context)
    return render(request, "audit/audit.html", context)
