"""The API that reports the state of the installation."""

from django.core.exceptions import PermissionDenied
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.accounts.models import User
from coverslip.web.api import Endpoint
from coverslip_ops.backup.last_backup import last_backup
from coverslip_ops.doctor.checks import Check, quick_checks


class CheckSerializer(serializers.Serializer):
    name = serializers.CharField()
    summary = serializers.CharField()
    problems = serializers.ListField(child=serializers.CharField())
    notes = serializers.ListField(child=serializers.CharField())


class SystemSerializer(serializers.Serializer):
    ok = serializers.BooleanField()
    last_backup_at = serializers.DateTimeField(allow_null=True)
    checks = CheckSerializer(many=True)


def checks_for_admin(user: User) -> list[Check]:
    if not user.is_superuser:
        raise PermissionDenied("Only a site admin can see the state of the installation.")
    return quick_checks()


class System(Endpoint):
    @extend_schema(responses=SystemSerializer)
    def get(self, request: Request) -> Response:
        """What `coverslip doctor` checks, but for the stored files."""
        checks = checks_for_admin(self.user)
        last = last_backup()
        state = {
            "ok": not any(check.problems for check in checks),
            "last_backup_at": last.made_at if last else None,
            "checks": checks,
        }
        return Response(SystemSerializer(state).data)
