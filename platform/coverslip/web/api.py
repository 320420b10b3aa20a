"""What all API endpoints share."""

import math
import re
from typing import Any, cast

from django.core.exceptions import RequestDataTooBig, TooManyFilesSent
from django.db.models import Model, QuerySet
from rest_framework import exceptions, parsers, views
from rest_framework.pagination import PageNumberPagination
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer, FloatField

from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.projects.access import ScopedModel, fetch

DEEPEST = 32
TOO_DEEP = f"The JSON is nested more than {DEEPEST} levels deep."
UNSTORABLE = re.compile(r"[\0\ud800-\udfff]")


class Pages(PageNumberPagination):
    page_size = 100
    page_size_query_param = "page_size"
    max_page_size = 2000


class FiniteFloat(FloatField):
    def to_internal_value(self, data: Any) -> float:
        if not math.isfinite(value := super().to_internal_value(data)):
            self.fail("invalid")
        return value


class JSONParser(parsers.JSONParser):
    def parse(self, *arguments: Any, **options: Any) -> Any:
        try:
            document = super().parse(*arguments, **options)
        except RecursionError:
            raise exceptions.ParseError(TOO_DEEP) from None
        require_storable(document)  # before a field's message can quote it
        return document


def require_storable(value: Any) -> None:
    """Refuses what JSON and forms can carry, but one of the databases or UTF-8 cannot."""
    level = [value]
    for _ in range(DEEPEST):
        below: list[Any] = []
        for each in level:
            if isinstance(each, float):
                continue
            if isinstance(each, list | dict):
                below += [*each, *each.values()] if isinstance(each, dict) else each
            elif isinstance(each, str) and (found := UNSTORABLE.search(each)):
                raise exceptions.ParseError(f"Text cannot hold the character U+{ord(found[0]):04X}.")
            elif isinstance(each, int) and abs(each) >= 2**63:
                raise exceptions.ParseError("A whole number is too large.")
        if not (level := below):
            return
    raise exceptions.ParseError(TOO_DEEP)


class Endpoint(views.APIView):
    pagination_class = Pages
    parser_classes = (JSONParser, parsers.FormParser, parsers.MultiPartParser)

    @property
    def user(self) -> User:
        return cast(User, self.request.user)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        # A page's waiting edits must not be saved in the name of whoever signed in next.
        if request.headers.get("X-Coverslip-User", str(self.user.pk)) != str(self.user.pk):
            raise exceptions.NotAuthenticated("Somebody else is signed in now.")

    def fetch(self, model: type[ScopedModel], pk: object, *, admin: bool = False) -> ScopedModel:
        return fetch(self.user, model, pk, admin=admin)

    def body(self, serializer: type[BaseSerializer[Any]], **options: Any) -> dict[str, Any]:
        return self._validated(serializer(data=self.request.data, **options))

    def query(self, serializer: type[BaseSerializer[Any]]) -> dict[str, Any]:
        return self._validated(serializer(data=self.request.query_params))

    def page(self, rows: QuerySet[Model], serializer: type[BaseSerializer[Any]]) -> Response:
        pages = Pages()
        return pages.get_paginated_response(serializer(pages.paginate_queryset(rows, self.request), many=True).data)

    @staticmethod
    def _validated(serializer: BaseSerializer[Any]) -> dict[str, Any]:
        serializer.is_valid(raise_exception=True)
        require_storable(validated := dict(serializer.validated_data))
        return validated


def handle_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, CoverslipError):
        error = exceptions.ParseError(str(error))
    elif isinstance(error, TooManyFilesSent):
        error = exceptions.ParseError("Too many files at once. Send them in batches of up to 500.")
    elif isinstance(error, RequestDataTooBig):
        error = exceptions.ParseError("The request is too large.")
    return views.exception_handler(error, context)
