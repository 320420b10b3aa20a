"""The REST API of model imports, and of the exports of models, predictions and training sets."""

from pathlib import Path

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.jobs.api import JobSerializer
from coverslip.jobs.files import saved_uploads
from coverslip.projects.models import Project
from coverslip.web.api import Endpoint
from training.import_export.model_export import start_model_export
from training.import_export.model_import import start_model_import
from training.import_export.prediction_export import start_prediction_export
from training.import_export.training_set_export import TILE_RANGE, start_training_set_export
from training.versions.cards import find_version


class VersionChoiceSerializer(serializers.Serializer):
    number = serializers.IntegerField(
        required=False, min_value=1, max_value=2**31 - 1, help_text="A version's. Default: the promoted one."
    )


class ModelImportSerializer(serializers.Serializer):
    file = serializers.FileField(allow_empty_file=True)
    mapping = serializers.CharField(required=False, allow_blank=True, help_text="MODEL_CLASS=PROJECT_CLASS,...")


class TrainingSetSerializer(serializers.Serializer):
    tile_px = serializers.IntegerField(required=False, min_value=TILE_RANGE[0], max_value=TILE_RANGE[1])
    background_tiles = serializers.IntegerField(required=False, min_value=0, help_text="At most, of each large slide.")


class ModelExports(Endpoint):
    @extend_schema(request=VersionChoiceSerializer, responses={202: JobSerializer})
    def post(self, request: Request, pk: int) -> Response:
        project = self.fetch(Project, pk, admin=True)
        version = find_version(project, **self.body(VersionChoiceSerializer))
        job = start_model_export(version=version, by=self.user)
        return Response(JobSerializer(job).data, 202)


class ModelImports(Endpoint):
    @extend_schema(request={"multipart/form-data": ModelImportSerializer}, responses={202: JobSerializer})
    def post(self, request: Request, pk: int) -> Response:
        project = self.fetch(Project, pk, admin=True)
        body = self.body(ModelImportSerializer)
        with saved_uploads([body.pop("file")]) as paths:
            job = start_model_import(project=project, path=Path(paths[0]), by=self.user, **body)
        return Response(JobSerializer(job).data, 202)


class PredictionExports(Endpoint):
    @extend_schema(request=VersionChoiceSerializer, responses={202: JobSerializer})
    def post(self, request: Request, pk: int) -> Response:
        project = self.fetch(Project, pk, admin=True)
        version = find_version(project, **self.body(VersionChoiceSerializer))
        job = start_prediction_export(version=version, by=self.user)
        return Response(JobSerializer(job).data, 202)


class TrainingSets(Endpoint):
    @extend_schema(request=TrainingSetSerializer, responses={202: JobSerializer})
    def post(self, request: Request, pk: int) -> Response:
        project = self.fetch(Project, pk, admin=True)
        job = start_training_set_export(project=project, by=self.user, **self.body(TrainingSetSerializer))
        return Response(JobSerializer(job).data, 202)
