"""Commands that import, export and convert annotations."""

import shlex
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import click
from django.db.models import QuerySet
from tqdm import tqdm

from annotations.import_export import converter
from annotations.import_export.exporter import FORMATS, start_annotation_export
from annotations.import_export.importer import start_annotation_import
from annotations.import_export.models import AnnotationImport, ImportState
from annotations.import_export.undo import start_import_undo
from coverslip.errors import CoverslipError
from coverslip.projects.lifecycle import find_project
from coverslip.wording import counted
from coverslip_site.cli.base import OUT, PATHS, Result, absolute_paths, command, wait_for_result

# By its path, as a job's handler is, because it imports torch.
OUTLINING_CONVERTER = "training.assist.outline.conversion:convert_with_outlines"
FILE = click.Path(dir_okay=False, path_type=Path)
MAP = click.option("--map", "mappings", multiple=True, help="FROM=TO,... for class names or mask values.")
SKIP_OUTSIDE = click.option("--skip-outside", is_flag=True, help="Leave out shapes that lie outside the slide.")


@command("import-annotations")
@click.argument("project")
@PATHS
@click.option("--slide", default="", help="The slide they belong to, where the file's name does not say.")
@MAP
@click.option("--complete", is_flag=True, help="Mark each slide as fully annotated.")
@SKIP_OUTSIDE
@click.option("--skip-bad", is_flag=True, help="Import the good files even if others are bad.")
def import_annotations(project: str, paths: tuple[Path, ...], mappings: tuple[str, ...], **options: Any) -> Result:
    """Import annotation files, or folders of them: all or nothing.

    It reads QuPath's GeoJSON, ASAP, ImageScope, HALO, NDP.view, HistomicsUI, ImageJ's ROIs, CVAT, LabelMe, VIA, COCO,
    Pascal VOC, YOLO and masks.
    """
    job = start_annotation_import(
        project=find_project(project), paths=absolute_paths(paths), by=None, mapping=",".join(mappings), **options
    )
    result = wait_for_result(job)
    if result["shapes"] or result.get("changed"):
        result["summary"] += f" To undo: coverslip undo-import {shlex.quote(project)} {result['import']}"
    return result


@command("undo-import")
@click.argument("project")
@click.argument("number", type=click.IntRange(1, 2**31 - 1), required=False)
def undo_import(project: str, number: int | None) -> Result:
    """Take back what an import of annotations added or changed. Without a NUMBER, list the imports."""
    imports = find_project(project).annotation_imports.all()
    if number is None:
        return _list_imports(imports.filter(state=ImportState.SAVED))
    batch = imports.filter(pk=number).first()
    if batch is None:
        raise CoverslipError(f"The project has no import {number}. Leave the number out to list them.")
    return wait_for_result(start_import_undo(batch=batch, by=None))


def _list_imports(imports: QuerySet[AnnotationImport]) -> Result:
    lines = []
    for batch in imports:
        lines.append(f"{batch.pk}  {batch.created_at:%Y-%m-%d}  {counted(batch.shapes, 'shape')}  {batch}")
    lines.append("Nothing was undone. Give the number of one." if lines else "There is none.")
    return {"summary": "\n".join(lines), "imports": list(imports.values("id", "title", "shapes"))}


@command("export-annotations")
@click.argument("project")
@OUT
@click.option("--format", "file_format", type=click.Choice(FORMATS), default="geojson", show_default=True)
def export_annotations(project: str, out: Path, file_format: str) -> Result:
    """Write one file for each annotated slide or, in COCO, one for all."""
    return wait_for_result(
        start_annotation_export(project=find_project(project), file_format=file_format, by=None, out=out)
    )


@command("convert")
@click.argument("file", type=FILE)
@click.option("--to", "file_format", type=click.Choice(converter.FORMATS, case_sensitive=False), required=True)
@click.option("--out", type=FILE, required=True, help="The file to write.")
@click.option("--slide", type=FILE, help="The slide they were drawn on. NDPA, YOLO and GeoJSON of an MRXS need it.")
@click.option("--image", default="", help="The image to take from a file about many, or its name in COCO.")
@MAP
@SKIP_OUTSIDE
@click.option("--outline", is_flag=True, help="Turn each point or box into the outline of its object. Needs --slide.")
def convert(slide: Path | None, mappings: tuple[str, ...], outline: bool, **options: Any) -> Result:
    """Convert an annotation file into another format, without a project."""
    if outline:
        return _convert_with_outlines(slide, mapping=",".join(mappings), **options)
    frame = converter.read_slide_frame(slide) if slide else None
    return converter.convert(frame=frame, mapping=",".join(mappings), **options)


def _convert_with_outlines(slide: Path | None, **options: Any) -> Result:
    if slide is None:
        raise CoverslipError("--outline needs the slide's pixels. Name its file with --slide.")
    convert_with_outlines: Callable[..., Result] = resolve_name(OUTLINING_CONVERTER)
    with tqdm(total=1, desc="Outlining", leave=False, delay=1, bar_format="{l_bar}{bar}| {remaining}") as bar:
        return convert_with_outlines(slide, lambda share: bar.update(share - bar.n), **options)
