"""The endpoints that export under pseudonyms, and that give the key."""

from codecs import BOM_UTF8

from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.jobs.api import JobSerializer
from coverslip.projects.models import Project, Split
from coverslip.web.api import Endpoint
from coverslip_ops.sharing.exporter import start_pseudonymous_export
from coverslip_ops.sharing.key import write_key


class PseudonymousExportSerializer(serializers.Serializer):
    split = serializers.ChoiceField(Split.choices, required=False, allow_blank=True, help_text="Default: all slides.")
    columns = serializers.ListField(
        child=serializers.CharField(max_length=200), required=False, help_text="Further columns that go along."
    )
    lab_names = serializers.BooleanField(required=False, help_text="In place of codes.")
    scanner_names = serializers.BooleanField(required=False, help_text="In place of codes.")
    channel_names = serializers.BooleanField(required=False, help_text="Those that the files give their channels.")


class PseudonymousExports(Endpoint):
    @extend_schema(request=PseudonymousExportSerializer, responses={202: JobSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """A job whose download has slides, approved shapes and tables under pseudonyms."""
        project = self.fetch(Project, pk, admin=True)
        job = start_pseudonymous_export(project=project, by=self.user, **self.body(PseudonymousExportSerializer))
        return Response(JobSerializer(job).data, 202)


class PseudonymKey(Endpoint):
    @extend_schema(responses={(200, "text/csv"): bytes})
    def get(self, request: Request, pk: int) -> HttpResponse:
        """The name behind each pseudonym. The audit records the download."""
        project = self.fetch(Project, pk, admin=True)
        headers = {"Content-Disposition": 'attachment; filename="pseudonym-key-do-not-share.csv"'}
        response = HttpResponse(BOM_UTF8, "text/csv; charset=utf-8", headers=headers)
        write_key(response, project=project, by=self.user)  # type: ignore[arg-type]
        return response
