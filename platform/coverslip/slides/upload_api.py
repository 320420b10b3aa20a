"""Endpoints for resumable uploads: tus 1.0.0 with its creation, checksum and termination extensions."""

from base64 import b64decode
from contextlib import suppress
from typing import Any
from uuid import UUID

from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponseBase
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.errors import CoverslipError
from coverslip.projects.models import Project
from coverslip.slides import uploads
from coverslip.slides.models import Upload
from coverslip.web.api import Endpoint

VERSION = "1.0.0"
PIECE_CONTENT_TYPE = "application/offset+octet-stream"
ALGORITHMS = ("sha256", "sha1")
CHECKSUM_MISMATCH = 460


def _header(name: str, description: str) -> OpenApiParameter:
    return OpenApiParameter(name, str, OpenApiParameter.HEADER, description=description)


def _parse_metadata(header: str) -> dict[str, str]:
    """`Upload-Metadata` holds pairs with commas between: a key, a space, and a value in Base64."""
    metadata = {}
    for pair in header.split(","):
        key, _, value = pair.strip().partition(" ")
        try:
            metadata[key] = b64decode(value, validate=True).decode()
        except ValueError as error:
            raise CoverslipError("The values of Upload-Metadata have to be UTF-8 in Base64.") from error
    return metadata


class ArrivingSerializer(serializers.ModelSerializer):
    class Meta:
        model = Upload
        fields = ["id", "name", "stamp", "size", "received"]


class MetadataSerializer(serializers.Serializer):
    filename = serializers.CharField(max_length=1000, trim_whitespace=False)
    stamp = serializers.CharField(max_length=100, default="")


class TusEndpoint(Endpoint):
    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        # For clients and proxies that know no PATCH. A GET must stay one, as it is not checked for CSRF.
        if request.method == "POST":
            request.method = request.headers.get("X-HTTP-Method-Override", "POST").upper()
        return super().dispatch(request, *args, **kwargs)

    @property
    def default_response_headers(self) -> dict[str, str]:
        return {**super().default_response_headers, "Tus-Resumable": VERSION, "Tus-Version": VERSION}

    def byte_count(self, header: str) -> int:
        value = self.request.headers.get(header, "")
        if not value.isdecimal() or len(value) > 18:
            raise CoverslipError(f"The header {header} has to be a number of bytes.")
        return int(value)

    def version_refusal(self) -> Response | None:
        """The answer to a client that does not speak this version of tus."""
        if self.request.headers.get("Tus-Resumable") != VERSION:
            return Response({"detail": f"Send the header Tus-Resumable: {VERSION}."}, 412)
        return None


class Uploads(TusEndpoint):
    def options(self, request: Any, *args: Any, **kwargs: Any) -> Response:
        headers = {
            "Tus-Extension": "creation,checksum,termination",
            "Tus-Checksum-Algorithm": ",".join(ALGORITHMS),
            "Tus-Max-Size": str(settings.MAX_SLIDE_BYTES),
        }
        return Response(status=204, headers=headers)

    @extend_schema(responses=ArrivingSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """Your own uploads that have not been imported yet."""
        project = self.fetch(Project, pk, admin=True)
        return self.page(project.uploads.filter(user=self.user), ArrivingSerializer)

    @extend_schema(
        parameters=[_header("Upload-Length", "In bytes."), _header("Upload-Metadata", "`filename`, in Base64.")],
        request=None,
        responses={201: ArrivingSerializer},
    )
    def post(self, request: Request, pk: int) -> Response:
        """Begin a tus upload. The `filename` may have folders."""
        project = self.fetch(Project, pk, admin=True)
        size = self.byte_count("Upload-Length")
        if refusal := self.version_refusal():
            return refusal
        stated = _parse_metadata(request.headers.get("Upload-Metadata", ""))
        metadata = self._validated(MetadataSerializer(data=stated))
        try:
            upload = uploads.begin_upload(
                project=project, by=self.user, name=metadata["filename"], size=size, stamp=metadata["stamp"]
            )
        except CoverslipError as error:
            status = 413 if size > settings.MAX_SLIDE_BYTES else 400
            return Response({"detail": str(error)}, status)
        return Response(ArrivingSerializer(upload).data, 201, headers={"Location": f"/api/uploads/{upload.pk}/"})


class OneUpload(TusEndpoint):
    def fetch_own_upload(self, pk: UUID) -> Upload:
        upload = self.fetch(Upload, pk, admin=True)
        if upload.user != self.user:
            raise Http404
        return upload

    @extend_schema(responses=ArrivingSerializer)
    def get(self, request: Request, pk: UUID) -> Response:
        """How far the upload has come. tus asks the same with HEAD."""
        upload = self.fetch_own_upload(pk)
        headers = {"Upload-Offset": str(upload.received), "Upload-Length": str(upload.size)}
        return Response(ArrivingSerializer(upload).data, headers=headers)

    @extend_schema(
        parameters=[_header("Upload-Offset", "In bytes."), _header("Upload-Checksum", "Such as `sha256 BASE64`.")],
        request={PIECE_CONTENT_TYPE: bytes},
        responses={204: None},
    )
    def patch(self, request: Request, pk: UUID) -> Response:
        """Add a piece. 409: it does not begin where the upload stands. 460: its checksum does not fit."""
        upload = self.fetch_own_upload(pk)
        offset = self.byte_count("Upload-Offset")
        if refusal := self.version_refusal():
            return refusal
        if request.content_type != PIECE_CONTENT_TYPE:
            return Response({"detail": f"The content type has to be {PIECE_CONTENT_TYPE}."}, 415)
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
        uploads.discard_upload(self.fetch_own_upload(pk))
        return Response(status=204)

    def _checksum(self) -> uploads.Checksum | None:
        if "Upload-Checksum" not in self.request.headers:
            return None
        algorithm, _, digest = self.request.headers["Upload-Checksum"].partition(" ")
        if algorithm in ALGORITHMS:
            with suppress(ValueError):
                return uploads.Checksum(algorithm, b64decode(digest, validate=True))
        raise CoverslipError(f"Upload-Checksum has to be {' or '.join(ALGORITHMS)}, a space, and the digest in Base64.")
