"""Who may read an audit trail."""

from django.core.exceptions import PermissionDenied

from coverslip.accounts.models import User
from coverslip.projects.access import fetch
from coverslip.projects.models import Project


def fetch_audited_project(user: User, pk: int | None) -> Project | None:
    """The project whose trail is asked for, or None for the whole site's. Raises unless the user may read it."""
    if pk is not None:
        return fetch(user, Project, pk, admin=True)
    if not user.is_superuser:
        raise PermissionDenied("Only a site admin can read the audit trail of the whole site.")
    return None
