"""Endpoints for running an assignment and reading its results."""

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from annotations.blind import lifecycle, serializers
from annotations.blind.access import compared_slides, fetch_assignment, visible_assignments
from annotations.blind.agreement import pairwise_agreement, progress_by_person
from annotations.blind.consensus import adopt_consensus
from annotations.blind.models import AssignedSlide, Assignment
from annotations.blind.serializers import AssignmentSerializer
from annotations.shapes.api import ShapeEndpoint
from annotations.shapes.models import Revision
from annotations.shapes.serializers import ShapeSerializer
from coverslip.errors import CoverslipError
from coverslip.projects.access import visible
from coverslip.projects.models import Project
from coverslip.web.api import Endpoint


class Assignments(Endpoint):
    @extend_schema(responses=AssignmentSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        assignments = visible_assignments(self.user).filter(project=self.fetch(Project, pk))
        return self.page(assignments.prefetch_related("people", "classes"), AssignmentSerializer)

    @extend_schema(request=serializers.NewAssignmentSerializer, responses={201: AssignmentSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Draft an assignment for blind outlining."""
        project = self.fetch(Project, pk, admin=True)
        body = self.body(serializers.NewAssignmentSerializer)
        assignment = lifecycle.draft_assignment(project=project, by=self.user, **body)
        return Response(AssignmentSerializer(assignment).data, 201)


class OneAssignment(Endpoint):
    @extend_schema(responses=AssignmentSerializer)
    def get(self, request: Request, pk: int) -> Response:
        return Response(AssignmentSerializer(fetch_assignment(self.user, pk)).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        """Discard an assignment that is still a draft."""
        lifecycle.discard_draft(assignment=self.fetch(Assignment, pk, admin=True), by=self.user)
        return Response(status=204)


class AssignedSlides(Endpoint):
    @extend_schema(responses=serializers.AssignedSlideSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        assignment = fetch_assignment(self.user, pk)
        slides = visible(self.user, AssignedSlide).filter(assignment=assignment)
        return self.page(slides, serializers.AssignedSlideSerializer)

    @extend_schema(request=serializers.AssignSlidesSerializer, responses={204: None})
    def post(self, request: Request, pk: int) -> Response:
        """Add slides, or regions of them, to a draft."""
        assignment = self.fetch(Assignment, pk, admin=True)
        lifecycle.assign_slides(assignment=assignment, by=self.user, **self.body(serializers.AssignSlidesSerializer))
        return Response(status=204)


class OneAssignedSlide(Endpoint):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        """Take a slide out of a draft."""
        lifecycle.unassign_slide(assigned=self.fetch(AssignedSlide, pk, admin=True), by=self.user)
        return Response(status=204)


class OpenAssignment(Endpoint):
    @extend_schema(request=None, responses=AssignmentSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Start the work. Until it is closed, its people meet its slides only in their own layers."""
        assignment = self.fetch(Assignment, pk, admin=True)
        lifecycle.open_assignment(assignment=assignment, by=self.user)
        return Response(AssignmentSerializer(assignment).data)


class AssignmentProgress(Endpoint):
    pagination_class = None  # type: ignore[assignment]

    @extend_schema(responses=serializers.ProgressSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        progress = progress_by_person(self.fetch(Assignment, pk, admin=True))
        return Response(serializers.ProgressSerializer(progress, many=True).data)


class CloseAssignment(Endpoint):
    @extend_schema(request=None, responses={202: AssignmentSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """End the work for good. The assignment's job compares the finished layers."""
        assignment = self.fetch(Assignment, pk, admin=True)
        lifecycle.close_assignment(assignment=assignment, by=self.user)
        return Response(AssignmentSerializer(assignment).data, 202)


class AssignmentAgreement(Endpoint):
    pagination_class = None  # type: ignore[assignment]

    @extend_schema(responses=serializers.PairAgreementSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """Dice for each class and pair, over the slides that are not hidden from you."""
        assignment = fetch_assignment(self.user, pk)
        if not assignment.compared:
            raise CoverslipError("There are results once the assignment is closed and its comparison has ended.")
        slides = list(compared_slides(self.user).filter(assignment=assignment))
        rows = pairwise_agreement(assignment, slides)
        return Response(serializers.PairAgreementSerializer(rows, many=True).data)


class AdoptConsensus(Endpoint):
    @extend_schema(request=serializers.AdoptionSerializer, responses={202: AssignmentSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Write a consensus into the shared shapes, once."""
        assignment = self.fetch(Assignment, pk, admin=True)
        adopt_consensus(assignment=assignment, by=self.user, **self.body(serializers.AdoptionSerializer))
        return Response(AssignmentSerializer(assignment).data, 202)


class ComparisonPatches(Endpoint):
    @extend_schema(parameters=[serializers.MapQuerySerializer], responses=serializers.PatchSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """Where people differ, or the polygons of a consensus; largest first."""
        assigned = get_object_or_404(compared_slides(self.user), pk=pk)
        patches = assigned.patches.filter(**self.query(serializers.MapQuerySerializer))
        return self.page(patches, serializers.PatchSerializer)


class ComparedOutlines(ShapeEndpoint):
    @extend_schema(parameters=[serializers.PersonQuerySerializer], responses=ShapeSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """The outlines that were compared: everybody's, or one person's."""
        assigned = get_object_or_404(compared_slides(self.user), pk=pk)
        layers = assigned.layers.filter(finished=True, **self.query(serializers.PersonQuerySerializer))
        revisions = Revision.objects.filter(slide=assigned.slide_id, shape__layer__in=layers)
        outlines = revisions.filter(current=True, deleted=False)
        return self.revisions_response(outlines.order_by("id"))
