"""Endpoints that hand out review items and take their answers. The API calls them spots."""

from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotations.shapes.geometry import from_geojson
from coverslip.projects.models import Project
from coverslip.slides.crops import CropSquare
from coverslip.web.api import Endpoint
from training.review.answers import StaleAnswer, answer_review_items
from training.review.handout import count_reserved_by_others, handed_out_items, present_spots, take_review_items
from training.review.models import Answer
from training.review.spots import Spot

MAX_ITEMS = 200


class FrameSerializer(serializers.Serializer):
    x = serializers.IntegerField()
    y = serializers.IntegerField()
    side = serializers.IntegerField()
    picture = serializers.CharField(help_text="The address of its picture.")
    link = serializers.CharField(help_text="The address of the viewer, showing it.")


class SpotSerializer(serializers.Serializer):
    id = serializers.IntegerField(source="item.pk")
    slide = serializers.IntegerField(source="item.slide_id")
    slide_name = serializers.CharField(source="item.slide.reference")
    version = serializers.IntegerField(source="item.version.number")
    kind = serializers.CharField(source="item.kind", help_text="place, tissue or cells (all squares), finding or slide")
    reason = serializers.CharField()
    geometry = serializers.JSONField(source="item.geometry")
    focus = serializers.JSONField(
        source="item.focus", allow_null=True, help_text="Where in the square the reason points to, if it does."
    )
    proposals = serializers.JSONField(help_text="The open findings there. `class_id` is what accepting stores.")
    frame = serializers.SerializerMethodField()
    state = serializers.CharField(help_text="open, answered (by you), settled (otherwise) or reserved (by a colleague)")
    outcome = serializers.CharField(help_text="What is stored there, if it is not open.")
    outcome_class_id = serializers.IntegerField(allow_null=True)
    seen = serializers.CharField(help_text="Send it back with the answer.")

    @extend_schema_field(FrameSerializer)
    def get_frame(self, spot: Spot) -> Any:
        frame = CropSquare.around(spot.item.slide, from_geojson(spot.item.geometry).bounds)
        return FrameSerializer(frame).data


class SpotsSerializer(serializers.Serializer):
    spots = SpotSerializer(many=True)


class TakenSpotsSerializer(SpotsSerializer):
    with_colleagues = serializers.IntegerField(help_text="How many spots others have reserved.")


class SpotConflictSerializer(SpotsSerializer):
    detail = serializers.CharField()
    changed = serializers.ListField(child=serializers.IntegerField(), help_text="Any not in `spots` left the queue.")


class SpotQuerySerializer(serializers.Serializer):
    id = serializers.ListField(child=serializers.IntegerField(), max_length=MAX_ITEMS, default=list)


class TakeSerializer(serializers.Serializer):
    count = serializers.IntegerField(default=1, min_value=1, max_value=MAX_ITEMS)
    gallery = serializers.BooleanField(default=False, help_text="Single findings only.")
    share = serializers.BooleanField(default=False, help_text="Colleagues get them too when nothing else is left.")


class SpotAnswerSerializer(serializers.Serializer):
    spots = serializers.ListField(child=serializers.IntegerField(), allow_empty=False, max_length=MAX_ITEMS)
    answer = serializers.ChoiceField(Answer.choices)
    class_id = serializers.IntegerField(required=False, allow_null=True, help_text="What the proposals really are.")
    label = serializers.CharField(required=False)  # type: ignore[assignment]
    seen = serializers.DictField(child=serializers.CharField(), required=False, help_text="Each spot's `seen`, by id.")


class SpotEndpoint(Endpoint):
    def spots(self, project: Project, ids: list[int]) -> list[Spot]:
        return present_spots(project, self.user, handed_out_items(project, self.user).filter(pk__in=ids))


class ReviewItems(SpotEndpoint):
    @extend_schema(parameters=[SpotQuerySerializer], responses=SpotsSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """Spots that were handed out, as they stand now. Those that have left the queue are missing."""
        spots = self.spots(self.fetch(Project, pk), self.query(SpotQuerySerializer)["id"])
        return Response(SpotsSerializer({"spots": spots}).data)


class TakeReviewItems(SpotEndpoint):
    @extend_schema(request=TakeSerializer, responses=TakenSpotsSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """The next open spots of the queue. They are yours alone for 20 minutes; asking again returns the same."""
        project = self.fetch(Project, pk)
        items = take_review_items(project=project, by=self.user, **self.body(TakeSerializer))
        spots = present_spots(project, self.user, items)
        taken = {"spots": spots, "with_colleagues": count_reserved_by_others(project, self.user)}
        return Response(TakenSpotsSerializer(taken).data)


class AnswerReviewItems(SpotEndpoint):
    @extend_schema(
        request=SpotAnswerSerializer, responses={200: SpotsSerializer, 204: None, 409: SpotConflictSerializer}
    )
    def post(self, request: Request, pk: int) -> Response:
        """One answer for all of these spots, or for none. Answering a square also marks it as reviewed.

        With `seen`, the response is the spots as stored, or 409 and those that have changed. Without it, it is 204.
        """
        project = self.fetch(Project, pk)
        answer = self.body(SpotAnswerSerializer)
        try:
            answer_review_items(project=project, by=self.user, **answer)
        except StaleAnswer as stale:
            spots = self.spots(project, stale.changed)
            conflict = {"detail": "This has changed since you saw it.", "changed": stale.changed, "spots": spots}
            return Response(SpotConflictSerializer(conflict).data, 409)
        if not answer.get("seen"):
            return Response(status=204)
        return Response(SpotsSerializer({"spots": self.spots(project, answer["spots"])}).data)
