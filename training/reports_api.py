"""Endpoints for counts, cell sizes and cross-validation."""

from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.api import Endpoint, FiniteFloat
from coverslip.audit.events import record
from coverslip.projects.access import visible
from coverslip.projects.models import Project
from coverslip.slides.models import Slide
from training.cells import enter_cell_size, measured_cell_size
from training.counts import Counts
from training.crossvalidation import start_cross_validation
from training.discretion import hide_cases
from training.methods.folds import MOST_FOLDS, MOST_REPEATS
from training.models import CrossValidation
from training.serializers import NewRoundSerializer, RoundJobSerializer


class CountsQuerySerializer(serializers.Serializer):
    by = serializers.ChoiceField(["case", "slide"], default="case")
    model_only = serializers.BooleanField(default=False, help_text="Without people's corrections.")


class CellSizeSerializer(serializers.Serializer):
    cell_px = FiniteFloat(allow_null=True, min_value=8, max_value=2000, help_text="Null: use the measured one.")
    alike = serializers.BooleanField(write_only=True, required=False, help_text="For all slides of this size.")
    measured_px = serializers.FloatField(read_only=True, allow_null=True)


class NewCrossValidationSerializer(NewRoundSerializer):
    folds = serializers.IntegerField(required=False, allow_null=True, min_value=2, max_value=MOST_FOLDS)
    repeats = serializers.IntegerField(required=False, min_value=1, max_value=MOST_REPEATS)
    learning_curve = serializers.BooleanField(required=False)


class CrossValidationSerializer(serializers.ModelSerializer):
    job = RoundJobSerializer()

    class Meta:
        model = CrossValidation
        fields = ["id", "number", "method", "request", "design", "parts", "job", "done", "evaluation"]


class CountsTable(Endpoint):
    @extend_schema(parameters=[CountsQuerySerializer], responses={(200, "text/csv"): bytes})
    def get(self, request: Request, pk: int) -> HttpResponse:
        """Objects of each class, by the promoted version and people's corrections. `count` is of targets alone."""
        project, query = self.fetch(Project, pk), self.query(CountsQuerySerializer)
        attachment = {"Content-Disposition": f'attachment; filename="counts-by-{query["by"]}.csv"'}
        response = HttpResponse(content_type="text/csv; charset=utf-8", headers=attachment)
        counts = Counts(project, self.user, corrected=not query["model_only"])
        counts.write(response, by_slide=query["by"] == "slide")  # type: ignore[arg-type]
        record(self.user, "exported counts", project)
        return response


class CellSize(Endpoint):
    @extend_schema(responses=CellSizeSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """The diameter, in pixels, of the cell that the project's method scales its sizes by."""
        slide = self.fetch(Slide, pk)
        return Response({"cell_px": slide.cell_px, "measured_px": measured_cell_size(slide.project, slide)})

    @extend_schema(request=CellSizeSerializer, responses=CellSizeSerializer)
    def put(self, request: Request, pk: int) -> Response:
        enter_cell_size(slide=self.fetch(Slide, pk, admin=True), by=self.user, **self.body(CellSizeSerializer))
        return self.get(request, pk)


class CrossValidations(Endpoint):
    @extend_schema(request=NewCrossValidationSerializer, responses={202: CrossValidationSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Cross-validate by case on the labels as they are now, with throw-away models."""
        project, body = self.fetch(Project, pk, admin=True), self.body(NewCrossValidationSerializer)
        return Response(
            CrossValidationSerializer(start_cross_validation(project=project, by=self.user, **body)).data, 202
        )


class OneCrossValidation(Endpoint):
    @extend_schema(responses=CrossValidationSerializer)
    def get(self, request: Request, pk: int) -> Response:
        this = get_object_or_404(visible(self.user, CrossValidation).defer("snapshot", "guesses"), pk=pk)
        hide_cases(this, self.user)
        return Response(CrossValidationSerializer(this).data)
