"""Next, and the page on which an admin gives slides to people."""

import json
from collections import Counter
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_safe

from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.projects.access import fetch, team_of
from coverslip.projects.models import Project, Role
from coverslip.web.pages import render_project_page, request_user
from coverslip_ops.work.planning import Plan, Scope, Selection, plan_giving, plan_taking_back, select_slides
from coverslip_ops.work.serializers import PlanQuerySerializer
from coverslip_ops.work.steps import next_step


@require_safe
def go_to_next(request: HttpRequest) -> HttpResponse:
    step = next_step(request_user(request), request.GET.get("after", ""))
    return redirect(step.path if step else "projects")


@require_safe
def give_slides(request: HttpRequest, pk: int) -> HttpResponse:
    user = request_user(request)
    project = fetch(user, Project, pk, admin=True)
    try:
        context = _giving_context(project, user, _read_query(request))
    except CoverslipError as error:
        context = {"problem": str(error)}
    return render_project_page(request, project, "work/give_slides.html", "progress", **context)


def _read_query(request: HttpRequest) -> dict[str, Any]:
    serializer = PlanQuerySerializer(data=request.GET)
    if not serializer.is_valid():
        raise CoverslipError(f"This address is not right in its part “{', '.join(serializer.errors)}”.")
    query = dict(serializer.validated_data)
    if "ticked" in request.GET and not query["slides"]:
        raise CoverslipError("No slide was ticked. Tick some in the column “Whose” first.")
    return query


def _giving_context(project: Project, user: User, query: dict[str, Any]) -> dict[str, Any]:
    people = query.pop("people")
    scope = query.pop("scope", "")
    selection = select_slides(project, user, **query)
    counts = {name: len(selection.within(name)) for name in Scope.values}
    if not scope:
        scope = Scope.FREE if counts[Scope.FREE] else Scope.UNFINISHED
    giving = plan_giving(project, selection, people, scope)
    taking_back = plan_taking_back(selection, scope)
    return {
        "chosen": query,
        "selection": selection,
        "scope": scope,
        "counts": counts,
        "team": _team_rows(project, selection, giving),
        "team_ids": set(team_of(project).values_list("pk", flat=True)),
        "giving": giving,
        "giving_fields": _form_fields(giving),
        "taking_back": taking_back,
        "taking_back_fields": _form_fields(taking_back),
    }


def _team_rows(project: Project, selection: Selection, plan: Plan) -> list[dict[str, Any]]:
    trainees = set(team_of(project, [Role.TRAINEE]))
    shares = {share.person_id: share for share in plan.shares}
    unfinished = Counter(slide.owner_id for slide in selection.states.values() if not slide.finished)
    leaving = Counter(slide.owner_id for slide in plan.slides if not slide.finished)
    rows = []
    for person in team_of(project):
        share = shares.get(person.pk)
        row = {"person": person, "is_trainee": person in trainees, "share": share, "now": unfinished[person.pk]}
        row["then"] = share.total if share else unfinished[person.pk] - leaving[person.pk]
        row["labs"] = [(lab, count) for lab, count in sorted(share.labs.items()) if lab] if share else []
        rows.append(row)
    return rows


def _form_fields(plan: Plan) -> dict[str, Any]:
    body = plan.request_body()
    return body | {"shares": json.dumps(body["shares"], separators=(",", ":"))}
