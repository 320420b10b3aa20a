from django.urls import URLPattern

from coverslip.api import Endpoint

API: dict[str, type[Endpoint]] = {}

PAGES: list[URLPattern] = []
