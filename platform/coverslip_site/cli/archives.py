"""Commands that export and import projects, models, labels, training sets and predictions."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from coverslip.errors import CoverslipError
from coverslip.jobs.models import ACTIVE_STATES, Job
from coverslip.projects.lifecycle import find_project
from coverslip_ops.archive.exporter import start_project_export
from coverslip_ops.archive.importer import start_project_import
from coverslip_site.cli.base import MODEL, OUT, Result, command, wait_for_result
from training.import_export.model_export import start_model_export
from training.import_export.model_import import start_model_import
from training.import_export.prediction_export import start_prediction_export
from training.import_export.training_set_export import BACKGROUND_TILES, TILE_PX, TILE_RANGE, start_training_set_export
from training.predictions.jobs import PREDICT_SLIDE
from training.versions.cards import find_version
from training.versions.models import ModelVersion

FILE = click.argument("path", metavar="FILE", type=click.Path(dir_okay=False, path_type=Path))
OUT_FILE = click.option(
    "--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The zip file to write."
)


@command("export-project")
@click.argument("project")
@OUT_FILE
@click.option("--slides", is_flag=True, help="Also the slides' files, with whatever their labels show.")
def export_project(project: str, **options: Any) -> Result:
    """Write a project as one archive: shapes, labels, splits, studies, models and predictions."""
    return wait_for_result(start_project_export(project=find_project(project), by=None, **options))


@command("import-project")
@FILE
@click.option("--name", default="", help="In place of the archive's.")
@click.option("--people", default="", help="THERE=HERE,... for its people who have an account here.")
def import_project(**options: Any) -> Result:
    """Make a new project from an archive."""
    return wait_for_result(start_project_import(by=None, **options))


@command("export-model")
@click.argument("project")
@OUT_FILE
@MODEL
def export_model(project: str, out: Path, model: int | None) -> Result:
    """Write a version with its card as one file, which names no case or slide."""
    version = find_version(find_project(project), model)
    return wait_for_result(start_model_export(version=version, by=None, out=out))


@command("import-model")
@click.argument("project")
@FILE
@click.option("--map", "mappings", multiple=True, help="FROM=TO,... for its classes that have another name here.")
def import_model(project: str, path: Path, mappings: tuple[str, ...]) -> Result:
    """Make a model file the project's newest version, to predict with and to train on from."""
    return wait_for_result(
        start_model_import(project=find_project(project), path=path, by=None, mapping=",".join(mappings))
    )


@command("export-training-set")
@click.argument("project")
@OUT
@click.option("--tile", "tile_px", type=click.IntRange(*TILE_RANGE), default=TILE_PX, show_default=True, help="Pixels.")
@click.option(
    "--background-tiles",
    type=click.IntRange(0),
    default=BACKGROUND_TILES,
    show_default=True,
    help="At most, of a slide.",
)
def export_training_set(project: str, **options: Any) -> Result:
    """Write images and masks, in a folder for each split."""
    return wait_for_result(start_training_set_export(project=find_project(project), by=None, **options))


@command("export-predictions")
@click.argument("project")
@OUT
@MODEL
def export_predictions(project: str, out: Path, model: int | None) -> Result:
    """Write a version's findings on the project's slides as GeoJSON for QuPath, after any that are under way."""
    version = find_version(find_project(project), model)
    wait_for_predictions(version)
    return wait_for_result(start_prediction_export(version=version, by=None, out=out))


def wait_for_predictions(version: ModelVersion) -> None:
    under_way = version.project.jobs.filter(
        kind=PREDICT_SLIDE.name, state__in=ACTIVE_STATES, arguments__version=version.pk
    )
    for job in under_way:
        with suppress(CoverslipError, Job.DoesNotExist):  # an export says which slides it lacks
            wait_for_result(job)
