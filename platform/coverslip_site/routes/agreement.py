"""Uploading a table of votes for its statistics and report."""

from typing import get_args

from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.views.decorators.http import require_GET
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.api import Endpoint, FiniteFloat
from coverslip.jobs.api import JobSerializer
from coverslip.jobs.transfer import receiving
from coverslip.projects.access import fetch
from coverslip.projects.models import Project
from coverslip.stats import study
from coverslip_site.agreement import Analysis, start_agreement
from coverslip_site.pages.common import project_page, user_of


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


@require_GET
def upload_page(request: HttpRequest, pk: int) -> HttpResponse:
    return project_page(request, fetch(user_of(request), Project, pk, admin=True), "agreement", "files")


API = {"projects/<int:pk>/vote-tables/": VoteTables}

PAGES = [path("projects/<int:pk>/vote-tables/", upload_page, name="agreement")]
