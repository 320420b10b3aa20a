"""Endpoints that list, upload, correct and delete slides, and that list and join cases."""

from pathlib import Path
from typing import Any

from django.http import Http404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotations.teamwork.list_filters import PROGRESS, STUCK
from coverslip.audit.events import record_activity
from coverslip.jobs.api import JobSerializer
from coverslip.jobs.files import saved_uploads
from coverslip.projects.models import Project
from coverslip.projects.serializers import NAME_OR_PSEUDONYM, CaseSerializer
from coverslip.slides.detail_filters import check_detail_filters, detail_filters
from coverslip.slides.manifest import ManifestRow
from coverslip.slides.manifest_choices import Choices
from coverslip.slides.models import Slide
from coverslip.slides.prediction_exposure import record_exposure
from coverslip.web.api import ApiPagination, Endpoint, FiniteFloatField
from coverslip_ops.catalog.case_list import listed_cases
from coverslip_ops.catalog.corrections import correct_slides, join_cases
from coverslip_ops.catalog.slide_list import STATES, load_slides_with_status, slide_ids, sort_choices
from coverslip_ops.erasure.eraser import remove_slide
from coverslip_ops.ingest.api import ImportOptionsSerializer
from coverslip_ops.ingest.slide_import import start_slide_import


class SlideSerializer(serializers.ModelSerializer):
    name = serializers.CharField(source="reference", help_text=NAME_OR_PSEUDONYM)
    case = CaseSerializer()
    state = serializers.ChoiceField(list(STATES))
    shape_count = serializers.IntegerField()
    call = serializers.CharField(help_text="By the promoted version; empty where there is none yet.")
    score = serializers.FloatField(allow_null=True)

    class Meta:
        model = Slide
        fields = [
            "id", "project", "name", "pseudonym", "case", "sha256", "width", "height", "bounds", "planes", "caveat",
            "mpp", "stain", "state", "shape_count", "label", "call", "score",
        ]  # fmt: skip


class ListQuerySerializer(serializers.Serializer):
    """Also takes the filters by further columns, whose names depend on the project."""

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        return attrs | detail_filters(self.initial_data)


class CaseQuerySerializer(ListQuerySerializer):
    q = serializers.CharField(required=False, help_text="Part of the name of the case, a slide or its laboratory.")
    split = serializers.CharField(required=False, help_text="`none` finds the cases without one.")


class SlideQuerySerializer(ListQuerySerializer):
    q = serializers.CharField(required=False, help_text="Part of the name of slide, case or lab, or a pseudonym.")
    case = serializers.CharField(required=False, help_text="The whole name of one case.")
    state = serializers.CharField(required=False, help_text=", ".join(STATES))
    split = serializers.CharField(required=False, help_text="`none` finds the empty value, as for label and call.")
    label = serializers.CharField(required=False)  # type: ignore[assignment]
    call = serializers.CharField(required=False)
    lab = serializers.CharField(required=False, help_text="The whole name of a laboratory, or `none`.")
    owner = serializers.RegexField(r"^(me|none|[0-9]+)$", required=False, help_text="A user's id, `me` or `none`.")
    progress = serializers.ChoiceField([*PROGRESS, *STUCK], required=False, help_text="Only admins find stuck ones.")
    sort = serializers.ChoiceField(sort_choices(), required=False)


class UploadSerializer(ImportOptionsSerializer):
    files = serializers.ListField(child=serializers.FileField(allow_empty_file=True), allow_empty=False)
    manifest = serializers.FileField(required=False)


class SlideEditSerializer(serializers.Serializer):
    case = serializers.CharField(required=False, max_length=255)
    stain = serializers.CharField(required=False, allow_blank=True, max_length=40)
    mpp = FiniteFloatField(required=False, allow_null=True)


class PixelSizeSerializer(serializers.Serializer):
    mpp = FiniteFloatField()


class JoinSerializer(serializers.Serializer):
    case_ids = serializers.ListField(child=serializers.IntegerField(), allow_empty=False)
    name = serializers.CharField(required=False, allow_blank=True, max_length=255, help_text="Default: the first's.")


