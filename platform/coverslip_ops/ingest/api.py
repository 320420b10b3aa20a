"""Endpoints that start an import: of finished uploads, from a folder on the server, or of a table of labels."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.core.files.uploadedfile import TemporaryUploadedFile
from django.http import Http404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.jobs.api import JobSerializer
from coverslip.jobs.files import discard_uploads, saved_uploads
from coverslip.jobs.models import Job
from coverslip.projects.models import Project
from coverslip.slides.folders import allow_folder, forbid_folder, list_entries, require_allowed
from coverslip.slides.manifest_choices import Choices
from coverslip.slides.manifest_columns import USES
from coverslip.slides.models import Folder, Upload
from coverslip.slides.uploads import moved_to_job_folder
from coverslip.slides.zips import safe_relative_path
from coverslip.storage.files import storable_text
from coverslip.web.api import Endpoint, FiniteFloatField
from coverslip_ops.ingest.label_import import start_label_import
from coverslip_ops.ingest.slide_import import import_unclear_files, start_slide_import

PAGES_HELP = "For files whose pictures are not called focal planes: `planes`, or the number of the one to take."
MPP_HELP = "Micrometres per pixel, for files that state none. Only a manifest overrules a file."
STAIN_HELP = "For slides whose stain is not known and not in the manifest. Default: the project's usual one."


def _text_by_name(help_text: str) -> serializers.DictField:
    return serializers.DictField(child=serializers.CharField(allow_blank=True), required=False, help_text=help_text)


class ChoicesSerializer(serializers.Serializer):
    columns = _text_by_name(f"The use of a table's column, by its title: {', '.join(USES)}.")
    labels = _text_by_name("The answer that a value of the label column stands for. An empty one gives no label.")
    cells = _text_by_name("Another file, case or label for a row or file, under a key such as `a.png:case`.")
    no_manifest = serializers.BooleanField(required=False, help_text="Read none of the tables among the files.")


class ImportOptionsSerializer(ChoicesSerializer):
    stain = serializers.CharField(required=False, allow_blank=True, max_length=40, help_text=STAIN_HELP)
    mpp = FiniteFloatField(required=False, allow_null=True, help_text=MPP_HELP)
    pages = serializers.CharField(required=False, allow_blank=True, help_text=PAGES_HELP)


class UploadsImportSerializer(ImportOptionsSerializer):
    uploads = serializers.CharField(help_text="Their ids, with commas between.")
    manifest = serializers.FileField(required=False)


class FolderImportSerializer(ImportOptionsSerializer):
    inside = serializers.CharField(required=False, allow_blank=True, help_text="A file or folder in it; else all.")
    manifest = serializers.FileField(required=False)
    in_place = serializers.BooleanField(required=False, help_text="Read the files where they are, and copy nothing.")


class PagesSerializer(serializers.Serializer):
    pages = serializers.CharField(help_text=PAGES_HELP)


class FolderSerializer(serializers.ModelSerializer):
    class Meta:
        model = Folder
        fields = ["id", "path", "watched"]


class FolderEntriesSerializer(serializers.Serializer):
    entries = serializers.ListField(child=serializers.CharField())


class UploadsImport(Endpoint):
    @extend_schema(request=UploadsImportSerializer, responses={202: JobSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Import your finished tus uploads. If the manifest is refused, they stay for another try."""
        project = self.fetch(Project, pk, admin=True)
        body = self.body(UploadsImportSerializer)
        uploads = own_uploads(project, self.user, body.pop("uploads"))
        body["choices"] = Choices.pop_from(body)
        table = body.pop("manifest", None)
        with _saved_manifest(table) as manifest, moved_to_job_folder(project, uploads) as paths:
            job = start_slide_import(project=project, paths=paths, by=self.user, manifest=manifest, **body)
        return Response(JobSerializer(job).data, 202)


def own_uploads(project: Project, user: User, ids: str) -> list[Upload]:
    uploads = {str(upload.pk): upload for upload in project.uploads.filter(user=user)}
    upload_ids = set(ids.split(","))
    if not upload_ids.issubset(uploads):
        raise CoverslipError("Some of the uploads are gone: imported already, discarded or a week old.")
    return [uploads[upload_id] for upload_id in upload_ids]


class UnclearFilesImport(Endpoint):
    @extend_schema(request=PagesSerializer, responses={202: JobSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Import the files that a job has listed as `unclear`, by saying what their pictures are."""
        first_job = self.fetch(Job, pk, admin=True)
        job = import_unclear_files(job=first_job, by=self.user, **self.body(PagesSerializer))
        return Response(JobSerializer(job).data, 202)


class Folders(Endpoint):
    @extend_schema(responses=FolderSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """The folders on the server that the project may take slides from."""
        project = self.fetch(Project, pk, admin=True)
        return self.page(project.folders.all(), FolderSerializer)

    @extend_schema(request=FolderSerializer, responses=FolderSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """For site admins only: allow a folder, or change whether it is watched."""
        project = self.fetch(Project, pk, admin=True)
        if not self.user.is_superuser:
            raise Http404
        body = self.body(FolderSerializer)
        folder = allow_folder(project=project, path=Path(body.pop("path")), by=self.user, **body)
        return Response(FolderSerializer(folder).data)


class OneFolder(Endpoint):
    @extend_schema(responses=FolderEntriesSerializer)
    def get(self, request: Request, pk: int) -> Response:
        folder = self.fetch(Folder, pk, admin=True)
        entries = [storable_text(name) for name in list_entries(folder)]
        return Response({"entries": entries})

    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        """For site admins only. Slides that came from it stay."""
        folder = self.fetch(Folder, pk, admin=True)
        if not self.user.is_superuser:
            raise Http404
        forbid_folder(folder=folder, by=self.user)
        return Response(status=204)


class FolderImport(Endpoint):
    @extend_schema(request=FolderImportSerializer, responses={202: JobSerializer})
    def post(self, request: Request, pk: int) -> Response:
        folder = self.fetch(Folder, pk, admin=True)
        body = self.body(FolderImportSerializer)
        path = path_inside(Path(folder.path), body.pop("inside", ""))
        body["choices"] = Choices.pop_from(body)
        table = body.pop("manifest", None)
        with _saved_manifest(table) as manifest:
            job = start_slide_import(
                project=folder.project, paths=[str(path)], by=self.user, manifest=manifest, confined=True, **body
            )
        return Response(JobSerializer(job).data, 202)


def path_inside(root: Path, inside: str) -> Path:
    path = root / safe_relative_path(inside) if inside else root
    require_allowed([path], [root])
    return path


@contextmanager
def _saved_manifest(table: TemporaryUploadedFile | None) -> Iterator[Path | None]:
    """The path of an uploaded manifest, under its own file name. The file is deleted after the block."""
    if table is None:
        yield None
        return
    with saved_uploads([table]) as paths:
        yield Path(paths[0])
    discard_uploads(paths)


class LabelTableSerializer(ChoicesSerializer):
    table = serializers.FileField(allow_empty_file=True, help_text="A manifest, whose rows name a file or a case.")


class LabelImports(Endpoint):
    @extend_schema(request={"multipart/form-data": LabelTableSerializer}, responses={202: JobSerializer})
    def post(self, request: Request, pk: int) -> Response:
        project = self.fetch(Project, pk, admin=True)
        body = self.body(LabelTableSerializer)
        with saved_uploads([body["table"]]) as paths:
            job = start_label_import(project=project, path=Path(paths[0]), by=self.user, choices=Choices.pop_from(body))
        discard_uploads(paths)
        return Response(JobSerializer(job).data, 202)
