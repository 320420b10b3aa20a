"""Endpoints that show, change, confirm and discard an import that waits in a preview."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from django.http import Http404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.jobs.api import JobSerializer
from coverslip.jobs.files import saved_uploads
from coverslip.projects.access import fetch
from coverslip.projects.models import Project
from coverslip.slides.embargoes import judges_blind
from coverslip.slides.manifest_choices import Choices
from coverslip.slides.manifest_columns import USES
from coverslip.slides.manifest_notes import plan_notes
from coverslip.slides.models import Folder, ImportPreview
from coverslip.slides.uploads import moved_to_job_folder
from coverslip.web.api import Endpoint
from coverslip_ops.ingest import previews
from coverslip_ops.ingest.api import (
    ChoicesSerializer,
    FolderImportSerializer,
    LabelTableSerializer,
    UploadsImportSerializer,
    own_uploads,
    path_inside,
)
from coverslip_ops.ingest.slide_import import check_options


class ManifestColumnSerializer(serializers.Serializer):
    title = serializers.CharField()
    use = serializers.ChoiceField(list(USES))
    examples = serializers.ListField(child=serializers.CharField())


class PlannedRowSerializer(serializers.Serializer):
    table = serializers.CharField(help_text="Empty for a file without a row.")
    line = serializers.IntegerField()
    subject = serializers.CharField(help_text="The NAME by which `cells` changes this row.")
    file = serializers.CharField(help_text="Empty for a row without a file.")
    case = serializers.CharField(source="row.case")
    label = serializers.CharField(source="row.label")  # type: ignore[assignment]
    problem = serializers.CharField()


class ImportPreviewSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    digest = serializers.CharField(help_text="Send it as `seen` to confirm no other plan than this.")
    columns = serializers.DictField(child=ManifestColumnSerializer(many=True), help_text="By table.")
    labels = serializers.DictField(child=serializers.CharField(allow_null=True))
    rows = PlannedRowSerializer(many=True)
    notes = serializers.ListField(child=serializers.CharField())
    problems = serializers.ListField(child=serializers.CharField(), help_text="It cannot be confirmed with any.")


class PreviewChangeSerializer(ChoicesSerializer):
    manifest = serializers.FileField(required=False, help_text="Takes the place of the tables, and of all choices.")


class PreviewConfirmationSerializer(serializers.Serializer):
    seen = serializers.CharField(required=False, help_text="The preview's `digest`.")


def fetch_own_preview(user: User, pk: int) -> ImportPreview:
    preview = fetch(user, ImportPreview, pk, admin=True)
    if preview.created_by_id != user.pk:
        raise Http404
    return preview


def _answer(preview: ImportPreview, status: int = 200) -> Response:
    plan = previews.plan_preview(preview)
    shown = vars(plan) | {"id": preview.pk, "digest": previews.plan_digest(plan), "problems": plan.problems}
    shown["notes"] = plan_notes(plan, by_case=preview.labels_only)
    return Response(ImportPreviewSerializer(shown).data, status)


def _create(project: Project, user: User, paths: list[str], body: dict[str, Any], **fields: Any) -> ImportPreview:
    """What is left of the `body` after its manifest and choices are the import's options."""
    table = body.pop("manifest", None)
    choices = vars(Choices.pop_from(body))
    check_options(mpp=body.get("mpp"), pages=body.get("pages", ""))
    with ExitStack() as stack:
        manifests = stack.enter_context(saved_uploads([table])) if table else []
        return project.import_previews.create(
            paths=paths, manifests=manifests, choices=choices, options=body, created_by=user, **fields
        )


class UploadsPreview(Endpoint):
    @extend_schema(request=UploadsImportSerializer, responses={201: ImportPreviewSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Like `slide-imports/`, but nothing is imported until you confirm it."""
        project = self.fetch(Project, pk, admin=True)
        body = self.body(UploadsImportSerializer)
        uploads = own_uploads(project, self.user, body.pop("uploads"))
        with moved_to_job_folder(project, uploads) as paths:
            preview = _create(project, self.user, paths, body)
        return _answer(preview, 201)


class FolderPreview(Endpoint):
    @extend_schema(request=FolderImportSerializer, responses={201: ImportPreviewSerializer})
    def post(self, request: Request, pk: int) -> Response:
        folder = self.fetch(Folder, pk, admin=True)
        if judges_blind(self.user, folder.project_id):
            raise CoverslipError("Its tables may be about slides that you are judging blind. Ask another admin.")
        body = self.body(FolderImportSerializer)
        path = path_inside(Path(folder.path), body.pop("inside", ""))
        return _answer(_create(folder.project, self.user, [str(path)], body | {"confined": True}), 201)


class LabelPreview(Endpoint):
    @extend_schema(request={"multipart/form-data": LabelTableSerializer}, responses={201: ImportPreviewSerializer})
    def post(self, request: Request, pk: int) -> Response:
        project = self.fetch(Project, pk, admin=True)
        body = self.body(LabelTableSerializer)
        body["manifest"] = body.pop("table")
        return _answer(_create(project, self.user, [], body, labels_only=True), 201)


class OneImportPreview(Endpoint):
    @extend_schema(responses=ImportPreviewSerializer)
    def get(self, request: Request, pk: int) -> Response:
        return _answer(fetch_own_preview(self.user, pk))

    @extend_schema(request=PreviewChangeSerializer, responses=ImportPreviewSerializer)
    def patch(self, request: Request, pk: int) -> Response:
        """The choices are added to the earlier ones."""
        preview = fetch_own_preview(self.user, pk)
        body = self.body(PreviewChangeSerializer, partial=True)
        no_manifest = body.get("no_manifest")
        choices = Choices.pop_from(body)
        if "manifest" in body:
            with saved_uploads([body["manifest"]]) as paths:
                previews.replace_manifest(preview=preview, paths=paths)
        previews.change_preview(preview=preview, choices=choices, no_manifest=no_manifest)
        return _answer(preview)

    @extend_schema(request=PreviewConfirmationSerializer, responses={202: JobSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Confirm the import."""
        preview = fetch_own_preview(self.user, pk)
        job = previews.confirm_preview(preview=preview, **self.body(PreviewConfirmationSerializer))
        return Response(JobSerializer(job).data, 202)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        previews.discard_preview(fetch_own_preview(self.user, pk))
        return Response(status=204)
