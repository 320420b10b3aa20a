"""The REST API of rounds."""

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.projects.access import visible
from coverslip.projects.models import Project
from coverslip.web.api import ApiPagination, Endpoint
from training.rounds.forecast import get_forecast
from training.rounds.lifecycle import request_round
from training.rounds.models import Round
from training.rounds.serializers import NewRoundSerializer, ReadinessSerializer, RoundSerializer
from training.versions.redaction import redact_rounds


class Rounds(Endpoint):
    @extend_schema(responses=RoundSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        project = self.fetch(Project, pk)
        rows = project.rounds.defer("snapshot", "job__result", "version__gate_scores").select_related("job", "version")
        pages = ApiPagination()
        rounds = pages.paginate_queryset(rows, request)
        redact_rounds(rounds or [], project, self.user)
        return pages.get_paginated_response(RoundSerializer(rounds, many=True).data)

    @extend_schema(request=NewRoundSerializer, responses={202: RoundSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Start a round. While one trains, that one is returned, and all requests merge into one that follows it.

        A round first reserves the proposed test cases. A request that repeats the round under way starts no other.
        """
        project = self.fetch(Project, pk, admin=True)
        round_ = request_round(project=project, by=self.user, **self.body(NewRoundSerializer))
        redact_rounds([round_], round_.project, self.user)
        return Response(RoundSerializer(round_).data, 202)


class Readiness(Endpoint):
    @extend_schema(responses=ReadinessSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """What stands in the way of a round or, if nothing does, how long it would take."""
        project = self.fetch(Project, pk, admin=True)
        return Response(ReadinessSerializer(get_forecast(project, self.user)).data)


class OneRound(Endpoint):
    @extend_schema(responses=RoundSerializer)
    def get(self, request: Request, pk: int) -> Response:
        round_ = get_object_or_404(visible(self.user, Round).defer("snapshot"), pk=pk)
        redact_rounds([round_], round_.project, self.user)
        return Response(RoundSerializer(round_).data)
