"""For the queries that come with every tile: Django takes far longer to write their SQL than to have it run."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any, TypeVar

from django.core.exceptions import EmptyResultSet
from django.db import DEFAULT_DB_ALIAS, connection
from django.db.models import Model, QuerySet

Row = TypeVar("Row", bound=Model)


def first_row(question: Callable[..., QuerySet[Row]], *arguments: Hashable) -> Row | None:
    """The first row of `question(*arguments)`. Only its SQL is remembered: the database is asked every time.

    So the SQL must follow from the arguments alone, and neither from the clock nor from another query's answer.
    """
    try:
        model, compiler, sql, parameters, converters = _compiled(question, *arguments)
    except EmptyResultSet:  # such as for a key too large for its column
        return None
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        rows = cursor.fetchall()
    for values in compiler.apply_converters(rows, converters):
        return model.from_db(DEFAULT_DB_ALIAS, [field.attname for field in model._meta.concrete_fields], values)
    return None


@lru_cache(4096)
def _compiled(question: Callable[..., QuerySet[Any]], *arguments: Hashable) -> tuple[Any, ...]:
    rows = question(*arguments).order_by()[:1]
    compiler = rows.query.get_compiler(rows.db)
    sql, parameters = compiler.as_sql()
    converters = compiler.get_converters([column for column, _, _ in compiler.select or ()])
    return rows.model, compiler, sql, parameters, converters


def with_key(model: type[Row], pk: Hashable) -> QuerySet[Row]:
    return model._default_manager.filter(pk=pk)
