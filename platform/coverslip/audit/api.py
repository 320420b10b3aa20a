from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.api import Endpoint
from coverslip.audit.models import Event
from coverslip.projects.models import Project


class EventSerializer(serializers.ModelSerializer):
    actor = serializers.CharField(allow_null=True)

    class Meta:
        model = Event
        fields = ["id", "at", "actor", "action", "subject_type", "subject_id", "details"]


class Events(Endpoint):
    @extend_schema(responses=EventSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        project = self.fetch(Project, pk, admin=True)
        return self.page(Event.objects.filter(project_id=project.pk).select_related("actor"), EventSerializer)