class Slides(Endpoint):
    @extend_schema(parameters=[SlideQuerySerializer], responses=SlideSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """The further columns of cases filter too: `is.TITLE`, `has.TITLE`, `min.TITLE` and `max.TITLE`."""
        project = self.fetch(Project, pk)
        query = self.query(SlideQuerySerializer)
        check_detail_filters(self.user, project, query)
        matching_ids = slide_ids(project, self.user, query)
        paginator = ApiPagination()
        page_ids = paginator.paginate_queryset(matching_ids, request) or []
        slides = load_slides_with_status(project, self.user, page_ids)
        record_activity(self.user, "viewed list", project)
        record_exposure(self.user, (slide.pk for slide in slides if slide.call))
        return paginator.get_paginated_response(SlideSerializer(slides, many=True).data)

    @extend_schema(request={"multipart/form-data": UploadSerializer}, responses={202: JobSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Upload slides in one request; large ones had better go by tus. The job names any that are broken."""
        project = self.fetch(Project, pk, admin=True)
        body = self.body(UploadSerializer)
        files = body.pop("files")
        body["choices"] = Choices.pop_from(body)
        has_manifest = "manifest" in body
        if has_manifest:
            files.append(body.pop("manifest"))
        with saved_uploads(files) as paths:
            manifest = Path(paths.pop()) if has_manifest else None
            job = start_slide_import(project=project, paths=paths, by=self.user, manifest=manifest, **body)
        return Response(JobSerializer(job).data, 202)


class OneSlide(Endpoint):
    @extend_schema(responses=SlideSerializer)
    def get(self, request: Request, pk: int) -> Response:
        project = self.fetch(Slide, pk).project
        slides = load_slides_with_status(project, self.user, [pk])
        if not slides:
            raise Http404
        slide = slides[0]
        if slide.call:
            record_exposure(self.user, [pk])
        return Response(SlideSerializer(slide).data)

    @extend_schema(request=SlideEditSerializer, responses=SlideSerializer)
    def patch(self, request: Request, pk: int) -> Response:
        slide = self.fetch(Slide, pk, admin=True)
        with self.editing(slide, SlideEditSerializer) as changes:
            if changes.get("case") == slide.case.name:  # sent along unchanged, it says nothing about the patient
                del changes["case"]
            correct_slides(slides=[slide], row=ManifestRow(**changes), by=self.user)
        return self.get(request, pk)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        """Only a slide that nobody has drawn on and no round has used."""
        remove_slide(slide=self.fetch(Slide, pk, admin=True), by=self.user)
        return Response(status=204)


class MissingPixelSizes(Endpoint):
    @extend_schema(request=PixelSizeSerializer, responses={204: None})
    def post(self, request: Request, pk: int) -> Response:
        """Give one pixel size to all slides that have none."""
        project = self.fetch(Project, pk, admin=True)
        slides = list(project.slides.filter(mpp=None))
        correct_slides(slides=slides, row=ManifestRow(**self.body(PixelSizeSerializer)), by=self.user)
        return Response(status=204)


class Cases(Endpoint):
    @extend_schema(parameters=[CaseQuerySerializer], responses=CaseSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """Their further columns filter too: `is.TITLE`, `has.TITLE`, `min.TITLE` and `max.TITLE`."""
        project = self.fetch(Project, pk)
        query = self.query(CaseQuerySerializer)
        check_detail_filters(self.user, project, query)
        record_activity(self.user, "viewed list", project)
        return self.page(listed_cases(project, self.user, query), CaseSerializer)


class JoinedCases(Endpoint):
    @extend_schema(request=JoinSerializer, responses=CaseSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Make several cases one patient, so that no model learns from one of them and is measured on another."""
        project = self.fetch(Project, pk, admin=True)
        case = join_cases(project=project, by=self.user, **self.body(JoinSerializer))
        return Response(CaseSerializer(case).data)
