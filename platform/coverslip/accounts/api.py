"""Endpoints for a user's own API tokens."""

from django.core.exceptions import PermissionDenied
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.accounts.models import Token
from coverslip.accounts.users import create_token, revoke_token
from coverslip.web.api import Endpoint


class TokenSerializer(serializers.ModelSerializer):
    expires_at = serializers.DateTimeField(read_only=True)

    class Meta:
        model = Token
        fields = ["id", "name", "created_at", "expires_at"]


class NewTokenSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    expires_at = serializers.DateTimeField()
    secret = serializers.CharField(help_text="Shown once. Send it as `Authorization: Token SECRET`.")


class Tokens(Endpoint):
    @extend_schema(responses=TokenSerializer(many=True))
    def get(self, request: Request) -> Response:
        return self.page(self.user.tokens.all(), TokenSerializer)

    @extend_schema(request=TokenSerializer, responses={201: NewTokenSerializer})
    def post(self, request: Request) -> Response:
        """Create a token. This needs a session, so that a leaked token cannot create one that outlasts it."""
        if request.auth:
            raise PermissionDenied("A token cannot create another. Sign in and create it on your account page.")
        token, secret = create_token(user=self.user, **self.body(TokenSerializer))
        return Response({"id": token.pk, "expires_at": token.expires_at, "secret": secret}, 201)


class OneToken(Endpoint):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        revoke_token(token=get_object_or_404(self.user.tokens, pk=pk), by=self.user)
        return Response(status=204)
