"""The REST API of cross-validations."""

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.projects.access import visible
from coverslip.projects.models import Project
from coverslip.record_fields import RecordSerializerField
from coverslip.web.api import Endpoint
from training.evaluation.cross_validation import start_cross_validation
from training.evaluation.models import CrossValidation
from training.methods.folds import MOST_FOLDS, MOST_REPEATS
from training.rounds.serializers import NewRoundSerializer, RoundJobSerializer
from training.versions.redaction import redact_cross_validation


class NewCrossValidationSerializer(NewRoundSerializer):
    folds = serializers.IntegerField(required=False, allow_null=True, min_value=2, max_value=MOST_FOLDS)
    repeats = serializers.IntegerField(required=False, min_value=1, max_value=MOST_REPEATS)
    learning_curve = serializers.BooleanField(required=False)
    by_lab = serializers.BooleanField(required=False, help_text="Leave out each laboratory in turn.")


class CrossValidationSerializer(serializers.ModelSerializer):
    job = RoundJobSerializer()
    evaluation = RecordSerializerField(help_text="Until it is done, only its caveats.")

    class Meta:
        model = CrossValidation
        fields = ["id", "number", "method", "request", "design", "parts", "job", "done", "evaluation"]


class CrossValidations(Endpoint):
    @extend_schema(request=NewCrossValidationSerializer, responses={202: CrossValidationSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Cross-validate by case or by laboratory on the labels as they are now, with throw-away models."""
        project = self.fetch(Project, pk, admin=True)
        body = self.body(NewCrossValidationSerializer)
        cross_validation = start_cross_validation(project=project, by=self.user, **body)
        redact_cross_validation(cross_validation, self.user)
        return Response(CrossValidationSerializer(cross_validation).data, 202)


class OneCrossValidation(Endpoint):
    @extend_schema(responses=CrossValidationSerializer)
    def get(self, request: Request, pk: int) -> Response:
        rows = visible(self.user, CrossValidation).defer("snapshot", "guesses")
        cross_validation = get_object_or_404(rows, pk=pk)
        redact_cross_validation(cross_validation, self.user)
        return Response(CrossValidationSerializer(cross_validation).data)
