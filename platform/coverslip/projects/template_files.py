"""The templates from which projects are made."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from coverslip.projects.models import Project

TEMPLATE_FOLDER = Path(__file__).parent / "project_templates"

Template = dict[str, Any]


@cache
def project_templates() -> dict[str, Template]:
    """The project templates by name, in the order in which they are offered."""
    by_name = {}
    for file in sorted(TEMPLATE_FOLDER.glob("*.toml")):
        by_name[file.stem] = tomllib.loads(file.read_text(encoding="utf-8"))
    names = sorted(by_name, key=lambda name: by_name[name].get("place", len(by_name)))
    return {name: by_name[name] for name in names}


def is_general(template: Template) -> bool:
    """Whether it serves any question, with the user's own classes. The others each repeat a published method."""
    return "goal" in template


def template_of(project: Project) -> Template:
    """Empty if the project comes from an archive whose template does not exist here."""
    return project_templates().get(project.template, {})
