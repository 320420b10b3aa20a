"""The parameters of a plan, which its page and its endpoint share, and what the endpoints answer."""

from typing import Any

from django.http import QueryDict
from rest_framework import serializers

from annotations.teamwork.api import ShareSerializer
from coverslip.wording import listed
from coverslip_ops.catalog.api import SlideQuerySerializer
from coverslip_ops.catalog.slide_list import is_list_parameter
from coverslip_ops.work.planning import Scope
from coverslip_ops.work.steps import StepKind


class PlanQuerySerializer(serializers.Serializer):
    slides = serializers.ListField(child=serializers.IntegerField(), default=list)
    cases = serializers.ListField(child=serializers.IntegerField(), default=list)
    filter = serializers.CharField(
        default="",
        allow_blank=True,
        help_text="A query of the slide list, such as `label=none&split=train`, in place of `slides` and `cases`. "
        "Without any of the three, all slides are meant.",
    )
    whole_cases = serializers.BooleanField(default=False, help_text="Add the other slides of the same cases.")
    people = serializers.ListField(
        child=serializers.IntegerField(), default=list, help_text="Users' ids. Without any, the slides are taken back."
    )
    scope = serializers.ChoiceField(
        Scope.values,
        required=False,
        help_text="`free` (the default) leaves every slide with its owner, and `unfinished` only the finished ones.",
    )

    def validate_filter(self, text: str) -> dict[str, Any]:
        """A misspelt name is refused, since it would otherwise match every slide."""
        query = QueryDict(text)
        serializer = SlideQuerySerializer(data=query)
        unknown = [name for name in query if not is_list_parameter(name)]
        if unknown:
            raise serializers.ValidationError(f"The slide list has no filter {listed(unknown)}.")
        serializer.is_valid(raise_exception=True)
        return dict(serializer.validated_data)

    def validate(self, data: dict[str, Any]) -> dict[str, Any]:
        data["query"] = data.pop("filter")
        if data["query"] and (data["slides"] or data["cases"]):
            raise serializers.ValidationError({"filter": "Name slides and cases, or give a filter, but not both."})
        return data


class PlanSerializer(serializers.Serializer):
    shares = ShareSerializer(many=True)
    seen = serializers.CharField()
    finished_too = serializers.BooleanField()


class WorkStepSerializer(serializers.Serializer):
    kind = serializers.CharField(help_text=", ".join(StepKind))
    project = serializers.IntegerField(source="project_id")
    id = serializers.CharField(help_text="Of the slide, blind outlining, study or note.")
    path = serializers.CharField(help_text="The page where it is done.")
