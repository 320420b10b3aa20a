"""The only way from a request to an object. Outsiders and readers get 404; annotators 403 on what is for admins."""

from typing import TypeVar

from django.core.exceptions import PermissionDenied
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.shortcuts import get_object_or_404

from coverslip.accounts.models import User
from coverslip.projects.models import Membership, Project, ProjectState, Role, Scoped

ScopedModel = TypeVar("ScopedModel", bound=Scoped)


def visible(user: User, model: type[ScopedModel], *, admin: bool = False) -> QuerySet[ScopedModel]:
    rows = model._default_manager.exclude(model.withheld_from(user)) if admin else model._default_manager.all()
    if model is Project:
        rows = rows.filter(state=ProjectState.READY)
    if model.embargo_path:
        rows = rows.exclude(**{f"{model.embargo_path}__user": user})
    if user.is_superuser:
        return rows
    roles = [Role.ADMIN] if admin else [Role.ADMIN, Role.ANNOTATOR]
    projects = Membership.objects.filter(user=user, role__in=roles).values("project")
    return rows.filter(**{f"{model.project_path}__in": projects})


def fetch(user: User, model: type[ScopedModel], pk: object, *, admin: bool = False, related: str = "") -> ScopedModel:
    """The `related` row is read in the same query, and so as it was at the same moment."""
    rows = visible(user, model)
    found = get_object_or_404(rows.select_related(related) if related else rows, pk=pk)
    if admin and not visible(user, model, admin=True).filter(pk=found.pk).exists():
        if (withheld := model.withheld_from(user)) and visible(user, model).filter(withheld, pk=pk).exists():
            raise PermissionDenied("This may name slides that you are judging blind, so it is closed to you for now.")
        raise PermissionDenied("Only an admin of the project can do this.")
    return found


def is_admin(user: User, project: Project) -> bool:
    return visible(user, Project, admin=True).filter(pk=project.pk).exists()


def still_vouched_for(maker: str, project: str) -> Q:
    """Links that a command made, or somebody who is an admin to this day. A removed one may have kept hers."""
    admins = Membership.objects.filter(project=OuterRef(project), user=OuterRef(maker), role=Role.ADMIN)
    has_rank = Q(**{f"{maker}__is_superuser": True}) | Q(Exists(admins))
    return Q(**{maker: None}) | Q(**{f"{maker}__is_active": True}) & has_rank


def lock(project: Project) -> None:
    """Make the rest of this transaction exclusive within the project. SQLite's transactions already are."""
    Project.objects.select_for_update(no_key=True).get(pk=project.pk)
