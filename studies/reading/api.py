"""The reader's API. A case has no id here, only its place in the reader's own order."""

from typing import Any
from uuid import UUID

from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.audit.events import record_activity
from coverslip.slides.prediction_exposure import record_exposure
from coverslip.slides.tiles import PLANE_PARAMETER, hide_file_names_in_errors, open_picture, tile_layout, tile_response
from coverslip.web.api import Endpoint, FiniteFloatField
from studies.design.models import Arm, Item
from studies.reading.models import MAX_REMARK_LENGTH, Reading, Reason
from studies.reading.pictures import locked_view_response, object_frame
from studies.reading.voting import (
    cast_vote,
    current_answers,
    current_reasons,
    hand_in,
    item_at,
    slide_at,
    visible_readings,
)

MAX_VOTE_SECONDS = 24 * 3600


class ReasonSerializer(serializers.Serializer):
    reason = serializers.ChoiceField(
        Reason.choices, allow_blank=True, required=False, help_text="Why the case is not classifiable."
    )
    remark = serializers.CharField(
        max_length=MAX_REMARK_LENGTH, allow_blank=True, required=False, help_text="The same in your own words."
    )


class GivenReasonSerializer(ReasonSerializer):
    place = serializers.IntegerField()


class ReadingSerializer(serializers.ModelSerializer):
    study = serializers.CharField(source="reader.study.name")
    question = serializers.CharField(source="reader.study.question")
    instructions = serializers.CharField(source="reader.study.instructions")
    choices = serializers.ListField(child=serializers.CharField(), source="reader.study.choices")
    locked = serializers.BooleanField(source="reader.study.locked")
    state = serializers.CharField(help_text="`open`, `waiting`, `handed-in` or `ended`.")
    answers = serializers.SerializerMethodField(help_text="Yours, at each place. The examples take the first places.")
    reasons = serializers.SerializerMethodField()

    class Meta:
        model = Reading
        fields = [
            "id",
            "study",
            "question",
            "instructions",
            "choices",
            "locked",
            "arm",
            "state",
            "opens_at",
            "examples",
            "answers",
            "reasons",
        ]

    def get_answers(self, reading: Reading) -> list[str | None]:
        return current_answers(reading)

    @extend_schema_field(GivenReasonSerializer(many=True))
    def get_reasons(self, reading: Reading) -> list[dict[str, Any]]:
        return current_reasons(reading)


class HelpSerializer(serializers.Serializer):
    answer = serializers.CharField()
    findings = serializers.ListField(
        child=serializers.JSONField(), help_text="On this slide, as GeoJSON, most confident first."
    )
    counts = serializers.ListField(child=serializers.IntegerField(), help_text="Of findings, on each of `stains`.")


class ShownCaseSerializer(serializers.Serializer):
    layout = serializers.JSONField(allow_null=True, help_text="Of the tiles, unless the view is locked.")
    stains = serializers.ListField(
        child=serializers.CharField(), help_text="Of each slide, if the study shows whole cases. One may be empty."
    )
    planes = serializers.IntegerField()
    caveat = serializers.CharField(help_text="What the file holds that is not shown.")
    view = serializers.ListField(child=serializers.IntegerField(), help_text="x, y, width and height to show first.")
    frame = serializers.ListField(child=serializers.FloatField(), allow_null=True, help_text="Around the object.")
    example = serializers.CharField(allow_null=True, help_text="The answer to a teaching example.")
    model = HelpSerializer(allow_null=True, help_text="In the second arm.")


class VoteSerializer(ReasonSerializer):
    answer = serializers.CharField()
    seconds = FiniteFloatField(min_value=0, max_value=MAX_VOTE_SECONDS, help_text="Since your last vote on the case.")
    request_id = serializers.UUIDField(required=False, help_text="Makes it safe to send the vote again.")
    replaces = serializers.CharField(required=False, help_text="Your vote as you last saw it, if you had one.")


