"""The endpoint that shows and reserves the proposed test cases."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.audit.events import record_activity
from coverslip.projects.access import visible
from coverslip.projects.models import Case, Project
from coverslip.projects.serializers import CaseSerializer
from coverslip.web.api import Endpoint
from training.splits.reservation import propose_test_cases, reserve_proposed_cases


class ReservationSerializer(serializers.Serializer):
    cases = serializers.ListField(child=serializers.IntegerField(), allow_empty=False, help_text="All proposed ids.")


class ProposedTestCases(Endpoint):
    @extend_schema(responses=CaseSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """The cases that the next round would reserve as test cases."""
        project = self.fetch(Project, pk, admin=True)
        record_activity(self.user, "viewed list", project)
        return self.page(visible(self.user, Case).filter(pk__in=propose_test_cases(project)), CaseSerializer)

    @extend_schema(request=ReservationSerializer, responses={204: None})
    def post(self, request: Request, pk: int) -> Response:
        """Reserve them now. It is refused if the proposal has changed meanwhile."""
        project = self.fetch(Project, pk, admin=True)
        reserve_proposed_cases(project=project, by=self.user, **self.body(ReservationSerializer))
        return Response(status=204)
