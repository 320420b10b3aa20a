"""A project's pages, grouped by what people come to do."""

from dataclasses import dataclass

from annotations.approval.waiting import uses_approval
from annotations.teamwork.tasks import has_team
from coverslip.projects.models import Project
from training.methods.registry import get_method

# Each page goes by the name of its route.
GROUPS = {
    "Slides": {
        "slides": "All slides",
        "cases": "Cases",
        "notes": "Notes",
        "progress": "Team's progress",
        "files": "Import and export",
    },
    "Teach": {"review": "Review", "gallery": "Gallery", "approvals": "Approvals"},
    "Model": {"rounds": "Model", "evaluations": "Test results"},
    "Results": {"worklist": "Worklist", "measurements": "Measurements", "counts": "Counts"},
    "Studies": {"studies": "Reader studies", "assignments": "Blind outlining"},
    "Manage": {"members": "Members", "settings": "Classes and settings", "jobs": "Jobs", "audit": "Audit"},
}
FOR_ADMINS = {"files", "progress", "evaluations", "studies", *GROUPS["Manage"]}


@dataclass(frozen=True)
class Tab:
    title: str
    route: str
    current: bool


@dataclass(frozen=True)
class Navigation:
    """`pages` are those of the current group, if it has more than one."""

    groups: list[Tab]
    pages: list[Tab]


def navigation(project: Project, current: str, *, admin: bool) -> Navigation:
    """The tabs for the page whose route is `current`. That page is never hidden."""
    hidden_routes = _unused_routes(project)
    if not admin:
        hidden_routes |= FOR_ADMINS
    hidden_routes.discard(current)
    groups = []
    pages = []
    for group_title, page_titles in GROUPS.items():
        tabs = []
        for route, title in page_titles.items():
            if route not in hidden_routes:
                tabs.append(Tab(title, route, current=route == current))
        if len(tabs) == 1:
            groups.append(tabs[0])
        elif tabs:
            is_current_group = current in page_titles
            groups.append(Tab(group_title, tabs[0].route, current=is_current_group))
            if is_current_group:
                pages = tabs
    return Navigation(groups, pages)


def _unused_routes(project: Project) -> set[str]:
    """The pages that would be empty in this project."""
    method = get_method(project.method)
    routes = set()
    if not project.makes_calls:
        routes.add("worklist")
    if not method.names_objects or method.annotation_style == "paint":
        routes.add("counts")
    if all(part.scores_slides for part in method.parts) and not project.assignments.exists():
        routes.add("assignments")
    if not project.notes.filter(deleted=False).exists():
        routes.add("notes")
    if not project.versions.exists():
        routes.add("evaluations")
    if not uses_approval(project):
        routes.add("approvals")
    if not has_team(project):
        routes.add("progress")
    return routes
