"""The gallery's endpoints: the keys in their order, the items for some keys, and labelling."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotations.shapes.models import Approval
from coverslip.accounts.models import User
from coverslip.audit.events import record_activity
from coverslip.errors import CoverslipError
from coverslip.projects.models import Project
from coverslip.web.api import Endpoint
from training.gallery.image_source import ImageSource
from training.gallery.label_source import LabelSource
from training.gallery.object_source import ObjectSource
from training.gallery.sampled_sources import CellSource, RegionSource
from training.gallery.shape_source import ShapeSource
from training.gallery.source import PART_SIZE, Content, GallerySource, Order, Show
from training.gallery.work_source import WorkFilter, WorkSource
from training.methods.registry import get_method
from training.review.api import FrameSerializer
from training.review.subjects import Subject, subject_of

KEY = r"((slide|sighting|label-[0-9]{1,18})-[0-9]{1,18}|shape-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})"
CURSOR = rf"[0-9]{{1,6}}(_-?[0-9]{{1,15}}(\.[0-9]{{1,25}})?(e-[0-9]{{1,3}})?_{KEY})?"
MAX_KEYS = 100
WORK_SOURCES: dict[str, type[WorkSource]] = {Content.SHAPES: ShapeSource, Content.LABELS: LabelSource}


def gallery_source(project: Project, user: User, of: str = Content.LABELLING, **wanted: Any) -> GallerySource:
    """`wanted` has the fields of a `WorkFilter`."""
    if of in WORK_SOURCES:
        return WORK_SOURCES[of](project, user, WorkFilter(**wanted))
    if wanted:
        raise CoverslipError(f"The filter '{min(wanted)}' needs of=shapes or of=labels.")
    method = get_method(project.method)
    if not method.names_objects:
        return ImageSource(project, user)
    if method.calling_part.needs_target:
        return ObjectSource(project, user)
    newest = project.versions.only("project", "card").first()
    if newest and subject_of(newest.card) == Subject.REGIONS:
        return RegionSource(project, user)
    return CellSource(project, user)


class ContentSerializer(serializers.Serializer):
    of = serializers.ChoiceField(
        Content.choices,
        default=Content.LABELLING,
        help_text="`shapes` and `labels` are people's work, grouped by class or answer.",
    )


class WorkFilterSerializer(ContentSerializer):
    name = serializers.CharField(required=False, help_text="Of people's work: a class or answer.")
    author = serializers.IntegerField(required=False, min_value=0, help_text="A user's id, or 0 for imports.")
    lab = serializers.CharField(required=False)
    approval = serializers.ChoiceField(Approval.choices, required=False)


class GalleryQuerySerializer(serializers.Serializer):
    show = serializers.ChoiceField(Show.choices, default=Show.OPEN)
    order = serializers.ChoiceField(Order.choices, default=Order.GUESS)
    after = serializers.RegexField(rf"\A{CURSOR}\Z", required=False, help_text="An answer's `next`, or a `start`.")
    limit = serializers.IntegerField(min_value=1, max_value=PART_SIZE, default=PART_SIZE)


class GalleryGroupSerializer(serializers.Serializer):
    name = serializers.CharField()
    count = serializers.IntegerField(help_text="Of the whole group.")
    start = serializers.CharField()
    keys = serializers.ListField(child=serializers.CharField(), help_text="Those in this part, if any.")


class GallerySerializer(serializers.Serializer):
    groups = GalleryGroupSerializer(many=True)
    next = serializers.CharField(allow_null=True, help_text="Null in the last part.")


class GalleryKeysSerializer(serializers.Serializer):
    keys = serializers.ListField(child=serializers.RegexField(rf"\A{KEY}\Z"), allow_empty=False, max_length=MAX_KEYS)


class StoredLabelsSerializer(serializers.Serializer):
    key = serializers.CharField()
    label = serializers.CharField(help_text="The consensus, `disputed`, or empty.")  # type: ignore[assignment]
    provisional = serializers.CharField(help_text="Without a label: the provisional class that its shape has, if any.")
    mine = serializers.CharField()
    others = serializers.ListField(child=serializers.CharField())
    approval = serializers.ChoiceField(Approval.choices)


class GalleryItemSerializer(StoredLabelsSerializer):
    slide = serializers.IntegerField(source="slide.pk")
    slide_name = serializers.CharField(source="slide.reference")
    picture = serializers.CharField(help_text="The address of its picture.")
    link = serializers.CharField(help_text="The address of the viewer, showing it.")
    frame = FrameSerializer(allow_null=True)
    geometry = serializers.JSONField(allow_null=True)
    guess = serializers.CharField(help_text="The newest version's answer, or empty.")
    sureness = serializers.FloatField(allow_null=True)
    author = serializers.CharField(help_text="Of people's work.")
    remark = serializers.CharField(help_text="With which a reviewer has returned it.")
    version = serializers.IntegerField(allow_null=True, help_text="Of a shape, for deciding about it.")
    label_id = serializers.IntegerField(allow_null=True, help_text="Of a slide's label, for deciding about it.")


class GalleryItemsSerializer(serializers.Serializer):
    items = GalleryItemSerializer(many=True)


class GalleryLabelSerializer(GalleryKeysSerializer):
    answer = serializers.CharField(allow_blank=True, help_text="A class, `rejected` or an answer; empty withdraws.")
    request_id = serializers.UUIDField(required=False, help_text="Repeating a request with this id changes nothing.")
    class_id = serializers.IntegerField(
        required=False, allow_null=True, help_text="The answer's class, in case that has been renamed."
    )
    replaces = serializers.DictField(
        child=serializers.CharField(allow_blank=True),
        required=False,
        help_text="By key, your label as you last saw it. One that has changed since is left as it is.",
    )


class LabelResultSerializer(serializers.Serializer):
    gone = serializers.ListField(child=serializers.CharField(), help_text="These no longer exist, so got no label.")
    superseded = serializers.ListField(child=serializers.CharField(), help_text="These keep a newer label of yours.")
    refused = serializers.DictField(child=serializers.CharField(), help_text="By key, why you may not change it.")
    items = StoredLabelsSerializer(many=True, help_text="What is stored now.")


class Gallery(Endpoint):
    @extend_schema(parameters=[GalleryQuerySerializer, WorkFilterSerializer], responses=GallerySerializer)
    def get(self, request: Request, pk: int) -> Response:
        """The keys of the project's objects or, if its method classifies none, of its images, a part at a time."""
        source = gallery_source(self.fetch(Project, pk), self.user, **self.query(WorkFilterSerializer))
        return Response(source.part(**self.query(GalleryQuerySerializer)))


class GalleryItems(Endpoint):
    @extend_schema(parameters=[ContentSerializer], request=GalleryKeysSerializer, responses=GalleryItemsSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Pictures, labels and the model's answers for some keys."""
        source = gallery_source(self.fetch(Project, pk), self.user, **self.query(ContentSerializer))
        items = source.items(**self.body(GalleryKeysSerializer))
        record_activity(self.user, "viewed crops", *(item.slide for item in items))
        return Response(GalleryItemsSerializer({"items": items}).data)


class GalleryLabels(Endpoint):
    @extend_schema(parameters=[ContentSerializer], request=GalleryLabelSerializer, responses=LabelResultSerializer)
    def put(self, request: Request, pk: int) -> Response:
        """Give your own opinion on each. Everybody's is kept, and training takes the consensus.

        With `of=shapes`, a shape on which nobody has voted simply gets the class, and `replaces` has the one you saw.
        """
        source = gallery_source(self.fetch(Project, pk), self.user, **self.query(ContentSerializer))
        result = source.label(**self.body(GalleryLabelSerializer))
        return Response(LabelResultSerializer(result).data)
