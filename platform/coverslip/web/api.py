"""The base class of API endpoints, with their pagination, parsing and error handling."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

from django.core.exceptions import RequestDataTooBig, TooManyFilesSent
from django.db import transaction
from django.db.models import Model, QuerySet
from django.http import UnreadablePostError
from rest_framework import exceptions, parsers, views
from rest_framework.pagination import PageNumberPagination
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer, FloatField, Serializer

from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.outages import CUT_OFF
from coverslip.projects.access import ScopedModel, fetch, lock_row
from coverslip.web.edits import SeenSerializer, refuse_stale_edit

MAX_DEPTH = 32
TOO_DEEP = f"The JSON is nested more than {MAX_DEPTH} levels deep."
UNSTORABLE_CHARACTER = re.compile(r"[\0\ud800-\udfff]")


class ApiPagination(PageNumberPagination):
    page_size = 100
    page_size_query_param = "page_size"
    max_page_size = 2000


class FiniteFloatField(FloatField):
    """A float field that refuses NaN and infinity."""

    def to_internal_value(self, data: Any) -> float:
        value = super().to_internal_value(data)
        if not math.isfinite(value):
            self.fail("invalid")
        return value


class StorableJSONParser(parsers.JSONParser):
    def parse(self, *arguments: Any, **options: Any) -> Any:
        try:
            document = super().parse(*arguments, **options)
        except RecursionError:
            raise exceptions.ParseError(TOO_DEEP) from None
        require_storable(document)  # before a field's message can quote it
        return document


def require_storable(document: Any) -> None:
    """Refuse values that JSON and forms can carry, but that one of the databases or UTF-8 cannot."""
    level = [document]
    for _ in range(MAX_DEPTH):
        next_level: list[Any] = []
        for value in level:
            if isinstance(value, float):  # first, since coordinates are most of a large request
                continue
            if isinstance(value, list):
                next_level.extend(value)
            elif isinstance(value, dict):
                next_level.extend(value.keys())
                next_level.extend(value.values())
            else:
                _require_storable_scalar(value)
        if not next_level:
            return
        level = next_level
    raise exceptions.ParseError(TOO_DEEP)


def _require_storable_scalar(value: Any) -> None:
    if isinstance(value, str):
        match = UNSTORABLE_CHARACTER.search(value)
        if match:
            raise exceptions.ParseError(f"Text cannot hold the character U+{ord(match[0]):04X}.")
    elif isinstance(value, int) and abs(value) >= 2**63:
        raise exceptions.ParseError("A whole number is too large.")


# It has no docstring, which the API schema would show for every endpoint that lacks its own.
class Endpoint(views.APIView):
    pagination_class = ApiPagination
    parser_classes = (StorableJSONParser, parsers.FormParser, parsers.MultiPartParser)

    @property
    def user(self) -> User:
        return cast(User, self.request.user)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        # A page's waiting edits must not be saved in the name of whoever signed in next.
        expected_user = request.headers.get("X-Coverslip-User")
        if expected_user is not None and expected_user != str(self.user.pk):
            raise exceptions.NotAuthenticated("Somebody else is signed in now.")

    def fetch(self, model: type[ScopedModel], pk: object, *, admin: bool = False) -> ScopedModel:
        """The object, if the user may see it or, with `admin`, manage it."""
        return fetch(self.user, model, pk, admin=admin)

    def body(self, serializer: type[BaseSerializer[Any]], **options: Any) -> dict[str, Any]:
        """The validated body of the request."""
        return self._validated(serializer(data=self.request.data, **options))

    def seen(self) -> dict[str, Any]:
        """The values that the user says she saw, by field."""
        return self.body(SeenSerializer).get("seen", {})

    @contextmanager
    def editing(
        self, row: Model, serializer: type[Serializer], *, lock: Callable[[Any], None] = lock_row
    ) -> Iterator[dict[str, Any]]:
        """A transaction for changing a row, which `lock` locks and reads afresh. It yields the request's changes.

        They are refused if they would replace a value that the user has not seen.
        """
        changes = self.body(serializer, partial=self.request.method == "PATCH")
        seen = self.seen()
        with transaction.atomic():
            lock(row)
            refuse_stale_edit(row, serializer, changes, seen)
            yield changes

    def query(self, serializer: type[BaseSerializer[Any]]) -> dict[str, Any]:
        """The validated query parameters."""
        return self._validated(serializer(data=self.request.query_params))

    def page(self, rows: QuerySet[Model] | Sequence[Any], serializer: type[BaseSerializer[Any]]) -> Response:
        """A response with the requested page of the rows."""
        paginator = ApiPagination()
        page = paginator.paginate_queryset(rows, self.request)
        return paginator.get_paginated_response(serializer(page, many=True).data)

    @staticmethod
    def _validated(serializer: BaseSerializer[Any]) -> dict[str, Any]:
        serializer.is_valid(raise_exception=True)
        validated = dict(serializer.validated_data)
        require_storable(validated)
        return validated


def handle_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    """DRF's exception handler, which also answers Coverslip's refusals and Django's size limits with 400."""
    if isinstance(error, CoverslipError):
        error = exceptions.ParseError(str(error))
    elif isinstance(error, TooManyFilesSent):
        error = exceptions.ParseError("Too many files at once. Send them in batches of up to 500.")
    elif isinstance(error, UnreadablePostError):
        error = exceptions.ParseError(CUT_OFF)
    elif isinstance(error, RequestDataTooBig):
        error = exceptions.ParseError("The request is too large.")
    return views.exception_handler(error, context)