class ReadingEndpoint(Endpoint):
    def reading(self, pk: UUID) -> Any:
        return get_object_or_404(visible_readings(self.user), pk=pk)


class ReadingList(Endpoint):
    @extend_schema(responses=ReadingSerializer(many=True))
    def get(self, request: Request) -> Response:
        """What you have been asked to read."""
        return self.page(visible_readings(self.user), ReadingSerializer)


class ReadingDetail(ReadingEndpoint):
    @extend_schema(responses=ReadingSerializer)
    def get(self, request: Request, pk: UUID) -> Response:
        return Response(ReadingSerializer(self.reading(pk)).data)


class ShownCase(ReadingEndpoint):
    @extend_schema(responses=ShownCaseSerializer)
    def get(self, request: Request, pk: UUID, place: int, number: int = 0) -> Response:
        """Places count from 0, and so do the slides of a case."""
        reading = self.reading(pk)
        item = item_at(reading, place)
        chosen = slide_at(item, number)
        assisted = reading.arm == Arm.ASSISTED
        if assisted and not self.user.guest:
            record_exposure(self.user, {item.slide_id, *item.slides.values_list("slide", flat=True)})
        with hide_file_names_in_errors():
            layout = None if reading.reader.study.locked else tile_layout(chosen.slide)
        shown = {
            "layout": layout,
            "stains": item.slides.values_list("stain", flat=True),
            "planes": chosen.slide.planes,
            "caveat": chosen.slide.caveat,
            "view": chosen.view,
            "frame": object_frame(item.geometry) if item.geometry else None,
            "example": item.truth if item.teaching else None,
            "model": _model_help(item, number) if assisted else None,
        }
        return Response(ShownCaseSerializer(shown).data)


def _model_help(item: Item, number: int) -> dict[str, Any]:
    """The model's answer on the whole case, and its findings on one slide."""
    findings = list(item.slides.values_list("findings", flat=True))
    shown = findings[number] if findings else item.findings
    return {"answer": item.model_answer, "findings": shown, "counts": list(map(len, findings))}


class CasePicture(ReadingEndpoint):
    @extend_schema(parameters=[PLANE_PARAMETER], responses={(200, "image/jpeg"): bytes})
    def get(self, request: Request, pk: UUID, place: int, number: int = 0) -> HttpResponse:
        """The case's `view`, which is all that a locked study shows."""
        reading = self.reading(pk)
        chosen = slide_at(item_at(reading, place), number)
        record_activity(self.user, "viewed slide", chosen.slide)
        with hide_file_names_in_errors():
            reader = open_picture(request, chosen.slide, reading.reader.study.windows)
            return locked_view_response(reader, chosen.view or ())


class CaseTile(ReadingEndpoint):
    @extend_schema(parameters=[PLANE_PARAMETER], responses={(200, "image/jpeg"): bytes})
    def get(
        self, request: Request, pk: UUID, place: int, level: int, column: int, row: int, number: int = 0
    ) -> HttpResponse:
        """Like a slide's tiles. A locked study has none."""
        reading = self.reading(pk)
        if reading.reader.study.locked:
            raise Http404
        slide = slide_at(item_at(reading, place), number).slide
        return tile_response(request, slide, level, column, row, fixed_windows=reading.reader.study.windows)


class CastVote(ReadingEndpoint):
    @extend_schema(request=VoteSerializer, responses={204: None})
    def put(self, request: Request, pk: UUID, place: int) -> Response:
        """Give or change your answer. Earlier ones stay on record."""
        cast_vote(reading=self.reading(pk), place=place, **self.body(VoteSerializer))
        return Response(status=204)


class HandIn(ReadingEndpoint):
    @extend_schema(request=None, responses={204: None})
    def post(self, request: Request, pk: UUID) -> Response:
        """Make your answers final."""
        hand_in(reading=self.reading(pk))
        return Response(status=204)
