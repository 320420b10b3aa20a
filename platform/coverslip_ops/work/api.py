"""Endpoints for a person's own work, and for planning who gets which slides."""

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.projects.models import Project
from coverslip.web.api import Endpoint
from coverslip_ops.work.planning import Scope, plan_giving, plan_taking_back, select_slides
from coverslip_ops.work.serializers import PlanQuerySerializer, PlanSerializer, WorkStepSerializer
from coverslip_ops.work.steps import all_steps


class OwnWork(Endpoint):
    @extend_schema(responses=WorkStepSerializer(many=True))
    def get(self, request: Request) -> Response:
        """What waits for you in all your projects, in the order in which Next leads through it."""
        return self.page(all_steps(self.user), WorkStepSerializer)


class TaskPlan(Endpoint):
    @extend_schema(parameters=[PlanQuerySerializer], responses=PlanSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """An even division of slides among people. It stores nothing: post the answer to the project's `tasks/`."""
        project = self.fetch(Project, pk, admin=True)
        query = self.query(PlanQuerySerializer)
        people = query.pop("people")
        scope = query.pop("scope", Scope.FREE)
        selection = select_slides(project, self.user, **query)
        plan = plan_giving(project, selection, people, scope) if people else plan_taking_back(selection, scope)
        return Response(plan.request_body())
