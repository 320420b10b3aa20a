"""The API for a closed study's results, report and tables, and for analysing a table of votes made elsewhere."""

import io
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any, TextIO

from django.http import Http404, HttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.audit.events import record_event
from coverslip.jobs.api import JobSerializer
from coverslip.projects.models import Project
from coverslip.web.api import Endpoint
from studies.design.models import Arm, Study
from studies.design.serializers import VotesQuerySerializer
from studies.reports.analysis_options import TABLES
from studies.reports.csv_export import write_cases, write_history, write_votes
from studies.reports.reasons import count_reasons, unclassified_votes
from studies.reports.report import Report
from studies.reports.serializers import VoteTableSerializer
from studies.reports.study_data import study_results, unblind
from studies.reports.vote_table_uploads import delete_analysis, fetch_analysis, revise_analysis, start_analysis

CSV = {(200, "text/csv"): bytes}


class ClosedStudyEndpoint(Endpoint):
    def closed_study(self, pk: int) -> Study:
        study = self.fetch(Study, pk, admin=True)
        unblind(study, self.user)
        return study

    def download(self, study: Study, name: str, content: str, content_type: str) -> HttpResponse:
        record_event(self.user, "downloaded study file", study, file=name)
        prefix = "synthetic-" if study.project.synthetic else ""
        disposition = content_disposition_header(True, f"{prefix}{slugify(study.name) or 'study'}-{name}")
        return HttpResponse(content, f"{content_type}; charset=utf-8", headers={"Content-Disposition": disposition})

    def download_csv(self, study: Study, name: str, write: Callable[[TextIO, Study], None]) -> HttpResponse:
        file = io.StringIO()
        write(file, study)
        # Without the byte order mark, Excel misreads every accent in a reader's name.
        return self.download(study, f"{name}.csv", "\ufeff" + file.getvalue(), "text/csv")


class StudyResults(ClosedStudyEndpoint):
    @extend_schema(responses=OpenApiTypes.OBJECT)
    def get(self, request: Request, pk: int) -> Response:
        """Every figure of the report, laid out as by `coverslip agreement --json`."""
        study = self.closed_study(pk)
        results = study_results(study).as_json()
        if counts := count_reasons(unclassified_votes(study)):
            results["not_classifiable_reasons"] = list(map(asdict, counts))
        return Response(results)


class ReportFile(ClosedStudyEndpoint):
    @extend_schema(responses={(200, "text/html"): bytes})
    def get(self, request: Request, pk: int) -> HttpResponse:
        """One file that needs no other. It numbers the cases and names no slide."""
        study = self.closed_study(pk)
        report = Report(study_results(study), unclassified_votes(study))
        return self.download(study, "report.html", report.document(), "text/html")


class FigureFile(ClosedStudyEndpoint):
    @extend_schema(responses={(200, "image/svg+xml"): bytes})
    def get(self, request: Request, pk: int, figure: str) -> HttpResponse:
        study = self.closed_study(pk)
        report = Report(study_results(study))
        if figure not in report.figures:
            raise Http404
        return self.download(study, f"{figure}.svg", report.svg(figure), "image/svg+xml")


class VotesFile(ClosedStudyEndpoint):
    @extend_schema(parameters=[VotesQuerySerializer], responses=CSV)
    def get(self, request: Request, pk: int) -> HttpResponse:
        """The final votes of one arm. Those of the first arm have the second arm's beside them."""
        study = self.closed_study(pk)
        arm = self.query(VotesQuerySerializer)["arm"]
        name = "votes" if arm == Arm.UNAIDED else f"votes-{arm}"
        return self.download_csv(study, name, partial(write_votes, arm=arm))


class VoteHistoryFile(ClosedStudyEndpoint):
    @extend_schema(responses=CSV)
    def get(self, request: Request, pk: int) -> HttpResponse:
        """Every vote, changed ones too, with its place in the reader's order."""
        return self.download_csv(self.closed_study(pk), "history", write_history)


class CaseKeyFile(ClosedStudyEndpoint):
    @extend_schema(responses=CSV)
    def get(self, request: Request, pk: int) -> HttpResponse:
        """Each case's slide, truth, model answer and adjudication, and the study's design."""
        return self.download_csv(self.closed_study(pk), "cases", write_cases)


class VoteTables(Endpoint):
    @extend_schema(request={"multipart/form-data": VoteTableSerializer}, responses={202: JobSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """The job's download holds the report, its figures as SVG, and all results as JSON."""
        project = self.fetch(Project, pk, admin=True)
        body = self.body(VoteTableSerializer)
        if "votes" not in body:
            raise ValidationError({"votes": ["No file was submitted."]})
        del body["left_out"]
        job = start_analysis(project=project, by=self.user, **_split_body(body))
        return Response(JobSerializer(job).data, 202)


class OneVoteTable(Endpoint):
    @extend_schema(request={"multipart/form-data": VoteTableSerializer}, responses={202: JobSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Run the job of an analysis again that has failed or waits for confirmation. New votes are only read."""
        job = fetch_analysis(self.user, pk)
        body = self.body(VoteTableSerializer)
        left_out = body.pop("left_out")
        revise_analysis(job=job, left_out=left_out, by=self.user, **_split_body(body))
        return Response(JobSerializer(job).data, 202)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        """Delete the job of an analysis, with its tables and its report."""
        delete_analysis(job=fetch_analysis(self.user, pk), by=self.user)
        return Response(status=204)


def _split_body(body: dict[str, Any]) -> dict[str, Any]:
    files = {name: body.pop(name) for name in TABLES if name in body}
    confirm = body.pop("confirm")
    return {"files": files, "confirm": confirm, "choices": body}
