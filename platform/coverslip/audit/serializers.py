"""The filters and the events of the audit API."""

from datetime import date

from django.core.validators import MaxValueValidator, MinValueValidator
from rest_framework import serializers

from coverslip.audit.models import EventKind
from coverslip.web.api import ApiPagination


def _id_field(help_text: str) -> serializers.IntegerField:
    return serializers.IntegerField(required=False, min_value=1, max_value=2**63 - 1, help_text=help_text)


def _day_field() -> serializers.DateField:
    limits = [MinValueValidator(date(2000, 1, 1)), MaxValueValidator(date(2999, 1, 1))]
    return serializers.DateField(required=False, validators=limits, help_text="This day counts too.")


class TrailQuerySerializer(serializers.Serializer):
    person = _id_field("An account's id.")
    kind = serializers.ChoiceField(EventKind.choices, required=False, allow_blank=True)
    name = serializers.CharField(required=False, allow_blank=True, help_text="The whole name of a slide or a case.")
    case = _id_field("A case's id, which also finds one that has been erased.")
    since = _day_field()
    until = _day_field()


class EventQuerySerializer(TrailQuerySerializer):
    before = _id_field("Only events older than the one with this id.")
    page_size = serializers.IntegerField(
        default=ApiPagination.page_size, min_value=1, max_value=ApiPagination.max_page_size
    )


class EventSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    at = serializers.DateTimeField()
    actor = serializers.CharField(allow_null=True, help_text="Null: a command, or Coverslip itself.")
    username = serializers.CharField(allow_null=True)
    project = serializers.CharField(allow_null=True)
    kind = serializers.CharField(help_text=", ".join(EventKind.values))
    action = serializers.CharField()
    sentence = serializers.CharField()
    subject_type = serializers.CharField()
    subject_id = serializers.CharField(allow_null=True, help_text="Null while you judge that slide blind.")
    case = serializers.IntegerField(allow_null=True)
    details = serializers.DictField()


class EventPageSerializer(serializers.Serializer):
    next = serializers.CharField(allow_null=True, help_text="The address of the older events.")
    results = EventSerializer(many=True)
