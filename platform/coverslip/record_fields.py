"""Model and serializer fields for `coverslip.records`."""

from typing import Any, Generic

from django.db import models
from django.db.models.fields.json import KeyTransform
from rest_framework import serializers

from coverslip.records import Record, from_json, to_json


class RecordField(models.JSONField[Record, Record], Generic[Record]):
    """A JSON column that is read as a record. Lookups and annotations of its keys still give plain JSON."""

    def __init__(self, record_type: type[Record], **options: Any) -> None:
        self.record_type = record_type
        super().__init__(**options)

    def deconstruct(self) -> Any:
        """Migrations see a plain JSON column, so they do not depend on today's records."""
        name, _, arguments, options = super().deconstruct()
        return name, "django.db.models.JSONField", arguments, options

    def clone(self) -> Any:
        _, _, arguments, options = self.deconstruct()
        return models.JSONField(*arguments, **options)

    def from_db_value(self, value: Any, expression: Any, connection: Any) -> Any:
        document = super().from_db_value(value, expression, connection)
        if document is None or isinstance(expression, KeyTransform):
            return document
        return from_json(document, self.record_type)

    def get_prep_value(self, value: Any) -> Any:
        return super().get_prep_value(to_json(value))


class RecordSerializerField(serializers.JSONField):
    def to_representation(self, value: Any) -> Any:
        return to_json(value)
