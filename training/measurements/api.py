"""Endpoints for measurements and counts, and for the size of the cells that they rest on."""

from codecs import BOM_UTF8
from io import BytesIO
from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from annotations.shapes.geometry import from_geojson
from annotations.shapes.models import Revision
from coverslip.audit.events import record_event
from coverslip.jobs.api import JobSerializer
from coverslip.projects.models import Project, ShapeClass
from coverslip.slides.models import Slide
from coverslip.tables.writer import write_table, write_workbook
from coverslip.web.api import Endpoint
from training.measurements.cell_size import enter_cell_size, measured_cell_size
from training.measurements.choices import ratio_of
from training.measurements.counts import Counts
from training.measurements.export import start_measurement_export
from training.measurements.filling import request_measuring, totals_at_hand
from training.measurements.geometry.columns import Ratio
from training.measurements.measurer import Measurer
from training.measurements.selection import measure_selection
from training.measurements.serializers import (
    CellSizeSerializer,
    CountsQuerySerializer,
    MeasuredRegionSerializer,
    MeasurementExportSerializer,
    MeasurementSerializer,
    MeasurementTableSerializer,
    WaitingSerializer,
)
from training.measurements.table import MeasurementTable

XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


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


class _ProjectMeasurements(Endpoint):
    def chosen(self, project: Project, choices: dict[str, Any]) -> tuple[Measurer, list[Ratio]]:
        inside = self.fetch(ShapeClass, choices["inside"]) if choices.get("inside") else None
        measurer = Measurer(project, self.user, inside)
        sides = (choices["numerator"], choices["denominator"])
        return measurer, [ratio_of(measurer.classes, *sides)] if any(sides) else []


class MeasurementsTable(_ProjectMeasurements):
    @extend_schema(
        parameters=[MeasurementTableSerializer],
        responses={(200, "text/csv"): bytes, (200, XLSX): bytes, 202: WaitingSerializer},
    )
    def get(self, request: Request, pk: int) -> HttpResponse:
        """Areas, counts and densities of each slide or case, by the promoted version and people's corrections."""
        project = self.fetch(Project, pk)
        query = self.query(MeasurementTableSerializer)
        measurer, ratios = self.chosen(project, query)
        subjects = measurer.subjects(measurer.slides)
        table = MeasurementTable(measurer, subjects, totals_at_hand(measurer, subjects), ratios)
        if table.waiting:
            request_measuring(measurer)
            return Response({"waiting": table.waiting}, 202)
        record_event(self.user, "exported measurements", project)
        if query["file_format"] == "xlsx":
            workbook = BytesIO()
            write_workbook(workbook, [table.slides_sheet(), table.cases_sheet()])
            return HttpResponse(workbook.getvalue(), XLSX, headers=_attachment("measurements.xlsx"))
        sheet = table.slides_sheet() if query["by"] == "slide" else table.cases_sheet()
        response = _csv_response(f"measurements-by-{query['by']}.csv")
        write_table(response, sheet.header, sheet.rows)  # type: ignore[arg-type]
        return response


class MeasurementExports(_ProjectMeasurements):
    @extend_schema(request=MeasurementExportSerializer, responses={202: JobSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """A job whose download has the tables of slides, cases, drawn regions, objects and distances."""
        project = self.fetch(Project, pk, admin=True)
        body = self.body(MeasurementExportSerializer)
        measurer, ratios = self.chosen(project, body)
        job = start_measurement_export(
            measurer=measurer, by=self.user, ratios=ratios, objects=not body["without_objects"]
        )
        return Response(JobSerializer(job).data, 202)


class CountsTable(Endpoint):
    @extend_schema(parameters=[CountsQuerySerializer], responses={(200, "text/csv"): bytes})
    def get(self, request: Request, pk: int) -> HttpResponse:
        """Objects of each class, by the promoted version and people's corrections. `count` is of targets alone."""
        project = self.fetch(Project, pk)
        query = self.query(CountsQuerySerializer)
        response = _csv_response(f"counts-by-{query['by']}.csv")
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


def _attachment(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}


def _csv_response(name: str) -> HttpResponse:
    return HttpResponse(BOM_UTF8, "text/csv; charset=utf-8", headers=_attachment(name))  # or Excel misreads accents
