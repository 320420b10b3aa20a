"""Caches the SQL of the queries that come with every tile. Django takes far longer to compile them than to run them."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from django.core.exceptions import EmptyResultSet
from django.db import DEFAULT_DB_ALIAS, connection
from django.db.models import Model, QuerySet

Row = TypeVar("Row", bound=Model)


class _CompiledQuery(NamedTuple):
    model: Any
    compiler: Any
    sql: str
    parameters: Any
    converters: Any


def first_row(make_queryset: Callable[..., QuerySet[Row]], *arguments: Hashable) -> Row | None:
    """The first row of `make_queryset(*arguments)`. The query is compiled once, but runs on every call.

    So the SQL must follow from the arguments alone, and neither from the clock nor from another query's answer.
    """
    try:
        query = _compile(make_queryset, *arguments)
    except EmptyResultSet:  # such as for a key too large for its column
        return None
    with connection.cursor() as cursor:
        cursor.execute(query.sql, query.parameters)
        rows = cursor.fetchall()
    if not rows:
        return None
    values = next(query.compiler.apply_converters(rows, query.converters))
    field_names = [field.attname for field in query.model._meta.concrete_fields]
    return query.model.from_db(DEFAULT_DB_ALIAS, field_names, values)


@lru_cache(4096)
def _compile(make_queryset: Callable[..., QuerySet[Any]], *arguments: Hashable) -> _CompiledQuery:
    queryset = make_queryset(*arguments).order_by()[:1]
    compiler = queryset.query.get_compiler(queryset.db)
    sql, parameters = compiler.as_sql()
    columns = [column for column, _, _ in compiler.select or ()]
    return _CompiledQuery(queryset.model, compiler, sql, parameters, compiler.get_converters(columns))


def filter_by_pk(model: type[Row], pk: Hashable) -> QuerySet[Row]:
    """A queryset of the row with this primary key, to pass to `first_row`."""
    return model._default_manager.filter(pk=pk)
