"""The only place where the files of a form reach the disk, which the database shares."""

from typing import Any

from django.core.exceptions import PermissionDenied
from django.core.files.uploadhandler import TemporaryFileUploadHandler
from django.http import HttpRequest

from coverslip.errors import CoverslipError
from coverslip.projects.models import Role
from coverslip.storage.disk_space import require_disk_space


class AdminsUploadHandler(TemporaryFileUploadHandler):
    """Takes files only from admins, as nobody else has a form with one, and only while the disk has room.

    The check of the CSRF token reads a form before its view has checked anything.
    """

    request: HttpRequest

    def new_file(self, *arguments: Any, **options: Any) -> None:
        user = self.request.user
        if not user.is_authenticated or not (user.is_superuser or user.memberships.filter(role=Role.ADMIN).exists()):
            raise PermissionDenied("Only a project's admins can upload files.")
        super().new_file(*arguments, **options)

    def receive_data_chunk(self, raw_data: bytes, start: int) -> None:
        try:
            require_disk_space(len(raw_data))
        except CoverslipError as error:
            self.upload_interrupted()
            raise CoverslipError(f"The files cannot be uploaded: {error}.") from error
        super().receive_data_chunk(raw_data, start)
