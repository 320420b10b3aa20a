"""Endpoints with which site admins manage accounts."""

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.accounts.api import TokenSerializer
from coverslip.accounts.letters import send_reset_link
from coverslip.accounts.models import User
from coverslip.accounts.people import people_managed_by, update_person
from coverslip.accounts.second_factor import remove_second_factor
from coverslip.accounts.users import revoke_token
from coverslip.errors import CoverslipError
from coverslip.mail.addresses import AddressField
from coverslip.web.api import Endpoint
from coverslip.web.links import link_to_send


class AccountSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    username = serializers.CharField()
    name = serializers.CharField(source="get_full_name")
    email = serializers.CharField()
    active = serializers.BooleanField(source="is_active")
    site_admin = serializers.BooleanField(source="is_superuser")
    password = serializers.BooleanField(source="has_usable_password", help_text="Whether she has one.")
    second_factor = serializers.BooleanField()
    connected = serializers.BooleanField(help_text="Whether she can sign in through the identity provider.")
    last_sign_in = serializers.DateTimeField(source="last_login", allow_null=True)


class AccountChangeSerializer(serializers.Serializer):
    active = serializers.BooleanField(help_text="Deactivating ends her sessions and revokes her tokens.")
    site_admin = serializers.BooleanField()


class ResetOrderSerializer(serializers.Serializer):
    email = AddressField(help_text="The link is mailed there too. This needs a mail server.")


class ResetLinkSerializer(serializers.Serializer):
    link = serializers.CharField(help_text="Shown once. It works once, within 24 hours.")


class People(Endpoint):
    @extend_schema(
        parameters=[OpenApiParameter("q", description="Part of a name.")], responses=AccountSerializer(many=True)
    )
    def get(self, request: Request) -> Response:
        people = people_managed_by(self.user, request.query_params.get("q", ""))
        return self.page(people, AccountSerializer)


class PersonEndpoint(Endpoint):
    def person(self, pk: int) -> User:
        return get_object_or_404(people_managed_by(self.user), pk=pk)


class OnePerson(PersonEndpoint):
    @extend_schema(responses=AccountSerializer)
    def get(self, request: Request, pk: int) -> Response:
        return Response(AccountSerializer(self.person(pk)).data)

    @extend_schema(request=AccountChangeSerializer, responses=AccountSerializer)
    def patch(self, request: Request, pk: int) -> Response:
        person = self.person(pk)
        update_person(user=person, by=self.user, **self.body(AccountChangeSerializer, partial=True))
        return Response(AccountSerializer(person).data)


class PersonResetLink(PersonEndpoint):
    @extend_schema(request=ResetOrderSerializer, responses={201: ResetLinkSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Ends her password, sessions, tokens and connection to the identity provider. Her second factor stays."""
        secret = send_reset_link(user=self.person(pk), by=self.user, **self.body(ResetOrderSerializer))
        link = link_to_send(request, "reset", secret)
        return Response({"link": link}, 201)


class PersonSecondFactor(PersonEndpoint):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        """For somebody who has lost her phone and her recovery codes. It ends her sessions."""
        person = self.person(pk)
        if person == self.user:
            raise CoverslipError("Remove your own second factor on your account page, which asks for your password.")
        remove_second_factor(user=person, by=self.user)
        return Response(status=204)


class PersonTokens(PersonEndpoint):
    @extend_schema(responses=TokenSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        return self.page(self.person(pk).tokens.all(), TokenSerializer)


class OnePersonToken(PersonEndpoint):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int, token_id: int) -> Response:
        token = get_object_or_404(self.person(pk).tokens, pk=token_id)
        revoke_token(token=token, by=self.user)
        return Response(status=204)
