"""The REST API of model reports. Each is a job, whose download is a zip of the report, its tables and its figures."""

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.jobs.api import JobSerializer
from coverslip.web.api import Endpoint
from training.evaluation.models import VersionEvaluation
from training.model_report.export import latest_test, start_model_report
from training.versions.models import ModelVersion


class VersionReports(Endpoint):
    @extend_schema(request=None, responses={202: JobSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """The version's report, with its latest evaluation on the test cases if it has one. It scores nothing."""
        version = self.fetch(ModelVersion, pk, admin=True)
        job = start_model_report(version=version, stored=latest_test(version), by=self.user)
        return Response(JobSerializer(job).data, 202)


class EvaluationReports(Endpoint):
    @extend_schema(request=None, responses={202: JobSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """The report of the evaluation's version, with this evaluation's results."""
        stored = self.fetch(VersionEvaluation, pk, admin=True)
        job = start_model_report(version=stored.version, stored=stored, by=self.user)
        return Response(JobSerializer(job).data, 202)
