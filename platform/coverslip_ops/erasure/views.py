"""The pages that ask for confirmation before a case or a slide is erased."""

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from coverslip.projects.access import fetch
from coverslip.projects.models import Case
from coverslip.slides.models import Slide
from coverslip.web.pages import render_project_page, request_user
from coverslip_ops.erasure.preview import preview_erasure
from coverslip_ops.erasure.target import ErasureTarget


@require_safe
def erase_case(request: HttpRequest, pk: int) -> HttpResponse:
    return _confirmation_page(request, fetch(request_user(request), Case, pk, admin=True))


@require_safe
def erase_slide(request: HttpRequest, pk: int) -> HttpResponse:
    return _confirmation_page(request, fetch(request_user(request), Slide, pk, admin=True))


def _confirmation_page(request: HttpRequest, subject: Case | Slide) -> HttpResponse:
    target = ErasureTarget.of(subject)
    preview = preview_erasure(subject.project, target)
    return render_project_page(
        request, subject.project, "erasure/erasure.html", "cases", subject=subject, target=target, preview=preview
    )
