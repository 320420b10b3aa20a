from contextlib import nullcontext
from pathlib import Path

from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.api import Endpoint, Pages
from coverslip.audit.events import note
from coverslip.errors import CoverslipError
from coverslip.jobs.api import JobSerializer
from coverslip.jobs.transfer import receiving
from coverslip.projects.access import visible
from coverslip.projects.models import Case, Project
from coverslip.projects.serializers import CaseSerializer
from coverslip.slides.exposure import note_exposure
from coverslip.slides.models import Slide
from coverslip.slides.tiles import picture_response
from training.discretion import without_cases
from training.forecast import forecast
from training.models import ModelVersion, Round
from training.outside import start_outside_prediction
from training.predictions import request_overlay
from training.promotion import promote
from training.reserving import propose_test_cases, reserve_proposed_cases
from training.serializers import (
    NewRoundSerializer,
    OutsideFilesSerializer,
    OverlayRequestSerializer,
    PredictionSerializer,
    ReadinessSerializer,
    ReservationSerializer,
    RoundSerializer,
    VersionSerializer,
)
from training.starting import request_round
from training.versions import find_version


class Rounds(Endpoint):
    @extend_schema(responses=RoundSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        project, pages = self.fetch(Project, pk), Pages()
        rounds = pages.paginate_queryset(
            project.rounds.defer("snapshot", "job__result", "version__gate_scores").select_related("job", "version"),
            request,
        )
        without_cases(rounds or [], project, self.user)
        return pages.get_paginated_response(RoundSerializer(rounds, many=True).data)

    @extend_schema(request=NewRoundSerializer, responses={202: RoundSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Start a round. While one trains, that one is returned, and all requests merge into one that follows it.

        A round first reserves the proposed test cases. A request that repeats the round under way starts no other.
        """
        started = request_round(
            project=self.fetch(Project, pk, admin=True), by=self.user, **self.body(NewRoundSerializer)
        )
        without_cases([started], started.project, self.user)
        return Response(RoundSerializer(started).data, 202)


class Readiness(Endpoint):
    @extend_schema(responses=ReadinessSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """What stands in the way of a round or, if nothing does, how long it would take."""
        return Response(ReadinessSerializer(forecast(self.fetch(Project, pk, admin=True), self.user)).data)


class ProposedTestCases(Endpoint):
    @extend_schema(responses=CaseSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """The cases that the next round would reserve as test cases."""
        project = self.fetch(Project, pk, admin=True)
        note(self.user, "viewed list", project)
        return self.page(visible(self.user, Case).filter(pk__in=propose_test_cases(project)), CaseSerializer)

    @extend_schema(request=ReservationSerializer, responses={204: None})
    def post(self, request: Request, pk: int) -> Response:
        """Reserve them now. It is refused if the proposal has changed meanwhile."""
        project = self.fetch(Project, pk, admin=True)
        reserve_proposed_cases(project=project, by=self.user, **self.body(ReservationSerializer))
        return Response(status=204)


class OneRound(Endpoint):
    @extend_schema(responses=RoundSerializer)
    def get(self, request: Request, pk: int) -> Response:
        this = get_object_or_404(visible(self.user, Round).defer("snapshot"), pk=pk)
        without_cases([this], this.project, self.user)
        return Response(RoundSerializer(this).data)


class Promote(Endpoint):
    @extend_schema(request=None, responses={200: VersionSerializer, 202: JobSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Overrule the gate, or go back to an older version. An automatic draft is calibrated first, by a job."""
        version = self.fetch(ModelVersion, pk, admin=True)
        job = promote(version=version, by=self.user)
        return Response(JobSerializer(job).data, 202) if job else Response(VersionSerializer(version).data)


class MistakePicture(Endpoint):
    @extend_schema(responses={(200, "image/png"): bytes})
    def get(self, request: Request, pk: int, index: int) -> HttpResponse:
        version = self.fetch(ModelVersion, pk)
        if index >= len(mistakes := version.evaluation["mistakes"]):
            raise Http404
        note(self.user, "viewed crops", self.fetch(Slide, mistakes[index]["slide_id"]))
        return picture_response((version.folder / "pictures" / mistakes[index]["picture"]).read_bytes(), "image/png")


class OutsidePredictions(Endpoint):
    @extend_schema(request={"multipart/form-data": OutsideFilesSerializer}, responses={202: JobSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Run the version on files without adding them to the project. The job ends with a download."""
        version, body = self.fetch(ModelVersion, pk, admin=True), self.body(OutsideFilesSerializer)
        marked = receiving(body.pop("objects")) if body.get("objects") else nullcontext(body.pop("objects", []))
        body["manifest"] = body.get("manifest") and Path(body["manifest"].temporary_file_path())
        with receiving(body.pop("files")) as paths, marked as objects:
            job = start_outside_prediction(version=version, paths=paths, objects=objects, by=self.user, **body)
        return Response(JobSerializer(job).data, 202)


class SlidePredictions(Endpoint):
    @extend_schema(responses=PredictionSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """Newest version first. A test or calibration slide has none until it is labelled."""
        slide = self.fetch(Slide, pk)
        predictions = slide.predictions.none() if slide.hides_predictions else slide.predictions.all()
        note_exposure(self.user, predictions.values_list("slide", flat=True))
        return self.page(predictions.select_related("version").order_by("-version__number"), PredictionSerializer)

    @extend_schema(request=OverlayRequestSerializer, responses={200: PredictionSerializer, 204: None})
    def post(self, request: Request, pk: int) -> Response:
        """Any version's prediction. If it was pruned or never made, it is made now: ask again until it has a call."""
        slide = self.fetch(Slide, pk)
        version = find_version(slide.project, self.body(OverlayRequestSerializer)["version"])
        if slide.hides_predictions:
            raise CoverslipError("This is a test or calibration slide. It shows no prediction until it is labelled.")
        request_overlay(version, slide)
        note_exposure(self.user, [pk])
        prediction = slide.predictions.filter(version=version).first()
        return Response(PredictionSerializer(prediction).data) if prediction else Response(status=204)
