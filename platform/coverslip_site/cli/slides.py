"""Commands that import slides, and allow the folders that they come from."""

from pathlib import Path
from typing import Any

import click

from coverslip.errors import CoverslipError
from coverslip.projects.lifecycle import find_project
from coverslip.projects.models import Project
from coverslip.slides import folders
from coverslip_ops.ingest.slide_import import start_slide_import
from coverslip_site.cli.base import MPP, PATHS, Result, absolute_paths, command, wait_for_result

PAGES = click.option(
    "--pages",
    default="",
    metavar="planes|NUMBER",
    help="For files with several pictures that they do not call focal planes: take them as planes, or take one.",
)


@command("import-slides")
@click.argument("project")
@PATHS
@click.option("--manifest", type=click.Path(path_type=Path), help="A table of file, case, split, label, lab, ...")
@MPP
@click.option("--stain", default="", help="For slides whose stain the manifest leaves open. Default: the project's.")
@PAGES
@click.option("--in-place", is_flag=True, help="Read the files where they are, in an allowed folder; copy nothing.")
def import_slides(project: str, paths: tuple[Path, ...], **options: Any) -> Result:
    """Import scans, camera images and focal stacks, or folders and zips of them."""
    return wait_for_result(
        start_slide_import(project=find_project(project), paths=absolute_paths(paths), by=None, **options)
    )


@command("allow-folder")
@click.argument("project")
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--watch", is_flag=True, help="Import the slides in it, and new ones as they come, while Coverslip runs.")
@click.option("--remove", is_flag=True, help="Take the permission back. Slides that came from it stay.")
def allow_folder(project: str, path: Path, watch: bool, remove: bool) -> Result:
    """Let the admins of a project import slides from a folder on this machine."""
    if remove:
        return _forbid_folder(find_project(project), path)
    folder = folders.allow_folder(project=find_project(project), path=path.absolute(), watched=watch, by=None)
    summary = f"{folder.project} may take slides from {folder}"
    if watch:
        summary += ", which is watched"
    return {"summary": f"{summary}.", "id": folder.pk}


def _forbid_folder(project: Project, path: Path) -> Result:
    folder = project.folders.filter(path=str(path.resolve())).first()
    if folder is None:
        raise CoverslipError(f"{path} is no allowed folder of {project}.")
    folders.forbid_folder(folder=folder, by=None)
    return {"summary": f"{project} may no longer take slides from {folder}."}
