"""The pages that ask for confirmation before a case or a slide is erased."""

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from coverslip.projects.access import fetch
from coverslip.projects.models import Case
from coverslip.slides.models import Slide
from coverslip.web.pages import project_page, user_of
from coverslip_ops.erasure.preview import preview_of
from coverslip_ops.erasure.target import Target


@require_safe
def erase_case(request: HttpRequest, pk: int) -> HttpResponse:
    return _confirmation_page(request, fetch(user_of(request), Case, pk, admin=True))


@require_safe
def erase_slide(request: HttpRequest, pk: int) -> HttpResponse:
    return _confirmation_page(request, fetch(user_of(request), Slide, pk, admin=True))


def _confirmation_page(request: HttpRequest, subject: Case | Slide) -> HttpResponse:
    target = Target.of(subject)
    preview = preview_of(subject.project, target)
    return project_page(
        request, subject.project, "erasure/erasure.html", "cases", subject=subject, target=target, preview=preview
    )
