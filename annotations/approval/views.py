"""The page of trainees' work: what waits, what has come back, and what reviewers have changed."""

from dataclasses import dataclass, field

from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_safe

from annotations.approval.feedback import feedback_for
from annotations.approval.waiting import unapproved_by_slide, unapproved_work
from coverslip.accounts.models import User
from coverslip.projects.access import fetch, is_trainee, visible
from coverslip.projects.models import Project
from coverslip.references import slide_reference
from coverslip.slides.models import Slide
from coverslip.web.pages import paginate, render_project_page, request_user

SLIDES_LISTED = 20


@dataclass
class WaitingSlide:
    id: int
    shapes: int = 0
    labels: list[str] = field(default_factory=list)
    authors: set[str] = field(default_factory=set)

    @property
    def reference(self) -> str:
        return slide_reference(self.id)

    @property
    def whose(self) -> str:
        return ", ".join(sorted(self.authors))


@require_safe
def approvals(request: HttpRequest, pk: int) -> HttpResponse:
    user = request_user(request)
    project = fetch(user, Project, pk)
    trainee = is_trainee(user, project.pk)
    counts = unapproved_by_slide(user, project, returned=trainee)
    feedback = feedback_for(user, project).select_related(
        "slide", "shape_before__shape_class", "shape_after__shape_class"
    )
    return render_project_page(
        request,
        project,
        "approval/approvals.html",
        "approvals",
        trainee=trainee,
        slides=_describe(list(counts)[:SLIDES_LISTED], user if trainee else None),
        slide_count=len(counts),
        with_others=_count_with_others(project, user, trainee),
        page=paginate(request, feedback.defer("shape_before__geometry", "shape_after__geometry")),
    )


def _describe(slide_ids: list[int], returned_to: User | None) -> list[WaitingSlide]:
    """What waits on these slides: for reviewers, or for the trainee to whom it was returned."""
    slides = {slide_id: WaitingSlide(slide_id) for slide_id in slide_ids}
    shapes, labels = unapproved_work(slide_ids, returned=returned_to is not None, author=returned_to)
    counts = list(shapes.values_list("slide", "shape__author").annotate(Count("id")))
    authors = User.objects.in_bulk({author_id for _, author_id, _ in counts})
    for slide_id, author_id, count in counts:
        slides[slide_id].shapes += count
        slides[slide_id].authors.add(str(authors.get(author_id, "")))
    for label in labels.select_related("author"):
        slides[label.slide_id].labels.append(label.answer)
        slides[label.slide_id].authors.add(str(label.author or ""))
    return list(slides.values())


def _count_with_others(project: Project, user: User, trainee: bool) -> int:
    """For a trainee, how much of his work waits for reviewers. For a reviewer, how much is back with trainees."""
    slides = visible(user, Slide).filter(project=project)
    shapes, labels = unapproved_work(slides, returned=not trainee, author=user if trainee else None)
    return shapes.count() + labels.count()


@require_safe
def next_to_approve(request: HttpRequest, pk: int) -> HttpResponse:
    """Leads to the slide that waits after the one in `after`, and at the end back to the list."""
    user = request_user(request)
    project = fetch(user, Project, pk)
    after = request.GET.get("after", "")
    last_id = int(after) if after.isdecimal() and len(after) < 20 else 0
    for slide_id in unapproved_by_slide(user, project):
        if slide_id > last_id:
            return redirect(f"{reverse('viewer', args=[slide_id])}?approving=1")
    return redirect("approvals", project.pk)
