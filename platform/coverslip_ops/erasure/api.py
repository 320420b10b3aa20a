"""The API that previews and carries out erasures, and deletes projects."""

from typing import ClassVar

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.errors import CoverslipError
from coverslip.jobs.api import JobSerializer
from coverslip.projects.models import Case, Project
from coverslip.slides.manifest import name_key
from coverslip.slides.models import Slide
from coverslip.web.api import Endpoint
from coverslip_ops.erasure.eraser import erase
from coverslip_ops.erasure.preview import preview_erasure
from coverslip_ops.erasure.projects import delete_project
from coverslip_ops.erasure.target import ErasureTarget


class VersionUseSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    number = serializers.IntegerField()
    promoted = serializers.BooleanField()
    use = serializers.CharField(help_text="`learnt from`, `was tuned on` or, of an imported model, both with `or`.")


class StudyLossSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    name = serializers.CharField()
    cases = serializers.IntegerField(help_text="How many it loses.")
    deleted = serializers.BooleanField(help_text="It has no other case.")


class ErasurePreviewSerializer(serializers.Serializer):
    goes = serializers.DictField(child=serializers.IntegerField())
    versions = VersionUseSerializer(many=True)
    studies = StudyLossSerializer(many=True)
    notes = serializers.ListField(child=serializers.CharField())


class ErasureSerializer(serializers.Serializer):
    name = serializers.CharField(help_text="Of the case, slide or project, to show that it is the right one.")


class CaseErasure(Endpoint):
    model: ClassVar[type[Case] | type[Slide]] = Case

    def fetch_subject(self, pk: int) -> Case | Slide:
        return self.fetch(self.model, pk, admin=True)

    @extend_schema(responses=ErasurePreviewSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """What would go, which model versions have seen it, and which studies would change."""
        subject = self.fetch_subject(pk)
        preview = preview_erasure(subject.project, ErasureTarget.of(subject))
        return Response(ErasurePreviewSerializer(preview).data)

    @extend_schema(request=ErasureSerializer, responses={202: JobSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Erase it for good, with all that derives from it. The job removes its files."""
        subject = self.fetch_subject(pk)
        typed_name = self.body(ErasureSerializer)["name"]
        if name_key(typed_name) != name_key(subject.name.strip()):
            raise CoverslipError(f"Nothing was erased. Give its name exactly: {subject.name}")
        job = erase(subject=subject, by=self.user)
        return Response(JobSerializer(job).data, 202)


class SlideErasure(CaseErasure):
    model = Slide


class ProjectErasure(Endpoint):
    @extend_schema(request=ErasureSerializer, responses={204: None})
    def post(self, request: Request, pk: int) -> Response:
        """Delete a project with its slides. Only one without shapes, people's labels, trained models or studies."""
        project = self.fetch(Project, pk, admin=True)
        typed_name = self.body(ErasureSerializer)["name"]
        if name_key(typed_name) != name_key(project.name):
            raise CoverslipError(f"Nothing was deleted. Give its name exactly: {project.name}")
        delete_project(project=project, by=self.user)
        return Response(status=204)
