from typing import get_args

from rest_framework import serializers

from coverslip.stats import study as stats
from coverslip.web.api import FiniteFloatField


def _optional_text() -> serializers.CharField:
    return serializers.CharField(required=False, allow_blank=True, max_length=5000)


class VoteTableSerializer(serializers.Serializer):
    """The options of `coverslip agreement`."""

    votes = serializers.FileField()
    truth = serializers.FileField(required=False)
    scores = serializers.FileField(required=False)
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
