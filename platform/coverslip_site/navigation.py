"""A project's pages, grouped by what people come to do."""

from dataclasses import dataclass

from coverslip.projects.models import Project
from training.methods.registry import get_method

# Each page goes by the name of its route.
GROUPS = {
    "Slides": {"slides": "All slides", "cases": "Cases", "files": "Import and export"},
    "Teach": {"review": "Review", "gallery": "Gallery"},
    "Model": {"rounds": "Model"},
    "Results": {"worklist": "Worklist", "counts": "Counts"},
    "Studies": {"studies": "Reader studies", "assignments": "Blind outlining"},
    "Manage": {"members": "Members", "settings": "Classes and settings", "jobs": "Jobs", "audit": "Audit"},
}
FOR_ADMINS = {"files", "studies", *GROUPS["Manage"]}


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
    hidden = (_of_no_use(project) | (set() if admin else FOR_ADMINS)) - {current}
    groups, pages = [], []
    for title, members in GROUPS.items():
        own = [Tab(text, route, route == current) for route, text in members.items() if route not in hidden]
        if len(own) == 1:
            groups.append(own[0])
        elif own:
            groups.append(Tab(title, own[0].route, current in members))
            pages += own if current in members else []
    return Navigation(groups, pages)


def _of_no_use(project: Project) -> set[str]:
    method, routes = get_method(project.method), set()
    if not method.names_objects:
        routes.add("counts")
    if all(part.scores_slides for part in method.parts) and not project.assignments.exists():
        routes.add("assignments")
    return routes
