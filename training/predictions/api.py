"""Endpoints for a slide's predictions, their findings and probability maps, and for batch inference."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from django.db.models import F
from django.http import Http404, HttpResponse
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import exceptions, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotations.shapes.geometry import from_geojson
from coverslip.errors import CoverslipError
from coverslip.jobs.api import JobSerializer
from coverslip.jobs.files import saved_uploads
from coverslip.slides.models import Slide
from coverslip.slides.prediction_exposure import record_exposure
from coverslip.slides.tiles import picture_response
from coverslip.storage.checksums import should_hold
from coverslip.web.api import Endpoint, FiniteFloatField
from training.methods.inference.maps import tile_path
from training.predictions.batch_inference import start_batch_inference
from training.predictions.models import Finding, Prediction
from training.predictions.scheduling import request_overlay
from training.predictions.serializers import OutsideFilesSerializer, OverlayRequestSerializer, PredictionSerializer
from training.versions.cards import find_version
from training.versions.models import ModelVersion

MARK_FIELDS = [
    ("id", "<u8"),
    ("x0", "<f4"),
    ("y0", "<f4"),
    ("x1", "<f4"),
    ("y1", "<f4"),
    ("score", "<f4"),
    ("faint", "<u4"),
]
MARK_CLASS_FIELD = ("shape_class", "<u4")
MAX_ID = 2**63 - 1


class LostOverlay(exceptions.APIException):
    status_code = 410
    default_detail = (
        "Part of this overlay is lost from the server's disk, so do not rely on its empty places. Whoever runs the "
        "server can have it made again with `coverslip doctor --repair`."
    )


class FindingSerializer(serializers.ModelSerializer):
    class_id = serializers.IntegerField(source="shape_class_id")
    point = serializers.SerializerMethodField(help_text="A point inside it.")

    class Meta:
        model = Finding
        fields = ["id", "class_id", "score", "faint", "geometry", "point"]

    @extend_schema_field(serializers.ListField(child=serializers.FloatField()))
    def get_point(self, finding: Finding) -> Any:
        return from_geojson(finding.geometry).representative_point().coords[0]


class FindingQuerySerializer(serializers.Serializer):
    x0 = FiniteFloatField(default=-1e9)
    y0 = FiniteFloatField(default=-1e9)
    x1 = FiniteFloatField(default=1e9)
    y1 = FiniteFloatField(default=1e9)
    id = serializers.ListField(
        child=serializers.IntegerField(min_value=0, max_value=MAX_ID),
        max_length=500,
        required=False,
        help_text="Only these findings.",
    )


class MarkQuerySerializer(serializers.Serializer):
    after = serializers.IntegerField(min_value=0, max_value=MAX_ID, default=0, help_text="Only ids above this one.")
    with_class = serializers.BooleanField(default=False, help_text="End each with its class id, in 4 more bytes.")
    without = serializers.ListField(
        child=serializers.IntegerField(min_value=0, max_value=MAX_ID),
        max_length=500,
        default=list,
        help_text="Leave out the findings of these classes.",
    )


class PredictionEndpoint(Endpoint):
    def prediction(self, pk: int) -> Prediction:
        """The prediction, if the user may see it. She is noted as having seen it."""
        prediction = self.fetch(Prediction, pk)
        if prediction.slide.hides_predictions:
            raise Http404
        record_exposure(self.user, [prediction.slide_id])
        return prediction


class Findings(PredictionEndpoint):
    @extend_schema(parameters=[FindingQuerySerializer], responses=FindingSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """The findings that meet a box of level-0 pixels, most confident first."""
        prediction = self.prediction(pk)
        query = self.query(FindingQuerySerializer)
        findings = prediction.findings.all()
        if query.get("id"):
            # The sum keeps SQLite from walking the index of all the prediction's findings to pick out these few.
            findings = Finding.objects.alias(owner=F("prediction") + 0).filter(pk__in=query["id"], owner=prediction.pk)
        findings = findings.meeting((query["x0"], query["y0"], query["x1"], query["y1"]))
        return self.page(findings, FindingSerializer)


class Marks(PredictionEndpoint):
    @extend_schema(parameters=[MarkQuerySerializer], responses={(200, "application/octet-stream"): bytes})
    def get(self, request: Request, pk: int) -> HttpResponse:
        """Where all findings are, most confident first, in 32 little-endian bytes each.

        They hold the id (uint64); x0, y0, x1, y1 and the score (float32); and 1 for a faint one, else 0 (uint32).
        `with_class` adds the class id (uint32).
        """
        prediction = self.prediction(pk)
        query = self.query(MarkQuerySerializer)
        findings = prediction.findings.filter(pk__gt=query["after"]).exclude(shape_class__in=query["without"])
        fields = [*MARK_FIELDS, MARK_CLASS_FIELD] if query["with_class"] else MARK_FIELDS
        rows = findings.order_by().values_list(*(name for name, _ in fields))
        marks = np.fromiter(rows.iterator(), np.dtype(fields))
        ranked = marks[np.lexsort((marks["id"], -marks["score"]))]
        return HttpResponse(ranked.tobytes(), "application/octet-stream")


class MapTile(PredictionEndpoint):
    @extend_schema(responses={(200, "image/png"): bytes, 204: None, 410: None})
    def get(self, request: Request, pk: int, target: int, level: int, column: int, row: int) -> HttpResponse:
        """512 x 512 probabilities from 0 to 255, each `scale` x 2^level level-0 pixels wide. 204 where all are 0.

        410 where the tile has been lost from the disk.
        """
        picture = _read_tile(self.prediction(pk), target, level, column, row)
        return picture_response(picture, "image/png") if picture else HttpResponse(status=204)


class OverlayTile(PredictionEndpoint):
    @extend_schema(responses={(200, "application/octet-stream"): bytes, 204: None, 410: None})
    def get(self, request: Request, pk: int, level: int, column: int, row: int) -> HttpResponse:
        """One tile of all maps, in the order of `targets`: for each, a length (little-endian uint32) and its PNG.

        A map that is empty there has the length 0. 204 where all are; 410 where any has been lost from the disk.
        """
        prediction = self.prediction(pk)
        maps = range(len(prediction.version.map_ids))
        pictures = [_read_tile(prediction, target, level, column, row) for target in maps]
        if not any(pictures):
            return HttpResponse(status=204)
        content = b"".join(len(picture).to_bytes(4, "little") + picture for picture in pictures)
        return picture_response(content, "application/octet-stream")


def _read_tile(prediction: Prediction, target: int, level: int, column: int, row: int) -> bytes:
    """The tile's PNG, or no bytes where the map is empty."""
    path = tile_path(prediction.folder, target, level, column, row)
    if path.exists():
        return path.read_bytes()
    if prediction.call and should_hold(prediction.folder, path):
        raise LostOverlay
    return b""


