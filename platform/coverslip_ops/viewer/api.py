from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotations.labels.answers import current_labels
from annotations.labels.serializers import LabelSerializer
from coverslip.jobs.api import JobSerializer
from coverslip.jobs.stalls import lacks_worker
from coverslip.projects.access import visible
from coverslip.projects.serializers import ClassSerializer
from coverslip.slides.exposure import note_exposure
from coverslip.slides.models import Slide
from coverslip.web.api import Endpoint, FiniteFloat
from training.predictions.scheduling import active_presences, last_job_for, record_presence, shown_predictions
from training.predictions.serializers import PredictionSerializer
from training.rounds.serializers import RoundJobSerializer
from training.versions.models import ModelVersion

VERSIONS_OFFERED = 10


class LookSerializer(serializers.Serializer):
    x = FiniteFloat()
    y = FiniteFloat()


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
    no_worker = serializers.BooleanField(help_text="That job or the round waits, and no worker is there to take it.")


class Live(Endpoint):
    @extend_schema(request=LookSerializer, responses=LiveSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """For an open viewer: say where you are looking, and learn what has changed."""
        slide = get_object_or_404(visible(self.user, Slide).select_related("project", "case"), pk=pk)
        record_presence(slide=slide, user=self.user, **self.body(LookSerializer))
        others = active_presences().filter(slide=slide).exclude(user=self.user).select_related("user")
        shown = shown_predictions(slide)
        versions = list(slide.project.versions.values_list("id", "number", "promoted_at"))
        numbers, once_promoted = [row[1] for row in versions], [number for _, number, at in versions if at]
        state: dict[str, Any] = {
            "edits": slide.edits,
            "classes": slide.project.classes.all(),
            "labels": current_labels(slide),
            "consensus": slide.label,
            "colleagues": [str(presence.user) for presence in others],
            "withheld": slide.hides_predictions,
            "overlay": shown[0] if shown else None,
            "verdict": next((each for each in shown if each.call and each.version.promoted), None),
            "versions": sorted({*numbers[:VERSIONS_OFFERED], *once_promoted[:VERSIONS_OFFERED]}, reverse=True),
            "newest_version": numbers[0] if numbers else None,
            "predicting": last_job_for(ModelVersion(pk=versions[0][0]), slide) if versions else None,
            "round": slide.project.rounds.defer("snapshot", "curves", "job__result").select_related("job").first(),
        }
        awaited = (state["predicting"], state["round"] and state["round"].job)
        state["no_worker"] = any(lacks_worker(job) for job in awaited if job and job.active)
        note_exposure(self.user, [pk] if state["overlay"] else [])
        return Response(LiveSerializer(state).data)
