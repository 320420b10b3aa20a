"""Endpoints that list, cancel and retry jobs, and download what they have exported."""

from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import FileResponse, Http404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.jobs import queue
from coverslip.jobs.models import Job
from coverslip.projects.access import visible
from coverslip.projects.models import Project
from coverslip.slides.embargoes import judges_blind
from coverslip.web.api import Endpoint


class JobSerializer(serializers.ModelSerializer):
    seconds_left = serializers.FloatField(allow_null=True)

    class Meta:
        model = Job
        fields = [
            "id", "kind", "title", "parent", "state", "progress", "seconds_left", "message", "cause", "result",
            "device_note", "created_at", "finished_at",
        ]  # fmt: skip


class _BlindJobSerializer(JobSerializer):
    def to_representation(self, job: Job) -> dict[str, Any]:
        result = {name: value for name, value in job.result.items() if name not in ("metrics", "tables")}
        return super().to_representation(job) | {"result": result}


def _serializer_for(user: User, project_id: int) -> type[JobSerializer]:
    """A user who is judging slides blind gets results without the figures of single cases, even of her own rounds."""
    return _BlindJobSerializer if judges_blind(user, project_id) else JobSerializer


class Jobs(Endpoint):
    @extend_schema(responses=JobSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        project = self.fetch(Project, pk, admin=True)
        jobs = visible(self.user, Job, admin=True).filter(project=project)
        return self.page(jobs, _serializer_for(self.user, pk))


class OneJob(Endpoint):
    @extend_schema(responses=JobSerializer)
    def get(self, request: Request, pk: int) -> Response:
        job = self.fetch(Job, pk, admin=True)
        serializer_class = _serializer_for(self.user, job.project_id)
        return Response(serializer_class(job).data)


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
        if job.result.get("is_personal") and job.created_by_id != self.user.pk:
            raise PermissionDenied("Only the person who asked for this file gets it. Please ask for your own.")
        record_event(self.user, "downloaded export", job)
        path = job.folder / job.result["download"]
        return FileResponse(path.open("rb"), as_attachment=True)
