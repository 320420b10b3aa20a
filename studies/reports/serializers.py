from typing import Any, get_args

from rest_framework import serializers

from coverslip.stats import study as stats
from coverslip.web.api import FiniteFloatField
from studies.reports.analysis_options import TABLES


def _optional_text() -> serializers.CharField:
    return serializers.CharField(required=False, allow_blank=True, max_length=5000)


class PairsField(serializers.ListField):
    """`NAME=VALUE,...` as one text or as several, such as one from each menu of a form."""

    child = serializers.CharField(allow_blank=True, max_length=5000)

    def to_internal_value(self, data: Any) -> Any:
        return ",".join(super().to_internal_value(data))


class VoteTableSerializer(serializers.Serializer):
    """The options of `coverslip agreement`."""

    votes = serializers.FileField(required=False, help_text="A new analysis needs it.")
    truth = serializers.FileField(required=False)
    scores = serializers.FileField(required=False)
    assisted = serializers.FileField(required=False)
    adjudications = serializers.FileField(required=False)
    left_out = serializers.ListField(
        child=serializers.ChoiceField(TABLES[1:]), default=list, help_text="Tables to go on without, when run again."
    )
    confirm = serializers.BooleanField(
        default=False, help_text="Only read the votes. The job's result then has their `contents`, and no report."
    )
    roles = PairsField(required=False)
    meanings = PairsField(required=False)
    scale = serializers.ChoiceField(["nominal", "ordinal"], required=False)
    order = _optional_text()
    unordered = _optional_text()
    positive = _optional_text()
    not_classifiable = _optional_text()
    groups = _optional_text()
    flagged = _optional_text()
    title = _optional_text()
    ratings = serializers.BooleanField(required=False)
    threshold = FiniteFloatField(required=False)
    consensus = serializers.ChoiceField(get_args(stats.ConsensusMethod), required=False)
    reference = serializers.ChoiceField(get_args(stats.Reference), required=False)
    endpoint = serializers.ChoiceField(get_args(stats.Endpoint), required=False)
    margin = FiniteFloatField(required=False, min_value=0, max_value=0.99)
    prevalence = FiniteFloatField(required=False, min_value=0, max_value=1)
    balanced = serializers.BooleanField(required=False)
