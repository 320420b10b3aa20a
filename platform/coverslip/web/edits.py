"""Refusing a change to a field that somebody else has changed since the user saw it.

A request may carry `seen`: the values of the fields as the API had shown them. Only those that it changes count.
"""

from collections.abc import Mapping
from typing import Any

from django.db.models import Model
from rest_framework import exceptions, serializers

from coverslip.wording import listed

LONGEST_QUOTE = 200
# For the fields whose names a doctor would not know.
FIELD_LABELS = {
    "cell_px": "cell size",
    "gate_margin": "margin",
    "incidence": "share of positive samples",
    "is_learnt": "the model learns it",
    "is_target": "counts towards positive",
    "lab": "laboratory",
    "mpp": "pixel size",
    "round_after": "corrections before a round",
    "scale": "kind of answer",
    "shows_names": "annotators see names",
}


class SeenSerializer(serializers.Serializer):
    seen = serializers.JSONField(required=False)

    def validate_seen(self, seen: Any) -> dict[str, Any]:
        if not isinstance(seen, dict):
            raise serializers.ValidationError("Give a JSON object with the values that you saw.")
        return seen


class StaleEdit(exceptions.APIException):
    """Its answer has the `current` values of the fields in conflict."""

    status_code = 409

    def __init__(self, current: Mapping[str, Any], phrases: list[str]) -> None:
        super().__init__()
        sentence = f"Nothing was saved, because this was changed after you saw it: {listed(phrases)}."
        self.detail = {"detail": sentence, "current": current}  # type: ignore[assignment]


def conflicts(wanted: Mapping[str, Any], seen: Mapping[str, Any], stored: Mapping[str, Any]) -> dict[str, Any]:
    """The stored values that the change would replace unseen. Two people who want the same do not conflict."""
    checked = [name for name in wanted if name in seen and name in stored]
    return {name: stored[name] for name in checked if stored[name] not in (seen[name], wanted[name])}


def refuse_stale_edit(
    row: Model, serializer: type[serializers.Serializer], changes: Mapping[str, Any], seen: Mapping[str, Any]
) -> None:
    """`changes` are the serializer's validated data. Call with the row locked and read afresh."""
    shown = serializer(row)
    wanted = {}
    for name, value in changes.items():
        wanted[name] = None if value is None else shown.fields[name].to_representation(value)
    current = conflicts(wanted, seen, shown.data)
    if current:
        raise StaleEdit(current, [_describe_field(row, name) for name in current])


def _describe_field(row: Model, name: str) -> str:
    label = FIELD_LABELS.get(name, name.replace("_", " "))
    display = getattr(row, f"get_{name}_display", None)
    value = display() if display else getattr(row, name)
    return f"“{label}” is now {describe_value(value)}"


def describe_value(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, dict):
        value = [f"{name} → {meaning}" for name, meaning in value.items()]
    if isinstance(value, list):
        value = ", ".join(value)
    return "empty" if value in (None, "") else f"“{str(value)[:LONGEST_QUOTE]}”"
