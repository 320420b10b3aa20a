"""The results and tables of a closed study."""

import io
from collections.abc import Callable
from typing import TextIO, get_args

from django.http import Http404, HttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.audit.events import record
from coverslip.jobs.api import JobSerializer
from coverslip.jobs.transfer import receiving
from coverslip.projects.models import Project
from coverslip.stats import study
from coverslip.web.api import Endpoint, FiniteFloat
from studies.design.models import Arm, Study
from studies.design.serializers import VotesQuerySerializer
from studies.reports import study_data
from studies.reports.report import Report
from studies.reports.study_data import results_of
from studies.reports.vote_table_analysis import Analysis, start_agreement

CSV = {(200, "text/csv"): bytes}


class ResultEndpoint(Endpoint):
    def closed(self, pk: int) -> Study:
        study_data.unblind(study := self.fetch(Study, pk, admin=True), self.user)
        return study

    def download(self, study: Study, name: str, content: str, content_type: str) -> HttpResponse:
        record(self.user, "downloaded study file", study, file=name)
        disposition = content_disposition_header(True, f"{slugify(study.name) or 'study'}-{name}")
        return HttpResponse(content, f"{content_type}; charset=utf-8", headers={"Content-Disposition": disposition})

    def table(self, study: Study, name: str, write: Callable[[TextIO, Study], None]) -> HttpResponse:
        write(text := io.StringIO(), study)
        # Without the byte order mark, Excel misreads every accent in a reader's name.
        return self.download(study, f"{name}.csv", "\ufeff" + text.getvalue(), "text/csv")


class Results(ResultEndpoint):
    @extend_schema(responses=OpenApiTypes.OBJECT)
    def get(self, request: Request, pk: int) -> Response:
        """Every figure of the report, laid out as by `coverslip agreement --json`."""
        return Response(study_data.results_of(self.closed(pk)).as_json())


class Votes(ResultEndpoint):
    @extend_schema(parameters=[VotesQuerySerializer], responses=CSV)
    def get(self, request: Request, pk: int) -> HttpResponse:
        """The final votes of one arm."""
        study, arm = self.closed(pk), self.query(VotesQuerySerializer)["arm"]
        name = "votes" if arm == Arm.UNAIDED else f"votes-{arm}"
        return self.table(study, name, lambda file, study: study_data.write_votes(file, study, arm))


class History(ResultEndpoint):
    @extend_schema(responses=CSV)
    def get(self, request: Request, pk: int) -> HttpResponse:
        """Every vote, changed ones too, with its place in the reader's order."""
        return self.table(self.closed(pk), "history", study_data.write_history)


class CaseKey(ResultEndpoint):
    @extend_schema(responses=CSV)
    def get(self, request: Request, pk: int) -> HttpResponse:
        """Each case's slide, truth and model answer."""
        return self.table(self.closed(pk), "cases", study_data.write_cases)


def _text() -> serializers.CharField:
    return serializers.CharField(required=False, allow_blank=True, max_length=5000)


class VoteTableSerializer(serializers.Serializer):
    """The options of `coverslip agreement`."""

    votes = serializers.FileField()
    truth = serializers.FileField(required=False)
    scores = serializers.FileField(required=False)
    scale = serializers.ChoiceField(["nominal", "ordinal"], required=False)
    order, unordered, positive, not_classifiable, groups, flagged, title = (_text() for _ in range(7))
    ratings = serializers.BooleanField(required=False)
    threshold = FiniteFloat(required=False)
    consensus = serializers.ChoiceField(get_args(study.ConsensusMethod), required=False)
    reference = serializers.ChoiceField(get_args(study.Reference), required=False)
    endpoint = serializers.ChoiceField(get_args(study.Endpoint), required=False)
    margin = FiniteFloat(required=False, min_value=0, max_value=0.99)
    prevalence = FiniteFloat(required=False, min_value=0, max_value=1)
    balanced = serializers.BooleanField(required=False)


class VoteTables(Endpoint):
    @extend_schema(request={"multipart/form-data": VoteTableSerializer}, responses={202: JobSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """The job's download holds the report, its figures as SVG, and all results as JSON."""
        project, body = self.fetch(Project, pk, admin=True), self.body(VoteTableSerializer)
        files = {name: body[name] for name in ("votes", "truth", "scores") if name in body}
        with receiving(files.values()) as paths:
            body.update(zip(files, paths, strict=True))
            job = start_agreement(project=project, analysis=Analysis(**body), by=self.user)
        return Response(JobSerializer(job).data, 202)


class ReportFile(ResultEndpoint):
    @extend_schema(responses={(200, "text/html"): bytes})
    def get(self, request: Request, pk: int) -> HttpResponse:
        """One file that needs no other. It numbers the cases and names no slide."""
        study = self.closed(pk)
        return self.download(study, "report.html", Report(results_of(study)).document(), "text/html")


class Figure(ResultEndpoint):
    @extend_schema(responses={(200, "image/svg+xml"): bytes})
    def get(self, request: Request, pk: int, figure: str) -> HttpResponse:
        study = self.closed(pk)
        report = Report(results_of(study))
        if figure not in report.figures:
            raise Http404
        return self.download(study, f"{figure}.svg", report.svg(figure), "image/svg+xml")
