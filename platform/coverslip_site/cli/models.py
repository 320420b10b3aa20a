"""Commands that train and predict."""

from pathlib import Path
from typing import Any

import click

from coverslip.projects.creation import find_project
from coverslip.wording import counted
from coverslip_site.cli.base import MPP, OUT, PATHS, Result, absolute, command, finish
from training.methods.interface import PRESETS
from training.outside import start_outside_prediction
from training.starting import start_round, training_round
from training.versions import find_version


@command("train")
@click.argument("project")
@click.option("--preset", type=click.Choice(PRESETS), default="standard", show_default=True)
@click.option("--method", default="", help="In place of the project's.")
@click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, show_default=True)
@click.option("--minutes", type=click.FloatRange(0.01, 10**6), help="Fit the schedule into this much time.")
def train(project: str, **options: Any) -> Result:
    """Run a round: train on the labels as they are now, validate, and promote the model if it passes."""
    found = find_project(project)
    while under_way := training_round(found):
        click.echo(f"Finishing {under_way} first.", err=True)
        finish(under_way.job)
    started = start_round(project=found, by=None, **options)
    for plan in started.plans.values():
        click.echo(plan["summary"], err=True)
    result = finish(started.job)
    lines = [f"Version {result['version']}. {result['summary']}"]
    for name, figure in result["metrics"].items():
        lines.append(f"  {name}: {_figure(figure)}")
    return result | {"summary": "\n".join(lines)}


def _figure(figure: dict[str, Any]) -> str:
    if figure["estimate"] is None:
        return f"undefined, because {figure['reason']}"
    cases = ", ".join("undefined" if value is None else f"{value:.2f}" for value in figure["cases"].values())
    spread = cases or f"95% interval {figure['low']:.3f} to {figure['high']:.3f}"
    return f"{figure['estimate']:.3f} on {counted(figure['n'], 'validation case')} ({spread})"


@command("predict")
@click.argument("project")
@PATHS
@OUT
@click.option("--model", type=click.IntRange(1, 2**31 - 1), help="A version's number. Default: the promoted one.")
@MPP
@click.option("--stain", default="", help="The files' stain. One that the model has not seen gets no call.")
@click.option("--masks", is_flag=True, help="Also write STEM.mask.png.")
def predict(project: str, paths: tuple[Path, ...], model: int | None, **options: Any) -> Result:
    """Run a model on files that need not be in the project."""
    version = find_version(find_project(project), model)
    return finish(start_outside_prediction(version=version, paths=absolute(paths), by=None, **options))
