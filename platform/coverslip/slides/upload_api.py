"""Resumable uploads: tus 1.0.0 with its creation, checksum and termination extensions."""

from base64 import b64decode
from typing import Any
from uuid import UUID

from django.conf import settings
from django.http import Http404
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.errors import CoverslipError
from coverslip.projects.models import Project
from coverslip.slides import uploads
from coverslip.slides.models import Upload
from coverslip.web.api import Endpoint

VERSION, PIECE = "1.0.0", "application/offset+octet-stream"
ALGORITHMS = ("sha256", "sha1")
CHECKSUM_MISMATCH = 460


def _header(name: str, description: str) -> OpenApiParameter:
    return OpenApiParameter(name, str, OpenApiParameter.HEADER, description=description)


class ArrivingSerializer(serializers.ModelSerializer):
    class Meta:
        model = Upload
        fields = ["id", "name", "stamp", "size", "received"]


class MetadataSerializer(serializers.Serializer):
    filename = serializers.CharField(max_length=1000, trim_whitespace=False)
    stamp = serializers.CharField(max_length=100, default="")


class TusEndpoint(Endpoint):
    @property
    def default_response_headers(self) -> dict[str, str]:
        return {**super().default_response_headers, "Tus-Resumable": VERSION, "Tus-Version": VERSION}

    def count(self, header: str) -> int:
        if not (value := self.request.headers.get(header, "")).isdecimal() or len(value) > 18:
            raise CoverslipError(f"The header {header} has to be a number of bytes.")
        return int(value)

    def refusal(self) -> Response | None:
        if self.request.headers.get("Tus-Resumable") != VERSION:
            return Response({"detail": f"Send the header Tus-Resumable: {VERSION}."}, 412)
        return None


class Uploads(TusEndpoint):
    def options(self, request: Any, *args: Any, **kwargs: Any) -> Response:
        offered = {"Tus-Extension": "creation,checksum,termination", "Tus-Checksum-Algorithm": ",".join(ALGORITHMS)}
        return Response(status=204, headers=offered | {"Tus-Max-Size": str(settings.MAX_SLIDE_BYTES)})

    @extend_schema(responses=ArrivingSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """Your own uploads that have not been imported yet."""
        return self.page(self.fetch(Project, pk, admin=True).uploads.filter(user=self.user), ArrivingSerializer)

    @extend_schema(
        parameters=[_header("Upload-Length", "In bytes."), _header("Upload-Metadata", "`filename`, in Base64.")],
        request=None,
        responses={201: ArrivingSerializer},
    )
    def post(self, request: Request, pk: int) -> Response:
        """Begin a tus upload. The `filename` may have folders."""
        project, size = self.fetch(Project, pk, admin=True), self.count("Upload-Length")
        if refusal := self.refusal():
            return refusal
        try:
            pairs = (pair.strip().partition(" ") for pair in request.headers.get("Upload-Metadata", "").split(","))
            stated = {key: b64decode(value, validate=True).decode() for key, _, value in pairs}
        except ValueError as error:
            raise CoverslipError("The values of Upload-Metadata have to be UTF-8 in Base64.") from error
        metadata = self._validated(MetadataSerializer(data=stated))
        try:
            upload = uploads.begin_upload(
                project=project, by=self.user, name=metadata["filename"], size=size, stamp=metadata["stamp"]
            )
        except CoverslipError as error:
            return Response({"detail": str(error)}, 413 if size > settings.MAX_SLIDE_BYTES else 400)
        return Response(ArrivingSerializer(upload).data, 201, headers={"Location": f"/api/uploads/{upload.pk}/"})


class OneUpload(TusEndpoint):
    def own(self, pk: UUID) -> Upload:
        if (upload := self.fetch(Upload, pk, admin=True)).user != self.user:
            raise Http404
        return upload

    @extend_schema(responses=ArrivingSerializer)
    def get(self, request: Request, pk: UUID) -> Response:
        """How far the upload has come. tus asks the same with HEAD."""
        upload = self.own(pk)
        headers = {"Upload-Offset": str(upload.received), "Upload-Length": str(upload.size)}
        return Response(ArrivingSerializer(upload).data, headers=headers)

    @extend_schema(
        parameters=[_header("Upload-Offset", "In bytes."), _header("Upload-Checksum", "Such as `sha256 BASE64`.")],
        request={PIECE: bytes},
        responses={204: None},
    )
    def patch(self, request: Request, pk: UUID) -> Response:
        """Add a piece. 409: it does not begin where the upload stands. 460: its checksum does not fit."""
        upload, offset = self.own(pk), self.count("Upload-Offset")
        if refusal := self.refusal():
            return refusal
        if request.content_type != PIECE:
            return Response({"detail": f"The content type has to be {PIECE}."}, 415)
        blocks = iter(lambda: request.read(2**20), b"")
        try:
            uploads.add_piece(upload=upload, offset=offset, blocks=blocks, checksum=self._checksum())
        except uploads.WrongOffset:
            return Response({"detail": f"The upload stands at byte {upload.received}."}, 409)
        except uploads.WrongChecksum:
            return Response({"detail": "The piece was damaged on its way. Send it again."}, CHECKSUM_MISMATCH)
        return Response(status=204, headers={"Upload-Offset": str(upload.received)})

    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: UUID) -> Response:
        uploads.discard_upload(self.own(pk))
        return Response(status=204)

    def _checksum(self) -> tuple[str, bytes] | None:
        if "Upload-Checksum" not in self.request.headers:
            return None
        algorithm, _, digest = self.request.headers["Upload-Checksum"].partition(" ")
        try:
            if algorithm in ALGORITHMS:
                return algorithm, b64decode(digest, validate=True)
        except ValueError:
            pass
        raise CoverslipError(f"Upload-Checksum has to be {' or '.join(ALGORITHMS)}, a space, and the digest in Base64.")
