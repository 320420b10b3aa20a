"""The endpoint that an open viewer polls for changes to its slide, its predictions and the current round."""

from collections.abc import Sequence
from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotations.labels.answers import current_labels
from annotations.labels.serializers import LabelSerializer
from coverslip.accounts.models import User
from coverslip.jobs.api import JobSerializer
from coverslip.jobs.models import Job
from coverslip.jobs.stalls import lacks_worker
from coverslip.projects.access import visible
from coverslip.projects.serializers import ClassSerializer
from coverslip.slides.models import Slide
from coverslip.slides.prediction_exposure import record_exposure
from coverslip.web.api import Endpoint, FiniteFloatField
from training.predictions.models import Prediction
from training.predictions.scheduling import active_presences, last_job_for, record_presence, shown_predictions
from training.predictions.serializers import PredictionSerializer
from training.rounds.automatic import describe_next_round
from training.rounds.serializers import RoundJobSerializer
from training.versions.models import ModelVersion

VERSIONS_OFFERED = 10


class LookSerializer(serializers.Serializer):
    x = FiniteFloatField()
    y = FiniteFloatField()


class RoundStatusSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    number = serializers.IntegerField()
    job = RoundJobSerializer()
    followed_by = serializers.JSONField(allow_null=True)


class LiveSerializer(serializers.Serializer):
    edits = serializers.IntegerField(help_text="The sequence number of the last change to a shape.")
    classes = ClassSerializer(many=True)
    labels = LabelSerializer(many=True)
    consensus = serializers.CharField()
    colleagues = serializers.ListField(child=serializers.CharField())
    withheld = serializers.BooleanField(help_text="It is a test or calibration slide that has no label yet.")
    overlay = PredictionSerializer(allow_null=True)
    verdict = PredictionSerializer(allow_null=True, help_text="The promoted version's prediction.")
    versions = serializers.ListField(child=serializers.IntegerField(), help_text="Recent or once promoted ones.")
    newest_version = serializers.IntegerField(allow_null=True)
    predicting = JobSerializer(allow_null=True, help_text="The newest version's job for this slide.")
    round = RoundStatusSerializer(allow_null=True)
    next_round = serializers.CharField(help_text="A sentence on when a round will start by itself, or empty.")
    no_worker = serializers.BooleanField(help_text="That job or the round waits, and no worker is there to take it.")


class Live(Endpoint):
    @extend_schema(request=LookSerializer, responses=LiveSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """For an open viewer: say where you are looking, and learn what has changed."""
        slide = get_object_or_404(visible(self.user, Slide).select_related("project", "case"), pk=pk)
        record_presence(slide=slide, user=self.user, **self.body(LookSerializer))
        state = _live_state(slide, self.user)
        if state["overlay"]:
            record_exposure(self.user, [pk])
        return Response(LiveSerializer(state).data)


def _live_state(slide: Slide, user: User) -> dict[str, Any]:
    """The fields of `LiveSerializer`."""
    project = slide.project
    predictions = shown_predictions(slide)
    versions: list[Any] = list(project.versions.values_list("id", "number", "promoted_at", named=True))
    newest_version = versions[0] if versions else None
    colleagues = active_presences().filter(slide=slide).exclude(user=user).select_related("user")
    prediction_job = last_job_for(ModelVersion(pk=newest_version.id), slide) if newest_version else None
    latest_round = project.rounds.defer("snapshot", "curves", "job__result").select_related("job").first()
    round_job = latest_round.job if latest_round else None
    return {
        "edits": slide.edits,
        "classes": project.classes.all(),
        "labels": current_labels(slide),
        "consensus": slide.label,
        "colleagues": [str(presence.user) for presence in colleagues],
        "withheld": slide.hides_predictions,
        "overlay": predictions[0] if predictions else None,
        "verdict": _promoted_prediction(predictions),
        "versions": _offered_version_numbers(versions),
        "newest_version": newest_version.number if newest_version else None,
        "predicting": prediction_job,
        "round": latest_round,
        "next_round": describe_next_round(project),
        "no_worker": _waits_without_worker(prediction_job) or _waits_without_worker(round_job),
    }


def _promoted_prediction(predictions: Sequence[Prediction]) -> Prediction | None:
    for prediction in predictions:
        if prediction.call and prediction.version.promoted:
            return prediction
    return None


def _offered_version_numbers(versions: Sequence[Any]) -> list[int]:
    """The latest versions and the latest that were ever promoted, newest first."""
    numbers = [version.number for version in versions]
    promoted_numbers = [version.number for version in versions if version.promoted_at]
    offered = {*numbers[:VERSIONS_OFFERED], *promoted_numbers[:VERSIONS_OFFERED]}
    return sorted(offered, reverse=True)


def _waits_without_worker(job: Job | None) -> bool:
    return job is not None and job.active and lacks_worker(job)
