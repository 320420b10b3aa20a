"""The slide list's filters for whose work a slide is, and how far it has got."""

import operator
import re
from collections.abc import Mapping
from functools import reduce
from typing import Any

from django.db.models import Q

from annotations.teamwork.progress import team_and_owners
from annotations.teamwork.stuck import REASONS, UNFINISHED, stuck_filters
from annotations.teamwork.tasks import has_tasks
from coverslip.accounts.models import User
from coverslip.projects.access import is_admin
from coverslip.projects.models import Project

TASK_FILTERS = ("owner", "progress")
PROGRESS = {"unfinished": "Unfinished", "finished": "Finished"}
STUCK = {"stuck": "Stuck"} | REASONS
NOTHING = Q(pk__in=[])


def tasks_matching(project: Project, user: User, query: Mapping[str, Any]) -> Q:
    """A filter for slides, from the parameters `owner` and `progress`."""
    return _owned_by(query.get("owner", ""), user) & _having_progress(query.get("progress", ""), project, user)


def _owned_by(value: str, user: User) -> Q:
    if re.fullmatch("[0-9]{1,18}", value):
        return Q(task__owner=int(value))
    return {"": Q(), "me": Q(task__owner=user), "none": Q(task=None)}.get(value, NOTHING)


def _having_progress(value: str, project: Project, user: User) -> Q:
    # Only for admins, or a colleague could tell which slides are in a study.
    if value in STUCK and is_admin(user, project):
        filters = stuck_filters(project)
        return filters[value] if value in filters else reduce(operator.or_, filters.values())
    return {"": Q(), "unfinished": UNFINISHED, "finished": Q(task__finished_at__isnull=False)}.get(value, NOTHING)


def task_menus(project: Project, user: User, query: Mapping[str, Any]) -> dict[str, dict[str, str]]:
    """The choices of both filters. There are none until a slide has been given, unless one of them is in use."""
    is_in_use = any(query.get(name) for name in TASK_FILTERS)
    if not is_in_use and not has_tasks(project):
        return {}
    own_value = "me" if query.get("owner") == "me" else str(user.pk)
    owners = {"": "Anybody's", own_value: "Mine", "none": "Nobody's yet"}
    for person in team_and_owners(project).exclude(pk=user.pk):
        owners[str(person.pk)] = str(person)
    progress = {"": "Any progress"} | PROGRESS
    if is_admin(user, project):
        # The single reasons would make the menu wide. The page of the team's progress links to them.
        progress |= {name: text for name, text in STUCK.items() if name in ("stuck", query.get("progress"))}
    return {"owner": owners, "progress": progress}
