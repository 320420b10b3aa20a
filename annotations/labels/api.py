"""The endpoints for people's answers about slides."""

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from annotations.labels.answers import current_labels, label_slide
from annotations.labels.models import Label
from annotations.labels.serializers import (
    LabelConflictSerializer,
    LabelEditSerializer,
    LabelQuerySerializer,
    LabelSerializer,
)
from coverslip.accounts.models import User
from coverslip.projects.access import visible
from coverslip.projects.models import Project
from coverslip.slides.models import Slide
from coverslip.web.api import Endpoint


class SlideLabel(Endpoint):
    @extend_schema(
        request=LabelEditSerializer, responses={200: LabelSerializer(many=True), 409: LabelConflictSerializer}
    )
    def put(self, request: Request, pk: int) -> Response:
        """Give your own answer about the slide. Returns everybody's."""
        slide = self.fetch(Slide, pk)
        edit = self.body(LabelEditSerializer)
        is_stored = label_slide(slide=slide, by=self.user, **edit)
        if not is_stored and "replaces" in edit:
            return _conflict(slide, self.user)
        return self.get(request, pk)

    @extend_schema(responses=LabelSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        return self.page(current_labels(self.fetch(Slide, pk)), LabelSerializer)


class ProjectLabels(Endpoint):
    @extend_schema(parameters=[LabelQuerySerializer], responses=LabelSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """Everybody's present answers about the project's slides."""
        slides = visible(self.user, Slide).filter(project=self.fetch(Project, pk))
        slide_ids = self.query(LabelQuerySerializer).get("slide")
        if slide_ids:
            slides = slides.filter(pk__in=slide_ids)
        labels = Label.objects.filter(slide__in=slides, shape=None, current=True).exclude(answer="")
        return self.page(labels.select_related("author", "slide").order_by("id"), LabelSerializer)


def _conflict(slide: Slide, user: User) -> Response:
    labels = current_labels(slide)
    own = labels.filter(author=user).first()
    change = f"labelled {slide.reference} {own.answer}" if own else f"withdrawn your label of {slide.reference}"
    conflict = {"detail": f"Meanwhile you have {change}, on another page or device.", "labels": labels}
    return Response(LabelConflictSerializer(conflict).data, 409)
