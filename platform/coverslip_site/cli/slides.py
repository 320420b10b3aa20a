"""Commands that bring slides in."""

from pathlib import Path
from typing import Any

import click

from coverslip.projects.creation import find_project
from coverslip_site.cli.base import MPP, PATHS, Result, absolute, command, finish
from coverslip_site.intake import start_slide_import


@command("import-slides")
@click.argument("project")
@PATHS
@click.option("--manifest", type=click.Path(path_type=Path), help="A table of file, case, split, label, lab, ...")
@MPP
@click.option("--stain", default="", help="In place of the project's usual stain.")
def import_slides(project: str, paths: tuple[Path, ...], **options: Any) -> Result:
    """Import scans and camera images, or folders of them."""
    return finish(start_slide_import(project=find_project(project), paths=absolute(paths), by=None, **options))
