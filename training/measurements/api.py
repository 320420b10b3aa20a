"""Endpoints for measurements and counts, and for the size of the cells that they rest on."""

from codecs import BOM_UTF8

from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from annotations.shapes.geometry import from_geojson
from annotations.shapes.models import Revision
from coverslip.audit.events import record_event
from coverslip.projects.models import Project
from coverslip.slides.models import Slide
from coverslip.web.api import Endpoint
from training.measurements.cell_size import enter_cell_size, measured_cell_size
from training.measurements.counts import Counts
from training.measurements.selection import measure_selection
from training.measurements.serializers import (
    CellSizeSerializer,
    CountsQuerySerializer,
    MeasuredRegionSerializer,
    MeasurementSerializer,
)


class SlideMeasurements(Endpoint):
    @extend_schema(responses=MeasurementSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """Areas, counts and densities of the whole slide, by the promoted version and people's corrections."""
        return Response(measure_selection(self.fetch(Slide, pk), self.user))

    @extend_schema(request=MeasuredRegionSerializer, responses=MeasurementSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """The size of a geometry or a shape, and the figures inside it. Nothing is stored."""
        slide = self.fetch(Slide, pk)
        body = self.body(MeasuredRegionSerializer)
        if "shape" in body:
            shapes = Revision.objects.with_measurements().filter(slide=slide, deleted=False)
            body["geometry"] = get_object_or_404(shapes, shape=body["shape"]).geometry
        return Response(measure_selection(slide, self.user, from_geojson(body["geometry"])))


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
