"""The results and tables of a closed study."""

import io
from collections.abc import Callable
from typing import TextIO

from django.http import HttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.api import Endpoint
from coverslip.audit.events import record
from studies import results
from studies.models import Arm, Study
from studies.serializers import VotesQuerySerializer

CSV = {(200, "text/csv"): bytes}


class ResultEndpoint(Endpoint):
    def closed(self, pk: int) -> Study:
        results.unblind(study := self.fetch(Study, pk, admin=True), self.user)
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
        return Response(results.results_of(self.closed(pk)).as_json())


class Votes(ResultEndpoint):
    @extend_schema(parameters=[VotesQuerySerializer], responses=CSV)
    def get(self, request: Request, pk: int) -> HttpResponse:
        """The final votes of one arm."""
        study, arm = self.closed(pk), self.query(VotesQuerySerializer)["arm"]
        name = "votes" if arm == Arm.UNAIDED else f"votes-{arm}"
        return self.table(study, name, lambda file, study: results.write_votes(file, study, arm))


class History(ResultEndpoint):
    @extend_schema(responses=CSV)
    def get(self, request: Request, pk: int) -> HttpResponse:
        """Every vote, changed ones too, with its place in the reader's order."""
        return self.table(self.closed(pk), "history", results.write_history)


class CaseKey(ResultEndpoint):
    @extend_schema(responses=CSV)
    def get(self, request: Request, pk: int) -> HttpResponse:
        """Each case's slide, truth and model answer."""
        return self.table(self.closed(pk), "cases", results.write_cases)
