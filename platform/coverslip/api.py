"""What all API endpoints share."""

import math
from typing import Any, cast

from django.core.exceptions import RequestDataTooBig, TooManyFilesSent
from django.db.models import Model, QuerySet
from rest_framework import exceptions, views
from rest_framework.pagination import PageNumberPagination
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer, FloatField

from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.projects.access import ScopedModel, fetch


class Pages(PageNumberPagination):
    page_size = 100
    page_size_query_param = "page_size"
    max_page_size = 2000


class FiniteFloat(FloatField):
    def to_internal_value(self, data: Any) -> float:
        if not math.isfinite(value := super().to_internal_value(data)):
            self.fail("invalid")
        return value


class Endpoint(views.APIView):
    pagination_class = Pages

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
        return dict(serializer.validated_data)


def handle_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, CoverslipError):
        error = exceptions.ParseError(str(error))
    elif isinstance(error, TooManyFilesSent):
        error = exceptions.ParseError("Too many files at once. Send them in batches of up to 500.")
    elif isinstance(error, RequestDataTooBig):
        error = exceptions.ParseError("The request is too large.")
    return views.exception_handler(error, context)
