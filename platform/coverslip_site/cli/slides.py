"""Commands that import slides and labels, and allow the folders that slides come from."""

from pathlib import Path
from typing import Any

import click

from coverslip.errors import CoverslipError
from coverslip.projects.lifecycle import find_project
from coverslip.projects.models import Project
from coverslip.slides import folders
from coverslip.slides.manifest_choices import Choices
from coverslip.slides.manifest_columns import USES
from coverslip_ops.ingest.label_import import start_label_import
from coverslip_ops.ingest.slide_import import start_slide_import
from coverslip_site.cli.base import MPP, PATHS, Result, absolute_paths, command, wait_for_result

PAGES = click.option(
    "--pages",
    default="",
    metavar="planes|NUMBER",
    help="For files with several pictures that are not marked as focal planes: take them as planes, or take one.",
)


def _pairs(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    pairs = {}
    for value in values:
        name, equals, meaning = value.rpartition("=")
        if not equals:
            raise click.BadParameter(f"'{value}' is not of the form {option.metavar}.")
        pairs[name.strip()] = meaning.strip()
    return pairs


PAIRS: dict[str, Any] = {"multiple": True, "callback": _pairs}
COLUMNS = click.option("--column", "columns", metavar="TITLE=USE", help=f"USE is one of: {', '.join(USES)}.", **PAIRS)
LABELS = click.option("--label", "labels", metavar="VALUE=ANSWER", help="What a value of the labels means.", **PAIRS)
CELLS = click.option("--set", "cells", metavar="NAME:case=VALUE", help="Change a row's file, case or label.", **PAIRS)


@command("import-slides")
@click.argument("project")
@PATHS
@click.option("--manifest", type=click.Path(path_type=Path), help="A table of file, case, split, label, lab, ...")
@click.option("--no-manifest", is_flag=True, help="Read none of the tables that lie among the files.")
@COLUMNS
@LABELS
@CELLS
@MPP
@click.option("--stain", default="", help="For slides whose stain the manifest leaves open. Default: the project's.")
@PAGES
@click.option("--in-place", is_flag=True, help="Read the files where they are, in an allowed folder; copy nothing.")
def import_slides(project: str, paths: tuple[Path, ...], **options: Any) -> Result:
    """Import scans, camera images and focal stacks, or folders and zips of them."""
    options["choices"] = Choices.pop_from(options)
    return wait_for_result(
        start_slide_import(project=find_project(project), paths=absolute_paths(paths), by=None, **options)
    )


@command("import-labels")
@click.argument("project")
@click.argument("table", type=click.Path(dir_okay=False, path_type=Path))
@COLUMNS
@LABELS
@CELLS
def import_labels(project: str, table: Path, **options: Any) -> Result:
    """Apply a CSV, TSV or xlsx table of labels, cases and splits to slides that are there already."""
    choices = Choices.pop_from(options)
    return wait_for_result(start_label_import(project=find_project(project), path=table, by=None, choices=choices))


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
