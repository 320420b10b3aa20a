"""Endpoints for the calls of cases and for the time that screening saves."""

from dataclasses import asdict

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.api import Endpoint, Pages
from coverslip.projects.access import visible
from coverslip.projects.models import Case, Project
from training.case_calls import case_calls
from training.triage import saved_time_of_promoted, support_of


class CaseCallSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    name = serializers.CharField()
    call = serializers.CharField(help_text="Empty until all its slides have been called.")
    score = serializers.FloatField(allow_null=True, help_text="The highest of its slides'.")


class SupportSerializer(serializers.Serializer):
    sensitivity = serializers.FloatField()
    threshold = serializers.FloatField(allow_null=True, help_text="Null while nothing is set aside.")
    positives = serializers.IntegerField(help_text="Held-out positive cases that the promoted version has scored.")
    more_needed = serializers.IntegerField()
    explanation = serializers.CharField()


class ScreeningSerializer(serializers.Serializer):
    support = SupportSerializer()
    split = serializers.CharField(help_text="The cases that the report rests on.")
    report = serializers.JSONField(help_text="Metrics, tables and charts, as in a version's evaluation.")


class CaseCalls(Endpoint):
    @extend_schema(responses=CaseCallSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """One call for each case, by the promoted version."""
        pages = Pages()
        cases = pages.paginate_queryset(visible(self.user, Case).filter(project=self.fetch(Project, pk)), request) or []
        calls = {pk: asdict(call) for pk, call in case_calls((case.pk for case in cases), self.user).items()}
        rows = [{"id": case.pk, "name": case.name} | calls.get(case.pk, {"call": "", "score": None}) for case in cases]
        return pages.get_paginated_response(CaseCallSerializer(rows, many=True).data)


class Screening(Endpoint):
    @extend_schema(responses=ScreeningSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """Whether the worklist may set images aside, and the time that the promoted version would save."""
        project = self.fetch(Project, pk)
        split, report = saved_time_of_promoted(project)
        return Response({"support": asdict(support_of(project)), "split": split, "report": asdict(report)})
