"""The command that measures a project's slides."""

from pathlib import Path

import click

from coverslip.projects.lifecycle import find_project
from coverslip_site.cli.archives import wait_for_predictions
from coverslip_site.cli.base import OUT, Result, command, wait_for_result
from training.measurements.choices import find_inside
from training.measurements.export import start_measurement_export
from training.measurements.geometry.columns import parse_ratio
from training.measurements.measurer import Measurer


@command("measure")
@click.argument("project")
@OUT
@click.option("--inside", metavar="[PROJECT:]CLASS", help="Measure only inside the regions of this class.")
@click.option("--ratio", "ratios", multiple=True, metavar="A/A,B", help="Classes over classes. It may be repeated.")
@click.option("--objects/--no-objects", default=True, help="Whether to write a row for each object.")
def measure(project: str, out: Path, inside: str | None, ratios: tuple[str, ...], objects: bool) -> Result:
    """Write areas, counts, densities and sizes as CSV and xlsx, after any predictions that are under way."""
    found = find_project(project)
    measurer = Measurer(found, None, find_inside(found, inside) if inside else None)
    parsed_ratios = [parse_ratio(text, measurer.classes) for text in ratios]
    for source in (measurer, measurer.host):
        if source and source.version:
            wait_for_predictions(source.version)
    job = start_measurement_export(measurer=measurer, by=None, ratios=parsed_ratios, objects=objects, out=out)
    return wait_for_result(job)
