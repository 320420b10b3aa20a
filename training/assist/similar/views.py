"""The page of places that are like a shape or a finding."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_safe

from annotations.shapes.models import Revision, ShapeKind
from coverslip.errors import CoverslipError
from coverslip.projects.access import visible
from coverslip.projects.models import ShapeClass
from coverslip.slides.models import HIDES_PREDICTIONS, LABELLED_BLIND, Slide
from coverslip.slides.prediction_exposure import record_exposure
from coverslip.web.pages import render_project_page, request_user
from training.assist.similar.api import EXAMPLE_KINDS, frame_around
from training.assist.similar.scope import require_start
from training.predictions.models import Finding
from training.review.api import FrameSerializer
from training.review.models import ReviewItem
from training.review.proposals import accepted_classes

TEMPLATE = "similar/similar.html"


@require_safe
@ensure_csrf_cookie
def like_shape(request: HttpRequest, pk: UUID) -> HttpResponse:
    slides = visible(request_user(request), Slide)
    revision = get_object_or_404(Revision.objects.with_unapproved().filter(slide__in=slides), shape=pk)
    if revision.deleted:
        return _refusal(request, revision.slide, "This shape has been deleted. Start from another one.")
    if revision.kind not in EXAMPLE_KINDS or revision.shape_class is None:
        return _refusal(request, revision.slide, "A search starts from a shape that has a class.")
    return _page(request, revision.slide, revision.shape_class, revision.kind, revision.geometry)


@require_safe
@ensure_csrf_cookie
def like_finding(request: HttpRequest, pk: int) -> HttpResponse:
    user = request_user(request)
    slides = visible(user, Slide).exclude(HIDES_PREDICTIONS)
    finding = get_object_or_404(Finding.objects.filter(prediction__slide__in=slides), pk=pk)
    slide = finding.prediction.slide
    shape_class = finding.shape_class
    class_id = accepted_classes(slide.project, ReviewItem.Kind.FINDING).get(shape_class.pk, shape_class.pk)
    kind = ShapeKind.POINT if finding.geometry["type"] == "Point" else ShapeKind.OUTLINE
    if slide.case.split not in LABELLED_BLIND:
        record_exposure(user, [slide.pk])
    return _page(request, slide, slide.project.classes.get(pk=class_id), kind, finding.geometry)


def _refusal(request: HttpRequest, slide: Slide, reason: str) -> HttpResponse:
    return render_project_page(request, slide.project, TEMPLATE, "slides", slide=slide, refusal=reason)


def _page(request: HttpRequest, slide: Slide, shape_class: ShapeClass, kind: str, geometry: object) -> HttpResponse:
    try:
        require_start(slide)
    except CoverslipError as error:
        return _refusal(request, slide, str(error))
    frame = frame_around(slide, geometry)
    setup = {
        "projectId": slide.project_id,
        "slideId": slide.pk,
        "example": {"class_id": shape_class.pk, "kind": kind, "geometry": geometry},
        "frame": FrameSerializer(frame).data,
        "className": shape_class.name,
        "onlyClass": slide.project.classes.count() == 1,
    }
    return render_project_page(request, slide.project, TEMPLATE, "slides", slide=slide, setup=setup)
