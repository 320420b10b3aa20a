"""Endpoints that list, create and change projects."""

from drf_spectacular.utils import extend_schema
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.projects import lifecycle
from coverslip.projects.access import visible
from coverslip.projects.models import Project
from coverslip.projects.serializers import NewProjectSerializer, ProjectSerializer
from coverslip.web.api import Endpoint
from training.methods.registry import require_installed


class Projects(Endpoint):
    @extend_schema(responses=ProjectSerializer(many=True))
    def get(self, request: Request) -> Response:
        return self.page(visible(self.user, Project), ProjectSerializer)

    @extend_schema(request=NewProjectSerializer, responses={201: ProjectSerializer})
    def post(self, request: Request) -> Response:
        if not self.user.is_superuser:
            raise PermissionDenied("Only a site admin can create projects.")
        body = self.body(NewProjectSerializer)
        require_installed(body.get("method", ""))
        project = lifecycle.create_project(by=self.user, **body)
        return Response(ProjectSerializer(project).data, 201)


class OneProject(Endpoint):
    @extend_schema(responses=ProjectSerializer)
    def get(self, request: Request, pk: int) -> Response:
        return Response(ProjectSerializer(self.fetch(Project, pk)).data)

    @extend_schema(request=ProjectSerializer, responses=ProjectSerializer)
    def patch(self, request: Request, pk: int) -> Response:
        project = self.fetch(Project, pk, admin=True)
        with self.editing(project, ProjectSerializer) as changes:
            require_installed(changes.get("method", ""))
            lifecycle.update_project(project=project, by=self.user, **changes)
        return Response(ProjectSerializer(project).data)
