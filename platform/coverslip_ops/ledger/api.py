"""The API with which a site admin confirms people after a restore."""

from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.accounts.models import User
from coverslip.web.api import Endpoint
from coverslip_ops.ledger.closure import confirm_people, unconfirmed_people


class HeldRoleSerializer(serializers.Serializer):
    project = serializers.CharField(source="project.name")
    role = serializers.CharField()


class UnconfirmedPersonSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    username = serializers.CharField()
    name = serializers.CharField(source="get_full_name")
    site_admin = serializers.BooleanField(source="is_superuser")
    roles = HeldRoleSerializer(source="memberships", many=True)


class ConfirmedPeopleSerializer(serializers.Serializer):
    people = serializers.ListField(
        child=serializers.IntegerField(),
        allow_empty=False,
        max_length=10_000,
        error_messages=dict.fromkeys(("required", "empty"), "Tick the people who should have access."),
    )


def people_to_confirm_by(user: User) -> QuerySet[User]:
    if not user.is_superuser:
        raise PermissionDenied("Only a site admin can confirm people.")
    return unconfirmed_people()


class UnconfirmedPeople(Endpoint):
    @extend_schema(responses=UnconfirmedPersonSerializer(many=True))
    def get(self, request: Request) -> Response:
        """Who has no access since a restore, and what each would have."""
        return self.page(people_to_confirm_by(self.user), UnconfirmedPersonSerializer)

    @extend_schema(request=ConfirmedPeopleSerializer, responses={204: None})
    def post(self, request: Request) -> Response:
        """Give these people their access back. To refuse somebody, deactivate her account."""
        people_to_confirm_by(self.user)
        confirm_people(user_ids=self.body(ConfirmedPeopleSerializer)["people"], by=self.user)
        return Response(status=204)
