"""The API that previews, imports, undoes, exports and converts annotation files."""

from django.http import Http404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotations.import_export.exporter import FORMATS, start_annotation_export
from annotations.import_export.importer import confirm_import, discard_import, start_annotation_import
from annotations.import_export.models import AnnotationImport
from annotations.import_export.previews import has_preview, preview_file, start_preview
from annotations.import_export.undo import start_import_undo
from coverslip.audit.events import record_activity, record_event
from coverslip.jobs.api import JobSerializer
from coverslip.jobs.files import saved_uploads
from coverslip.projects.access import visible
from coverslip.projects.models import Project
from coverslip.slides.models import Slide
from coverslip.slides.tiles import tile_layout
from coverslip.storage.files import read_json
from coverslip.web.api import Endpoint


class AnnotationFilesSerializer(serializers.Serializer):
    files = serializers.ListField(child=serializers.FileField(allow_empty_file=True), allow_empty=False)
    slide = serializers.CharField(required=False, allow_blank=True, max_length=255, help_text="Its name.")


class ImportOptionsSerializer(serializers.Serializer):
    complete = serializers.BooleanField(required=False, help_text="Mark each slide as fully annotated.")
    skip_outside = serializers.BooleanField(required=False, help_text="Leave out shapes that lie outside the slide.")
    skip_bad = serializers.BooleanField(required=False, help_text="Import the good files even if others are bad.")


class NewImportSerializer(AnnotationFilesSerializer, ImportOptionsSerializer):
    mapping = serializers.CharField(required=False, allow_blank=True, help_text="FROM=TO,...")


class ConfirmationSerializer(ImportOptionsSerializer):
    meanings = serializers.DictField(
        child=serializers.CharField(),
        default=dict,
        help_text="From the files' names to the project's; * for all others.",
    )


class AnnotationImportSerializer(serializers.ModelSerializer):
    job = JobSerializer(allow_null=True)
    state = serializers.CharField(help_text="pending, saved or undone.")
    created_by = serializers.CharField(allow_null=True)

    class Meta:
        model = AnnotationImport
        fields = ["id", "title", "state", "is_outlining", "shapes", "preview", "job", "created_by", "created_at"]


class PreviewSerializer(serializers.Serializer):
    slide = serializers.DictField()
    shapes = serializers.ListField(child=serializers.DictField())


class AnnotationExportSerializer(serializers.Serializer):
    file_format = serializers.ChoiceField(FORMATS, default="geojson")


class AnnotationImports(Endpoint):
    @extend_schema(responses=AnnotationImportSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        project = self.fetch(Project, pk, admin=True)
        imports = visible(self.user, AnnotationImport, admin=True).filter(project=project)
        return self.page(imports.select_related("job", "created_by"), AnnotationImportSerializer)

    @extend_schema(request={"multipart/form-data": NewImportSerializer}, responses={202: JobSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Import at once, without a preview. The job's result has the `import`, by which it can be undone."""
        project = self.fetch(Project, pk, admin=True)
        body = self.body(NewImportSerializer)
        with saved_uploads(body.pop("files")) as paths:
            job = start_annotation_import(project=project, paths=paths, by=self.user, **body)
        return Response(JobSerializer(job).data, 202)


class AnnotationPreviews(Endpoint):
    @extend_schema(
        request={"multipart/form-data": AnnotationFilesSerializer}, responses={202: AnnotationImportSerializer}
    )
    def post(self, request: Request, pk: int) -> Response:
        """Begin an import that saves nothing until it is confirmed. Its `preview` is there once its job is done."""
        project = self.fetch(Project, pk, admin=True)
        body = self.body(AnnotationFilesSerializer)
        with saved_uploads(body.pop("files")) as paths:
            batch = start_preview(project=project, paths=paths, by=self.user, **body)
        return Response(AnnotationImportSerializer(batch).data, 202)


class AnnotationImportDetail(Endpoint):
    @extend_schema(responses=AnnotationImportSerializer)
    def get(self, request: Request, pk: int) -> Response:
        batch = self.fetch(AnnotationImport, pk, admin=True)
        return Response(AnnotationImportSerializer(batch).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        """Discard one that has not been saved, with its files."""
        batch = self.fetch(AnnotationImport, pk, admin=True)
        discard_import(batch)
        record_event(self.user, "discarded import", batch.project)
        return Response(status=204)


class PreviewedShapes(Endpoint):
    @extend_schema(responses=PreviewSerializer)
    def get(self, request: Request, pk: int, index: int) -> Response:
        """One of the preview's `views`: a slide, and the shapes that a file would put on it."""
        batch = self.fetch(AnnotationImport, pk, admin=True)
        views = (batch.preview or {}).get("views", [])
        if not has_preview(batch) or index >= len(views):
            raise Http404
        slide = self.fetch(Slide, views[index]["slide_id"])
        record_activity(self.user, "viewed slide", slide)
        layout = {"id": slide.pk, "name": slide.name, **tile_layout(slide)}
        return Response({"slide": layout, "shapes": read_json(preview_file(batch, index))})


class ConfirmImport(Endpoint):
    @extend_schema(request=ConfirmationSerializer, responses={202: JobSerializer})
    def post(self, request: Request, pk: int) -> Response:
        batch = self.fetch(AnnotationImport, pk, admin=True)
        body = self.body(ConfirmationSerializer)
        mapping = body.pop("meanings")
        job = confirm_import(batch=batch, by=self.user, mapping=mapping, **body)
        return Response(JobSerializer(job).data, 202)


class UndoImport(Endpoint):
    @extend_schema(request=None, responses={202: JobSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Delete its shapes and take back its changes. What another import also brought, or people changed, stays."""
        batch = self.fetch(AnnotationImport, pk, admin=True)
        job = start_import_undo(batch=batch, by=self.user)
        return Response(JobSerializer(job).data, 202)


class AnnotationExports(Endpoint):
    @extend_schema(request=AnnotationExportSerializer, responses={202: JobSerializer})
    def post(self, request: Request, pk: int) -> Response:
        project = self.fetch(Project, pk, admin=True)
        job = start_annotation_export(project=project, by=self.user, **self.body(AnnotationExportSerializer))
        return Response(JobSerializer(job).data, 202)
