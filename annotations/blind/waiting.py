"""The blind outlining that a person has still to do."""

from dataclasses import dataclass

from django.db.models import Count, Min

from annotations.blind.access import own_layers
from annotations.blind.models import Assignment, AssignmentStage
from coverslip.accounts.models import User
from coverslip.projects.models import Project


@dataclass(frozen=True)
class WaitingWork:
    assignment: Assignment
    slides_left: int
    next_layer_id: int


def waiting_work(user: User, project: Project | None = None) -> list[WaitingWork]:
    """Her open assignments with unfinished slides, oldest first, in one project or in all."""
    layers = own_layers(user).filter(finished=False, assigned__assignment__stage=AssignmentStage.OPEN)
    if project:
        layers = layers.filter(assigned__assignment__project=project)
    rows = layers.values_list("assigned__assignment").annotate(Count("id"), Min("id")).order_by("assigned__assignment")
    assignments = Assignment.objects.select_related("project").in_bulk([row[0] for row in rows])
    return [WaitingWork(assignments[pk], slides_left, layer_id) for pk, slides_left, layer_id in rows]
