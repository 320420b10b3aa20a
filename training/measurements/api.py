"""Endpoints for counts, and for the size of the cells that they rest on."""

from codecs import BOM_UTF8

from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.audit.events import record_event
from coverslip.projects.models import Project
from coverslip.slides.models import Slide
from coverslip.web.api import Endpoint, FiniteFloatField
from training.measurements.cell_size import enter_cell_size, measured_cell_size
from training.measurements.counts import Counts


class CountsQuerySerializer(serializers.Serializer):
    by = serializers.ChoiceField(["case", "slide"], default="case")
    model_only = serializers.BooleanField(default=False, help_text="Without people's corrections.")


class CellSizeSerializer(serializers.Serializer):
    cell_px = FiniteFloatField(allow_null=True, min_value=8, max_value=2000, help_text="Null: use the measured one.")
    alike = serializers.BooleanField(write_only=True, required=False, help_text="For all slides of this size.")
    measured_px = serializers.FloatField(read_only=True, allow_null=True)


class CountsTable(Endpoint):
    @extend_schema(parameters=[CountsQuerySerializer], responses={(200, "text/csv"): bytes})
    def get(self, request: Request, pk: int) -> HttpResponse:
        """Objects of each class, by the promoted version and people's corrections. `count` is of targets alone."""
        project = self.fetch(Project, pk)
        query = self.query(CountsQuerySerializer)
        attachment = {"Content-Disposition": f'attachment; filename="counts-by-{query["by"]}.csv"'}
        response = HttpResponse(BOM_UTF8, "text/csv; charset=utf-8", headers=attachment)  # or Excel misreads accents
        counts = Counts(project, self.user, corrected=not query["model_only"])
        counts.write(response, by_slide=query["by"] == "slide")  # type: ignore[arg-type]
        record_event(self.user, "exported counts", project)
        return response


class CellSize(Endpoint):
    @extend_schema(responses=CellSizeSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """The diameter, in pixels, of the cell that the project's method scales its sizes by."""
        slide = self.fetch(Slide, pk)
        return Response({"cell_px": slide.cell_px, "measured_px": measured_cell_size(slide.project, slide)})

    @extend_schema(request=CellSizeSerializer, responses=CellSizeSerializer)
    def put(self, request: Request, pk: int) -> Response:
        slide = self.fetch(Slide, pk, admin=True)
        with self.editing(slide, CellSizeSerializer) as changes:
            enter_cell_size(slide=slide, by=self.user, **changes)
        return self.get(request, pk)
