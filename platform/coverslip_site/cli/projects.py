"""Commands for projects."""

import click

from coverslip.projects import lifecycle
from coverslip_site.cli.base import Result, command
from training.methods.registry import require_installed


@command("create-project")
@click.argument("name")
@click.option("--template", required=True, help=f"One of: {', '.join(lifecycle.project_templates())}.")
@click.option("--classes", default="", help="Names, with commas between, in place of the template's.")
@click.option("--targets", default="", help="The classes to find. With --classes, all of them by default.")
@click.option("--method", default="", help="An installed method, such as a plug-in, in place of the template's.")
def create_project(name: str, template: str, classes: str, targets: str, method: str) -> Result:
    """Create a project from a template."""
    require_installed(method)
    project = lifecycle.create_project(
        name=name,
        template=template,
        by=None,
        classes=_split_names(classes),
        targets=_split_names(targets),
        method=method,
    )
    return {
        "summary": f"Created the project {project.name}.",
        "id": project.pk,
        "name": project.name,
        "classes": [shape_class.name for shape_class in project.classes.all()],
        "targets": [shape_class.name for shape_class in project.classes.filter(is_target=True)],
    }


def _split_names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]
