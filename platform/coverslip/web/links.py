"""The addresses of links that are sent to other people."""

from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse
from rest_framework.request import Request


def site_address(request: HttpRequest | Request) -> str:
    """The public address if there is one. An admin who sits at the server may well use another."""
    return settings.PUBLIC_URL or request.build_absolute_uri("/").removesuffix("/")


def link_to_send(request: HttpRequest | Request, route: str, secret: str) -> str:
    return site_address(request) + reverse(route, args=[secret])
