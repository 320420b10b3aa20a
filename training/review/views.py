"""The page of the review queue."""

from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_safe

from coverslip.projects.access import fetch
from coverslip.projects.models import Project
from coverslip.projects.serializers import ClassSerializer
from coverslip.web.pages import render_project_page, request_user
from training.assist.jobs import is_busy
from training.review.handout import visible_review_items
from training.rounds.automatic import describe_next_round, is_due
from training.rounds.corrections import corrections_since_last_round
from training.rounds.lifecycle import round_in_training


@require_safe
@ensure_csrf_cookie
def review(request: HttpRequest, pk: int) -> HttpResponse:
    user = request_user(request)
    project = fetch(user, Project, pk)
    corrections = corrections_since_last_round(project)
    unanswered = visible_review_items(project, user).filter(answer="")
    counts_by_kind = unanswered.order_by().values_list("kind").annotate(count=Count("*"))
    return render_project_page(
        request,
        project,
        "review/review.html",
        "review",
        waiting=dict(counts_by_kind),
        has_model=project.versions.exists(),
        corrections=corrections,
        due=is_due(project, corrections),
        next_round=describe_next_round(project),
        running=round_in_training(project),
        busy=is_busy(project),
        setup={"projectId": project.pk, "classes": ClassSerializer(project.classes.all(), many=True).data},
    )
