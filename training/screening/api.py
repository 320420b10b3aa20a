"""Endpoints for the worklist, the calls of cases, and the time that screening saves."""

from dataclasses import asdict
from functools import cached_property
from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.errors import CoverslipError
from coverslip.projects.access import visible
from coverslip.projects.models import Case, Project
from coverslip.slides.names import shown_name
from coverslip.slides.prediction_exposure import record_exposure
from coverslip.web.api import ApiPagination, Endpoint
from training.methods.calls.rule import is_screening_task
from training.predictions.case_calls import case_calls
from training.predictions.models import Prediction
from training.review.api import FrameSerializer
from training.screening.saved_time import saved_time_of_promoted
from training.screening.triage import screening_support
from training.screening.worklist import FindingCounts, top_suspects, worklist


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
        project = self.fetch(Project, pk)
        paginator = ApiPagination()
        listed = visible(self.user, Case).filter(project=project).order_by(shown_name(self.user))
        cases = paginator.paginate_queryset(listed, request) or []
        calls = case_calls([case.pk for case in cases], self.user)
        rows = []
        for case in cases:
            row = {"id": case.pk, "name": case.reference, "call": "", "score": None}
            if case.pk in calls:
                row |= asdict(calls[case.pk])
            rows.append(row)
        return paginator.get_paginated_response(CaseCallSerializer(rows, many=True).data)


class Screening(Endpoint):
    @extend_schema(responses=ScreeningSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """Whether the worklist may set images aside, and the time that the promoted version would save."""
        project = self.fetch(Project, pk)
        if not is_screening_task(project.answers):
            raise CoverslipError("No slide of this project is called negative, so there is nothing to set aside.")
        split, report = saved_time_of_promoted(project)
        return Response({"support": asdict(screening_support(project)), "split": split, "report": asdict(report)})


class SuspectSerializer(serializers.Serializer):
    frame = FrameSerializer()
    score = serializers.FloatField()
    faint = serializers.BooleanField()


class WorkSerializer(serializers.ModelSerializer):
    slide_name = serializers.CharField(source="slide.reference")
    case = serializers.IntegerField(source="slide.case_id")
    likely_negative = serializers.BooleanField(help_text="Its whole case is set aside. All others need a look.")
    counts = serializers.SerializerMethodField(help_text="Findings by class. Empty if the model scores whole slides.")
    spots = serializers.SerializerMethodField()

    class Meta:
        model = Prediction
        fields = ["slide", "slide_name", "case", "likely_negative", "call", "reason", "score", "counts", "spots"]

    def get_counts(self, prediction: Prediction) -> dict[str, int]:
        if prediction.version_id not in self._finding_counts:
            self._finding_counts[prediction.version_id] = FindingCounts(prediction.version)
        return self._finding_counts[prediction.version_id].of(prediction)

    @cached_property
    def _finding_counts(self) -> dict[int, FindingCounts]:
        """By version id, so that the names are read once for all rows."""
        return {}

    @extend_schema_field(SuspectSerializer(many=True))
    def get_spots(self, prediction: Prediction) -> Any:
        return SuspectSerializer(top_suspects(prediction), many=True).data


class Worklist(Endpoint):
    @extend_schema(responses=WorkSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """Unlabelled slides with the promoted version's call, most suspicious first. Label one to take it off."""
        project = self.fetch(Project, pk)
        threshold = screening_support(project).threshold
        response = self.page(worklist(project, self.user, threshold), WorkSerializer)
        record_exposure(self.user, (row["slide"] for row in response.data["results"]))
        return response
