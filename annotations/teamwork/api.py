"""Endpoints that give slides to people, finish them, and report the team's progress."""

from collections import defaultdict
from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotations.teamwork.models import Task
from annotations.teamwork.progress import lab_progress, person_progress, stuck_slides, total_progress
from annotations.teamwork.stuck import REASONS
from annotations.teamwork.tasks import give_slides, project_tasks, set_finished
from coverslip.projects.models import Project
from coverslip.slides.models import Slide
from coverslip.web.api import Endpoint


class TaskSerializer(serializers.ModelSerializer):
    owner_name = serializers.CharField(source="owner")

    class Meta:
        model = Task
        fields = ["slide", "owner", "owner_name", "given_at", "finished_at"]


class ShareSerializer(serializers.Serializer):
    person = serializers.IntegerField(allow_null=True, help_text="A user's id. Null takes the slides back.")
    slides = serializers.ListField(child=serializers.IntegerField())


@extend_schema_field(ShareSerializer(many=True))
class SharesField(serializers.JSONField):
    """Slide ids by person. A form sends them as JSON in one field."""

    def to_internal_value(self, data: Any) -> Any:
        shares = defaultdict[int | None, list[int]](list)
        for share in ShareSerializer(many=True).run_validation(super().to_internal_value(data)):
            shares[share["person"]] += share["slides"]
        return shares


class GivingSerializer(serializers.Serializer):
    shares = SharesField()
    seen = serializers.CharField(required=False, help_text="From a plan. Nothing is stored if its slides have changed.")
    finished_too = serializers.BooleanField(default=False, help_text="Finished slides may be among them.")


class GivenSerializer(serializers.Serializer):
    changed = serializers.IntegerField(help_text="The number of slides.")


class FinishingSerializer(serializers.Serializer):
    finished = serializers.BooleanField()


class SlideCountsSerializer(serializers.Serializer):
    slides = serializers.IntegerField()
    given = serializers.IntegerField()
    finished = serializers.IntegerField()


class LabProgressSerializer(SlideCountsSerializer):
    lab = serializers.CharField()


class PersonProgressSerializer(serializers.Serializer):
    person = serializers.IntegerField(source="person.pk")
    name = serializers.CharField(source="person")
    in_team = serializers.BooleanField()
    given = serializers.IntegerField()
    finished = serializers.IntegerField()
    to_approve = serializers.IntegerField(help_text="Her slides with work that waits for approval.")
    last_finished_at = serializers.DateTimeField(allow_null=True)


class StuckSlidesSerializer(serializers.Serializer):
    reason = serializers.CharField(help_text=", ".join(REASONS))
    owner = serializers.IntegerField(source="owner.pk", allow_null=True)
    slides = serializers.IntegerField()


class TeamProgressSerializer(serializers.Serializer):
    total = SlideCountsSerializer()
    people = PersonProgressSerializer(many=True)
    labs = LabProgressSerializer(many=True)
    stuck = StuckSlidesSerializer(many=True)


class Tasks(Endpoint):
    @extend_schema(responses=TaskSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """Whose work each slide is. The slides that are nobody's are left out."""
        tasks = project_tasks(self.fetch(Project, pk), self.user)
        return self.page(tasks.select_related("owner").order_by("slide_id"), TaskSerializer)

    @extend_schema(request=GivingSerializer, responses=GivenSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Give slides to people, or take them back. `tasks/plan/` proposes the shares of an even division."""
        project = self.fetch(Project, pk, admin=True)
        changed = give_slides(project=project, by=self.user, **self.body(GivingSerializer))
        return Response({"changed": changed})


class SlideTask(Endpoint):
    @extend_schema(request=FinishingSerializer, responses=TaskSerializer)
    def put(self, request: Request, pk: int) -> Response:
        """Mark your own slide as finished, or reopen it."""
        task = set_finished(slide=self.fetch(Slide, pk), by=self.user, **self.body(FinishingSerializer))
        return Response(TaskSerializer(task).data)


class TeamProgress(Endpoint):
    @extend_schema(responses=TeamProgressSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """The numbers of slides for each person and laboratory, and of those that are stuck."""
        project = self.fetch(Project, pk, admin=True)
        progress = {
            "total": total_progress(project, self.user),
            "people": person_progress(project, self.user),
            "labs": lab_progress(project, self.user),
            "stuck": stuck_slides(project, self.user),
        }
        return Response(TeamProgressSerializer(progress).data)