class BatchInference(Endpoint):
    @extend_schema(request={"multipart/form-data": OutsideFilesSerializer}, responses={202: JobSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Run the version on files without adding them to the project. The job ends with a download."""
        version = self.fetch(ModelVersion, pk, admin=True)
        body = self.body(OutsideFilesSerializer)
        if body.get("manifest"):
            body["manifest"] = Path(body["manifest"].temporary_file_path())
        object_files = body.pop("objects", None)
        with ExitStack() as uploads:
            paths = uploads.enter_context(saved_uploads(body.pop("files")))
            objects = uploads.enter_context(saved_uploads(object_files)) if object_files else []
            job = start_batch_inference(version=version, paths=paths, objects=objects, by=self.user, **body)
        return Response(JobSerializer(job).data, 202)


class SlidePredictions(Endpoint):
    @extend_schema(responses=PredictionSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """Newest version first. A test or calibration slide has none until it is labelled."""
        slide = self.fetch(Slide, pk)
        predictions = slide.predictions.none() if slide.hides_predictions else slide.predictions.all()
        record_exposure(self.user, predictions.values_list("slide", flat=True))
        return self.page(predictions.select_related("version").order_by("-version__number"), PredictionSerializer)

    @extend_schema(request=OverlayRequestSerializer, responses={200: PredictionSerializer, 204: None})
    def post(self, request: Request, pk: int) -> Response:
        """Any version's prediction. If it was pruned or never made, it is made now: ask again until it has a call."""
        slide = self.fetch(Slide, pk)
        version = find_version(slide.project, self.body(OverlayRequestSerializer)["version"])
        if slide.hides_predictions:
            raise CoverslipError("This is a test or calibration slide. It shows no prediction until it is labelled.")
        request_overlay(version, slide)
        record_exposure(self.user, [pk])
        prediction = slide.predictions.filter(version=version).first()
        if prediction is None:
            return Response(status=204)
        return Response(PredictionSerializer(prediction).data)
