"""The endpoints of the search for similar places."""

from dataclasses import asdict
from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from annotations.shapes.editing import fit_to_slide
from annotations.shapes.geometry import from_geojson, to_geojson
from annotations.shapes.models import OBJECT_KINDS, ShapeKind
from coverslip.errors import CoverslipError
from coverslip.projects.models import Project
from coverslip.slides.crops import CropSquare
from coverslip.slides.models import Slide
from coverslip.slides.prediction_exposure import record_exposure
from coverslip.web.api import Endpoint
from training.assist.similar import serializers
from training.assist.similar.answers import answer_place
from training.assist.similar.scheduling import coverage, request_index
from training.assist.similar.scope import require_searched, require_start, training_slides
from training.assist.similar.services import PROPOSE, SEARCH, Example, Place, ProposalQuestion, SearchQuestion

EXAMPLE_KINDS = [*OBJECT_KINDS, ShapeKind.LINE]
SURROUNDINGS = 0.5  # how much of an object's size its picture shows on each side


def frame_around(slide: Slide, geometry: Any) -> CropSquare:
    x0, y0, x1, y1 = from_geojson(geometry).bounds
    margin = SURROUNDINGS * min(x1 - x0, y1 - y0)
    return CropSquare.around(slide, (x0 - margin, y0 - margin, x1 + margin, y1 + margin))


def _example(slide: Slide, fields: dict[str, Any]) -> Example:
    require_start(slide)
    if fields["kind"] not in EXAMPLE_KINDS:
        raise CoverslipError("A search starts from an outline, a box, a point or a line.")
    if not slide.project.classes.filter(pk=fields["class_id"]).exists():
        raise CoverslipError("The class is not in this project any more.")
    geometry = fit_to_slide(from_geojson(fields["geometry"]), fields["kind"], slide)
    return Example(slide.pk, fields["class_id"], fields["kind"], to_geojson(geometry))


class SimilarPlaces(Endpoint):
    @extend_schema(request=serializers.SimilarSearchSerializer, responses=serializers.SimilarMatchesSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """The open places of the training slides that are most like an example on this slide.

        It searches the slides that are prepared, and has the others prepared in the background.
        """
        slide = self.fetch(Slide, pk)
        fields = self.body(serializers.SimilarSearchSerializer)
        example = _example(slide, fields)
        slides = list(training_slides(slide.project, self.user))
        matches = SEARCH.ask(SearchQuestion(self.user.pk, example, fields["count"]))
        record_exposure(self.user, (place.slide_id for place in matches.places))
        if matches.searched < len(slides):
            request_index(slide.project, matches.level)
        found = {"search": example.search, "places": matches.places, "searched": matches.searched}
        found["coverage"] = coverage(slide.project, slides, matches.level)
        return Response(serializers.SimilarMatchesSerializer(found).data)


class SimilarCoverage(Endpoint):
    @extend_schema(
        parameters=[serializers.SimilarCoverageQuerySerializer], responses=serializers.SimilarCoverageSerializer
    )
    def get(self, request: Request, pk: int) -> Response:
        """How many of the training slides are prepared for a search."""
        project = self.fetch(Project, pk)
        level = self.query(serializers.SimilarCoverageQuerySerializer)["level"]
        slides = list(training_slides(project, self.user))
        return Response(serializers.SimilarCoverageSerializer(coverage(project, slides, level)).data)


class SimilarProposal(Endpoint):
    @extend_schema(
        request=serializers.SimilarProposalRequestSerializer, responses=serializers.SimilarProposalSerializer
    )
    def post(self, request: Request, pk: int) -> Response:
        """The shape to offer at a place that is like an example on this slide. Nothing is stored."""
        source = self.fetch(Slide, pk)
        fields = self.body(serializers.SimilarProposalRequestSerializer)
        example = _example(source, fields)
        place = Place(**fields["place"])
        slide = self.fetch(Slide, place.slide_id)
        if slide.project_id != source.project_id or not (0 <= place.x < slide.width and 0 <= place.y < slide.height):
            raise CoverslipError("The place lies on no slide of this project.")
        require_searched(slide)
        proposal = PROPOSE.ask(ProposalQuestion(example, place))
        record_exposure(self.user, [slide.pk])
        shown = asdict(proposal) | {"slide_name": slide.reference, "frame": frame_around(slide, proposal.geometry)}
        return Response(serializers.SimilarProposalSerializer(shown).data)


class SimilarAnswer(Endpoint):
    @extend_schema(request=serializers.SimilarAnswerSerializer, responses=serializers.StoredSimilarAnswerSerializer)
    def put(self, request: Request, pk: int, answer_id: UUID) -> Response:
        """Answer for a place on this slide, under a new id. The same id with `undone` takes the answer back."""
        slide = self.fetch(Slide, pk)
        fields = self.body(serializers.SimilarAnswerSerializer)
        if fields["kind"] not in OBJECT_KINDS:
            raise CoverslipError("An answer is about an outline, a box or a point.")
        answer = answer_place(slide=slide, answer_id=answer_id, by=self.user, **fields)
        return Response(serializers.StoredSimilarAnswerSerializer(answer).data)
