"""Access control: querysets that are scoped to a user are the only way from a request to an object.

Outsiders and readers get 404. Annotators and trainees get 403 on what is for admins.
"""

from collections.abc import Sequence
from typing import Any, TypeVar

from django.core.exceptions import ObjectDoesNotExist, PermissionDenied
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.shortcuts import get_object_or_404

from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.projects.models import TEAM_ROLES, Membership, Project, ProjectState, Role, Scoped

ScopedModel = TypeVar("ScopedModel", bound=Scoped)


def visible(user: User, model: type[ScopedModel], *, admin: bool = False) -> QuerySet[ScopedModel]:
    """The rows that the user may see as a member of the team. With `admin`, only those that she may manage."""
    rows = model._default_manager.all()
    if admin:
        rows = rows.exclude(model.withheld_from(user))
    if model is Project:
        rows = rows.filter(state=ProjectState.READY)
    rows = rows.exclude(model.embargoed_for(user))
    if user.is_superuser:
        return rows
    roles = [Role.ADMIN] if admin else TEAM_ROLES
    projects = Membership.objects.filter(user=user, role__in=roles).values("project")
    return rows.filter(**{f"{model.project_path}__in": projects})


def fetch(user: User, model: type[ScopedModel], pk: object, *, admin: bool = False, related: str = "") -> ScopedModel:
    """The object, or 404 if the user may not see it. With `admin`, 403 if she may see it but not manage it.

    The `related` row is read in the same query, and so as it was at the same moment.
    """
    rows = visible(user, model)
    if related:
        rows = rows.select_related(related)
    found = get_object_or_404(rows, pk=pk)
    if admin and not visible(user, model, admin=True).filter(pk=found.pk).exists():
        withheld = model.withheld_from(user)
        if withheld and visible(user, model).filter(withheld, pk=pk).exists():
            raise PermissionDenied("This may name slides that you are judging blind, so it is closed to you for now.")
        raise PermissionDenied("Only an admin of the project can do this.")
    return found


def is_admin(user: User, project: Project) -> bool:
    return visible(user, Project, admin=True).filter(pk=project.pk).exists()


def is_trainee(user: User, project_id: int) -> bool:
    """Whether the user's shapes and labels wait for approval. A site admin's never do."""
    memberships = Membership.objects.filter(user=user, project=project_id, role=Role.TRAINEE)
    return not user.is_superuser and memberships.exists()


def team_of(project: Project, roles: Sequence[str] = TEAM_ROLES) -> QuerySet[User]:
    """The active members who have one of the roles."""
    members = project.memberships.filter(role__in=roles).values("user")
    return User.objects.filter(pk__in=members, is_active=True).order_by("first_name", "last_name", "username")


def made_by_current_admin(maker: str, project: str) -> Q:
    """A filter for links that were made by a command, or by somebody who is still an admin.

    `maker` and `project` are lookups from the link's model. A former admin may have kept her links, so they must end.
    """
    admin_memberships = Membership.objects.filter(project=OuterRef(project), user=OuterRef(maker), role=Role.ADMIN)
    made_by_command = Q(**{maker: None})
    maker_is_active = Q(**{f"{maker}__is_active": True})
    maker_is_admin = Q(**{f"{maker}__is_superuser": True}) | Q(Exists(admin_memberships))
    return made_by_command | (maker_is_active & maker_is_admin)


def lock_project(project: Project) -> None:
    """Make the rest of this transaction exclusive within the project. SQLite's transactions already are."""
    Project.objects.select_for_update(no_key=True).get(pk=project.pk)


def lock_row(row: Any) -> None:
    """Lock a project, or the project of a row, and read the row afresh, so that a change starts from what is stored."""
    try:
        lock_project(row if isinstance(row, Project) else row.project)
        row.refresh_from_db()
    except ObjectDoesNotExist as error:
        raise CoverslipError("Somebody has just deleted this.") from error
