"""Commands that bring annotations in and out."""

from pathlib import Path

import click

from annotations.exporting import FORMATS, start_annotation_export
from annotations.importing import start_annotation_import
from coverslip.projects.creation import find_project
from coverslip_site.cli.base import OUT, PATHS, Result, absolute, command, finish


@command("import-annotations")
@click.argument("project")
@PATHS
@click.option("--slide", default="", help="The slide they belong to, where the file's name does not say.")
@click.option("--map", "mappings", multiple=True, help="FROM=TO,... for class names or mask values.")
@click.option("--complete", is_flag=True, help="Mark each slide as reviewed all over.")
def import_annotations(
    project: str, paths: tuple[Path, ...], slide: str, mappings: tuple[str, ...], complete: bool
) -> Result:
    """Import GeoJSON files and masks, or folders of them."""
    job = start_annotation_import(
        project=find_project(project),
        paths=absolute(paths),
        by=None,
        slide=slide,
        mapping=",".join(mappings),
        complete=complete,
    )
    return finish(job)


@command("export-annotations")
@click.argument("project")
@OUT
@click.option("--format", "file_format", type=click.Choice(FORMATS), default="geojson", show_default=True)
def export_annotations(project: str, out: Path, file_format: str) -> Result:
    """Write one file for each annotated slide."""
    return finish(start_annotation_export(project=find_project(project), file_format=file_format, by=None, out=out))
