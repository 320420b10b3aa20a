from django.http import Http404, HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.api import Endpoint
from coverslip.jobs.api import JobSerializer
from coverslip.jobs.transfer import receiving
from coverslip.projects.models import Project
from coverslip.slides.exposure import note_exposure
from coverslip.slides.models import Slide
from coverslip.slides.tiles import picture_response
from training.methods.interface import PRESETS
from training.models import ModelVersion, Round
from training.outside import start_outside_prediction
from training.planning import propose_round
from training.promotion import promote
from training.serializers import (
    NewRoundSerializer,
    OutsideFilesSerializer,
    PredictionSerializer,
    ReadinessSerializer,
    RoundSerializer,
    VersionSerializer,
)
from training.starting import request_round


class Rounds(Endpoint):
    @extend_schema(responses=RoundSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        rounds = self.fetch(Project, pk).rounds.defer("snapshot").select_related("job", "version")
        return self.page(rounds, RoundSerializer)

    @extend_schema(request=NewRoundSerializer, responses={202: RoundSerializer})
    def post(self, request: Request, pk: int) -> Response:
        started = request_round(
            project=self.fetch(Project, pk, admin=True), by=self.user, **self.body(NewRoundSerializer)
        )
        return Response(RoundSerializer(started).data, 202)


class Readiness(Endpoint):
    @extend_schema(responses=ReadinessSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """What stands in the way of a round or, if nothing does, how long it would take."""
        proposal = propose_round(self.fetch(Project, pk, admin=True))
        presets = () if proposal.problems else PRESETS
        seconds = {preset: sum(plan.seconds for plan in proposal.plans(preset).values()) for preset in presets}
        return Response(ReadinessSerializer({"problems": proposal.problems, "seconds": seconds}).data)


class OneRound(Endpoint):
    @extend_schema(responses=RoundSerializer)
    def get(self, request: Request, pk: int) -> Response:
        return Response(RoundSerializer(self.fetch(Round, pk)).data)


class Promote(Endpoint):
    @extend_schema(request=None, responses=VersionSerializer)
    def post(self, request: Request, pk: int) -> Response:
        version = self.fetch(ModelVersion, pk, admin=True)
        promote(version=version, by=self.user)
        return Response(VersionSerializer(version).data)


class MistakePicture(Endpoint):
    @extend_schema(responses={(200, "image/png"): bytes})
    def get(self, request: Request, pk: int, index: int) -> HttpResponse:
        version = self.fetch(ModelVersion, pk)
        if index >= len(mistakes := version.evaluation["mistakes"]):
            raise Http404
        return picture_response((version.folder / "pictures" / mistakes[index]["picture"]).read_bytes(), "image/png")


class OutsidePredictions(Endpoint):
    @extend_schema(request={"multipart/form-data": OutsideFilesSerializer}, responses={202: JobSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Run the version on files without adding them to the project. The job ends with a download."""
        version, body = self.fetch(ModelVersion, pk, admin=True), self.body(OutsideFilesSerializer)
        with receiving(body.pop("files")) as paths:
            job = start_outside_prediction(version=version, paths=paths, by=self.user, **body)
        return Response(JobSerializer(job).data, 202)


class SlidePredictions(Endpoint):
    @extend_schema(responses=PredictionSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """Newest version first. A test slide has none until it is labelled."""
        slide = self.fetch(Slide, pk)
        predictions = slide.predictions.none() if slide.hides_predictions else slide.predictions.all()
        note_exposure(self.user, predictions.values_list("slide", flat=True))
        return self.page(predictions.select_related("version").order_by("-version__number"), PredictionSerializer)
