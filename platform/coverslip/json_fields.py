"""The base of JSON columns that convert what they read and write."""

from typing import Any, TypeVar

from django.db import models

Value = TypeVar("Value")


class ConvertingJSONField(models.JSONField[Value, Value]):
    """Migrations see a plain JSON column, so they do not depend on today's conversions."""

    def deconstruct(self) -> Any:
        name, _, arguments, options = super().deconstruct()
        return name, "django.db.models.JSONField", arguments, options

    def clone(self) -> Any:
        _, _, arguments, options = self.deconstruct()
        return models.JSONField(*arguments, **options)
