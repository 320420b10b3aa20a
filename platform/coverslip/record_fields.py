"""Model and serializer fields for `coverslip.records`."""

from typing import Any

from django.db.models.fields.json import KeyTransform
from rest_framework import serializers

from coverslip.json_fields import ConvertingJSONField
from coverslip.records import Record, from_json, to_json


class RecordField(ConvertingJSONField[Record]):
    """A JSON column that is read as a record. Lookups and annotations of its keys still give plain JSON."""

    def __init__(self, record_type: type[Record], **options: Any) -> None:
        self.record_type = record_type
        super().__init__(**options)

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
