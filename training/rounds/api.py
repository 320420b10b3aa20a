from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.projects.access import visible
from coverslip.projects.models import Project
from coverslip.web.api import Endpoint, Pages
from training.rounds.forecast import forecast
from training.rounds.lifecycle import request_round
from training.rounds.models import Round
from training.rounds.serializers import NewRoundSerializer, ReadinessSerializer, RoundSerializer
from training.versions.redaction import redact_rounds


class Rounds(Endpoint):
    @extend_schema(responses=RoundSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        project, pages = self.fetch(Project, pk), Pages()
        rounds = pages.paginate_queryset(
            project.rounds.defer("snapshot", "job__result", "version__gate_scores").select_related("job", "version"),
            request,
        )
        redact_rounds(rounds or [], project, self.user)
        return pages.get_paginated_response(RoundSerializer(rounds, many=True).data)

    @extend_schema(request=NewRoundSerializer, responses={202: RoundSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Start a round. While one trains, that one is returned, and all requests merge into one that follows it.

        A round first reserves the proposed test cases. A request that repeats the round under way starts no other.
        """
        started = request_round(
            project=self.fetch(Project, pk, admin=True), by=self.user, **self.body(NewRoundSerializer)
        )
        redact_rounds([started], started.project, self.user)
        return Response(RoundSerializer(started).data, 202)


class Readiness(Endpoint):
    @extend_schema(responses=ReadinessSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """What stands in the way of a round or, if nothing does, how long it would take."""
        return Response(ReadinessSerializer(forecast(self.fetch(Project, pk, admin=True), self.user)).data)


class OneRound(Endpoint):
    @extend_schema(responses=RoundSerializer)
    def get(self, request: Request, pk: int) -> Response:
        this = get_object_or_404(visible(self.user, Round).defer("snapshot"), pk=pk)
        redact_rounds([this], this.project, self.user)
        return Response(RoundSerializer(this).data)
