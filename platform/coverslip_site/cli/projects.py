"""Commands for projects."""

import click

from coverslip.projects import lifecycle
from coverslip.projects.class_lists import split_class_names
from coverslip_site.cli.base import Result, command
from training.methods.registry import require_installed


@command("create-project")
@click.argument("name")
@click.option("--template", required=True, help=f"One of: {', '.join(lifecycle.project_templates())}.")
@click.option("--classes", default="", help="Your classes, with commas between. A published method has its own.")
@click.option(
    "--targets",
    default="",
    help="Also call each slide positive or negative for these classes. A published method always does: "
    "with --classes, for all of them by default.",
)
@click.option("--method", default="", help="An installed method, such as a plug-in, in place of the template's.")
def create_project(name: str, template: str, classes: str, targets: str, method: str) -> Result:
    """Create a project from a template.

    tissue-regions maps regions and measures their areas, cells finds and counts cells by type, and image-labels gives
    each image one label. The other templates repeat published methods.
    """
    require_installed(method)
    project = lifecycle.create_project(
        name=name,
        template=template,
        by=None,
        classes=split_class_names(classes),
        targets=split_class_names(targets),
        method=method,
    )
    return {
        "summary": f"Created the project {project.name}.",
        "id": project.pk,
        "name": project.name,
        "classes": [shape_class.name for shape_class in project.classes.all()],
        "targets": [shape_class.name for shape_class in project.classes.filter(is_target=True)],
    }
