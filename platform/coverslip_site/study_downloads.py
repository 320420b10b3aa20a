"""A closed study's report as files."""

from django.http import Http404, HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request

from coverslip_site.reports.report import Report
from studies.api.results import ResultEndpoint
from studies.results import results_of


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
