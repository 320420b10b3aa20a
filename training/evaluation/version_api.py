"""The REST API of stored evaluations."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.projects.models import Project, Split
from coverslip.record_fields import RecordSerializerField
from coverslip.web.api import Endpoint
from training.evaluation.comparison import compare
from training.evaluation.models import LARGE_COLUMNS, VersionEvaluation
from training.evaluation.results_document import results_document
from training.evaluation.showing import prepare_for
from training.evaluation.starting import start_evaluation
from training.rounds.serializers import RoundJobSerializer

MAX_ID = 2**31 - 1


class NewEvaluationSerializer(serializers.Serializer):
    version = serializers.IntegerField(
        required=False, min_value=1, max_value=MAX_ID, help_text="Its number. Default: the promoted one."
    )
    split = serializers.ChoiceField(Split.choices, required=False, help_text="Default: test. Never train.")


class AgainstSerializer(serializers.Serializer):
    against = serializers.IntegerField(
        required=False, min_value=1, max_value=MAX_ID, help_text="The id of another version's evaluation."
    )


class EvaluationSerializer(serializers.ModelSerializer):
    version = serializers.IntegerField(source="version.number")
    job = RoundJobSerializer()

    class Meta:
        model = VersionEvaluation
        fields = ["id", "number", "version", "split", "look", "created_at", "job", "done"]


class EvaluationResultsSerializer(EvaluationSerializer):
    results = RecordSerializerField(allow_null=True, help_text="As `coverslip evaluate --json` prints them.")

    class Meta(EvaluationSerializer.Meta):
        fields = [*EvaluationSerializer.Meta.fields, "results"]


class Evaluations(Endpoint):
    @extend_schema(responses=EvaluationSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        project = self.fetch(Project, pk, admin=True)
        rows = project.evaluations.select_related("version", "job").defer(*LARGE_COLUMNS)
        return self.page(rows, EvaluationSerializer)

    @extend_schema(request=NewEvaluationSerializer, responses={200: EvaluationSerializer, 202: EvaluationSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Score a version on the test cases. If that has been done on the same truth, the answer is that evaluation."""
        project = self.fetch(Project, pk, admin=True)
        stored = start_evaluation(project=project, by=self.user, **self.body(NewEvaluationSerializer))
        return Response(EvaluationSerializer(stored).data, 200 if stored.done else 202)


class OneEvaluation(Endpoint):
    @extend_schema(parameters=[AgainstSerializer], responses=EvaluationResultsSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """Its results once it is done. With `against`, they include a paired comparison."""
        stored = self.fetch(VersionEvaluation, pk, admin=True)
        comparison = None
        if against := self.query(AgainstSerializer).get("against"):
            comparison = compare(stored, self.fetch(VersionEvaluation, against, admin=True))
        prepare_for(stored, self.user)
        results = results_document(stored, comparison) if stored.done else None
        return Response({**EvaluationSerializer(stored).data, "results": results})
