"""Endpoints for people's addresses, and for trying the mail server."""

from django.core.exceptions import PermissionDenied
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.accounts.models import User
from coverslip.accounts.people_api import PersonEndpoint
from coverslip.errors import CoverslipError
from coverslip.mail.addresses import AddressField
from coverslip.mail.letters import queue_test_mail
from coverslip.mail.personal import change_mail_settings
from coverslip.web.api import Endpoint


class MailSettingsSerializer(serializers.Serializer):
    email = AddressField(help_text="Empty for none.")
    wants_mail = serializers.BooleanField(help_text="Whether notifications and reminders are mailed.")


class TestMailSerializer(serializers.Serializer):
    email = AddressField(help_text="Where to send it.", required=True)


def _lock_user(user: User) -> None:
    user.refresh_from_db(from_queryset=User.objects.select_for_update(no_key=True))


def _change(endpoint: Endpoint, user: User) -> Response:
    with endpoint.editing(user, MailSettingsSerializer, lock=_lock_user) as changes:
        change_mail_settings(user=user, by=endpoint.user, **changes)
    return Response(MailSettingsSerializer(user).data)


class OwnMail(Endpoint):
    @extend_schema(responses=MailSettingsSerializer)
    def get(self, request: Request) -> Response:
        return Response(MailSettingsSerializer(self.user).data)

    @extend_schema(request=MailSettingsSerializer, responses=MailSettingsSerializer)
    def patch(self, request: Request) -> Response:
        if self.user.guest:
            raise CoverslipError("Mail to a reader from outside goes with her link. Ask the study's organisers.")
        return _change(self, self.user)


class PersonMail(PersonEndpoint):
    @extend_schema(request=MailSettingsSerializer, responses=MailSettingsSerializer)
    def patch(self, request: Request, pk: int) -> Response:
        return _change(self, self.person(pk))


class TestMail(Endpoint):
    @extend_schema(request=TestMailSerializer, responses={202: None})
    def post(self, request: Request) -> Response:
        """A worker sends it. `GET /api/system/` tells of a failure."""
        if not self.user.is_superuser:
            raise PermissionDenied("Only a site admin can send a test mail.")
        queue_test_mail(address=self.body(TestMailSerializer)["email"], by=self.user)
        return Response(status=202)
