from django.http import FileResponse, Http404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.api import Endpoint
from coverslip.audit.events import record
from coverslip.jobs import queue
from coverslip.jobs.models import Job
from coverslip.projects.models import Project


class JobSerializer(serializers.ModelSerializer):
    seconds_left = serializers.FloatField(allow_null=True)

    class Meta:
        model = Job
        fields = [
            "id", "kind", "title", "parent", "state", "progress", "seconds_left", "message", "cause", "result",
            "created_at", "finished_at",
        ]  # fmt: skip


class Jobs(Endpoint):
    @extend_schema(responses=JobSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        return self.page(self.fetch(Project, pk, admin=True).jobs.all(), JobSerializer)


class OneJob(Endpoint):
    @extend_schema(responses=JobSerializer)
    def get(self, request: Request, pk: int) -> Response:
        return Response(JobSerializer(self.fetch(Job, pk, admin=True)).data)


class Cancel(Endpoint):
    @extend_schema(request=None, responses={204: None})
    def post(self, request: Request, pk: int) -> Response:
        queue.cancel(job=self.fetch(Job, pk, admin=True), by=self.user)
        return Response(status=204)


class Retry(Endpoint):
    @extend_schema(request=None, responses={204: None})
    def post(self, request: Request, pk: int) -> Response:
        queue.retry(job=self.fetch(Job, pk, admin=True), by=self.user)
        return Response(status=204)


class Download(Endpoint):
    @extend_schema(responses={(200, "application/zip"): bytes})
    def get(self, request: Request, pk: int) -> FileResponse:
        """The archive that an export made."""
        job = self.fetch(Job, pk, admin=True)
        if "download" not in job.result:
            raise Http404
        record(self.user, "downloaded export", job)
        return FileResponse((job.folder / job.result["download"]).open("rb"), as_attachment=True)
