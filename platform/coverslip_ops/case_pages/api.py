"""Endpoints for a case's further columns, for the match of two slides, and for a slide's label image."""

from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.audit.events import record_activity
from coverslip.projects.models import Case
from coverslip.slides.case_details import details_by_case
from coverslip.slides.detail_edits import set_detail
from coverslip.slides.label_images import show_label_image
from coverslip.slides.manifest import MAX_DETAIL_LENGTH
from coverslip.slides.models import Slide
from coverslip.web.api import Endpoint, FiniteFloatField
from coverslip_ops.case_pages.matches import fetch_pair, store_match, stored_match


class CaseDetailSerializer(serializers.Serializer):
    title = serializers.CharField()
    values = serializers.ListField(child=serializers.CharField(), help_text="Several, where its slides' rows differ.")
    private = serializers.BooleanField(help_text="Only admins are sent such a detail.")


class CaseDetailsSerializer(serializers.Serializer):
    details = CaseDetailSerializer(many=True)


class DetailEditSerializer(serializers.Serializer):
    title = serializers.CharField(max_length=100)
    value = serializers.CharField(allow_blank=True, max_length=MAX_DETAIL_LENGTH, help_text="Empty clears it.")
    private = serializers.BooleanField(
        allow_null=True, default=None, help_text="Whether a new column is for admins only. It is, unless this is false."
    )


class SlideMatchSerializer(serializers.Serializer):
    points = serializers.ListField(
        child=serializers.ListField(
            child=serializers.ListField(child=FiniteFloatField(), min_length=2, max_length=2),
            min_length=2,
            max_length=2,
        ),
        max_length=2,
        help_text="Up to two of [[x, y], [x, y]], on this slide and on the other. The last is matched exactly.",
    )
    mirrored = serializers.BooleanField(help_text="One section lies face down.")
    degrees = FiniteFloatField(
        default=0, min_value=-360, max_value=360, help_text="Turns this slide clockwise onto the other, after any flip."
    )


class CaseDetails(Endpoint):
    @extend_schema(responses=CaseDetailsSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """The case's further columns, such as age and site."""
        case = self.fetch(Case, pk)
        details = details_by_case(self.user, case.project, [case.pk]).get(case.pk, [])
        record_activity(self.user, "viewed list", case.project)
        return Response(CaseDetailsSerializer({"details": details}).data)

    @extend_schema(request=DetailEditSerializer, responses=CaseDetailsSerializer)
    def put(self, request: Request, pk: int) -> Response:
        """Set or clear the value in one column. `seen` may have the `value` that you saw, several joined by " / "."""
        case = self.fetch(Case, pk, admin=True)
        set_detail(case=case, by=self.user, seen=self.seen(), **self.body(DetailEditSerializer))
        return self.get(request, pk)


class Match(Endpoint):
    @extend_schema(responses=SlideMatchSerializer)
    def get(self, request: Request, pk: int, other: int) -> Response:
        """The places by which two slides move together when they are side by side."""
        return Response(stored_match(*fetch_pair(self.user, pk, other)))

    @extend_schema(request=SlideMatchSerializer, responses=SlideMatchSerializer)
    def put(self, request: Request, pk: int, other: int) -> Response:
        """Replace the match, for the whole team."""
        slide, other_slide = fetch_pair(self.user, pk, other)
        store_match(slide=slide, other=other_slide, **self.body(SlideMatchSerializer))
        return Response(stored_match(slide, other_slide))


class LabelImage(Endpoint):
    @extend_schema(request=None, responses={(200, "image/jpeg"): bytes})
    def post(self, request: Request, pk: int) -> HttpResponse:
        """The photograph of the slide's label, or else of the whole glass. Each request goes into the audit trail."""
        slide = self.fetch(Slide, pk, admin=True)
        return HttpResponse(show_label_image(slide=slide, by=self.user), "image/jpeg")
