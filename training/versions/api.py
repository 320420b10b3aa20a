"""The REST API of model versions."""

from django.http import Http404, HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.audit.events import record_activity
from coverslip.jobs.api import JobSerializer
from coverslip.projects.models import Project
from coverslip.slides.models import Slide
from coverslip.slides.tiles import picture_response
from coverslip.web.api import ApiPagination, Endpoint
from training.versions.models import ModelVersion
from training.versions.promotion import promote
from training.versions.redaction import redact_versions
from training.versions.serializers import VersionSerializer


class Versions(Endpoint):
    @extend_schema(responses=VersionSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """Trained and imported ones, newest first."""
        project = self.fetch(Project, pk)
        pages = ApiPagination()
        versions = pages.paginate_queryset(project.versions.all(), request) or []
        redact_versions(versions, project, self.user)
        return pages.get_paginated_response(VersionSerializer(versions, many=True).data)


class Promote(Endpoint):
    @extend_schema(request=None, responses={200: VersionSerializer, 202: JobSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Overrule the gate, or go back to an older version. An automatic draft is calibrated first, by a job."""
        version = self.fetch(ModelVersion, pk, admin=True)
        job = promote(version=version, by=self.user)
        if job:
            return Response(JobSerializer(job).data, 202)
        return Response(VersionSerializer(version).data)


class MistakePicture(Endpoint):
    @extend_schema(responses={(200, "image/png"): bytes})
    def get(self, request: Request, pk: int, index: int) -> HttpResponse:
        version = self.fetch(ModelVersion, pk)
        if index >= len(version.evaluation.mistakes):
            raise Http404
        mistake = version.evaluation.mistakes[index]
        record_activity(self.user, "viewed crops", self.fetch(Slide, mistake.slide_id))
        path = version.folder / "pictures" / mistake.picture
        return picture_response(path.read_bytes(), "image/png")
