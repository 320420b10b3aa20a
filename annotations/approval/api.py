"""Endpoints for deciding about trainees' work, and for what was decided."""

from django.core.exceptions import PermissionDenied
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from annotations.approval.decisions import decide
from annotations.approval.feedback import feedback_for
from annotations.approval.serializers import DecidedSerializer, DecisionSerializer, FeedbackSerializer
from coverslip.projects.access import is_trainee
from coverslip.projects.models import Project
from coverslip.slides.models import Slide
from coverslip.web.api import Endpoint

SHAPE_DETAILS = [
    "shape_before__shape__author",
    "shape_before__editor",
    "shape_after__shape__author",
    "shape_after__editor",
]


class Approvals(Endpoint):
    @extend_schema(request=DecisionSerializer, responses=DecidedSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Approve, return or delete trainees' shapes and labels, or undo that. What has changed since is refused."""
        project = self.fetch(Project, pk)
        if is_trainee(self.user, project.pk):
            raise PermissionDenied("Only an annotator or an admin can decide about a trainee's work.")
        decided = decide(project=project, by=self.user, **self.body(DecisionSerializer))
        return Response(DecidedSerializer(decided).data)


class SlideFeedback(Endpoint):
    @extend_schema(responses=FeedbackSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """What reviewers have corrected, returned, deleted or remarked on, newest first."""
        slide = self.fetch(Slide, pk)
        feedback = feedback_for(self.user, slide.project).filter(slide=slide)
        return self.page(feedback.select_related(*SHAPE_DETAILS), FeedbackSerializer)
