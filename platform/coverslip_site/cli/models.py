"""Commands that train and predict."""

from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import click

from coverslip.errors import CoverslipError
from coverslip.jobs.models import State
from coverslip.projects.lifecycle import find_project, update_project
from coverslip.projects.models import Project
from coverslip.wording import counted
from coverslip_site.cli.base import MPP, OUT, PATHS, Result, absolute, command, finish
from coverslip_site.cli.slides import PAGES
from training.evaluation.cross_validation import propose_cross_validation, start_cross_validation
from training.methods.folds import MOST_FOLDS, MOST_REPEATS, Design
from training.methods.interface import PRESETS, Request
from training.predictions.batch_inference import start_batch_inference
from training.rounds.draft_withdrawal import withdraw_stranded_drafts
from training.rounds.lifecycle import start_round, training_round
from training.rounds.models import Round
from training.rounds.proposal import NotReady, propose_round
from training.versions.cards import find_version

CHANGING_TEST_CASES = "No model learns from them. You can change them on the page Cases."


def _by_name(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    if odd := [each for each in given if "=" not in each]:
        raise click.BadParameter(f"Write '{odd[0]}' as NAME=VALUE.")
    return {name.strip(): value for name, _, value in (each.partition("=") for each in given)}


TRAINING_OPTIONS = [
    click.argument("project"),
    click.option("--preset", type=click.Choice(PRESETS), default="standard", show_default=True),
    click.option("--method", default="", help="In place of the project's."),
    click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, show_default=True),
    click.option("--minutes", type=click.FloatRange(0.01, 10**6), help="Fit a network's training into this time."),
    click.option(
        "--option",
        "options",
        multiple=True,
        metavar="NAME=VALUE",
        callback=_by_name,
        help="One of the method's own, such as augmentation=none or members=resnet18.a1_in1k,resnet50.a1_in1k.",
    ),
    click.option("--folds", type=click.IntRange(2, MOST_FOLDS), help="Of the cross-validation. Default: the method's."),
    click.option("--repeats", type=click.IntRange(1, MOST_REPEATS), default=1, help="Deal the folds this many times."),
    click.option("--learning-curve", is_flag=True, help="Cross-validate with fewer cases too."),
]


def training_options(function: Callable[..., Result]) -> Callable[..., Result]:
    return reduce(lambda inner, option: option(inner), reversed(TRAINING_OPTIONS), function)


@command("train")
@training_options
@click.option("--cross-validate", is_flag=True, help="Afterwards, cross-validate by case with throw-away models.")
@click.option(
    "--reserve-test-cases/--no-reserve-test-cases",
    default=None,
    help="Whether rounds reserve a fifth of the cases as test cases. The project keeps this choice.",
)
@click.option("--dry-run", is_flag=True, help="Only say what the round would reserve and learn from.")
def train(project: str, cross_validate: bool, reserve_test_cases: bool | None, dry_run: bool, **options: Any) -> Result:
    """Run a round: train on the labels as they are now, validate, and promote the model if it passes."""
    found = find_project(project)
    if dry_run:
        return _dry_run(found, options["method"], reserve_test_cases)
    design = {name: options.pop(name) for name in ("folds", "repeats", "learning_curve")}
    if cross_validate := cross_validate or Design(**design) != Design():
        request = Request(options["preset"], options["seed"], options=options["options"])
        propose_cross_validation(found, options["method"], request, Design(**design))
    if reserve_test_cases is not None:
        update_project(project=found, by=None, reserves_test_cases=reserve_test_cases)
    _finish_earlier_rounds(found)
    started = start_round(project=found, by=None, **options)
    if started.reserved:
        click.echo(f"Reserved {counted(started.reserved, 'case')} as test cases. {CHANGING_TEST_CASES}", err=True)
    click.echo(started.summary, err=True)
    for plan in started.plans.values():
        click.echo(plan.summary, err=True)
    result = _finish_round(started)
    result["summary"] = f"Version {result['version']}. {_with_figures(result, 'validation case')}"
    if cross_validate:
        result["cross_validation"] = tried = finish(
            start_cross_validation(project=found, by=None, **options, **design).job
        )
        result["summary"] += f"\nCross-validation. {_with_figures(tried, 'held-out case')}"
        result["notes"] += tried["notes"]
    return result


def _dry_run(project: Project, method: str, reserve_test_cases: bool | None) -> Result:
    if reserve_test_cases is not None:
        raise CoverslipError("A dry run changes no setting. Leave out the option about test cases.")
    proposal = propose_round(project, method)
    if proposal.problems:
        raise NotReady(proposal.problems)
    names = list(project.cases.filter(pk__in=proposal.test_cases).values_list("name", flat=True))
    lines = [proposal.summary]
    if names:
        lines.append(f"First it reserves {counted(len(names), 'case')} as test cases: {', '.join(names)}.")
        lines.append(CHANGING_TEST_CASES)
    return {"summary": "\n".join(lines), "test_cases": names}


def _finish_earlier_rounds(project: Project) -> None:
    while under_way := training_round(project):
        click.echo(f"Finishing {under_way} first.", err=True)
        try:
            _finish_round(under_way)
        except CoverslipError as error:
            click.echo(error, err=True)


def _finish_round(started: Round) -> Result:
    try:
        return finish(started.job)
    except CoverslipError as error:
        started.job.refresh_from_db()
        ending = f"failed. {error}" if started.job.state == State.FAILED else "was cancelled."
        raise CoverslipError(f"{started} {ending}") from error
    except KeyboardInterrupt:
        click.echo(f"{started} was cancelled.", err=True)
        raise
    finally:
        withdraw_stranded_drafts(started.project)  # there may be no worker to do it


@command("cross-validate")
@training_options
def cross_validate(project: str, **options: Any) -> Result:
    """Cross-validate by case, without making a version."""
    result = finish(start_cross_validation(project=find_project(project), by=None, **options).job)
    return result | {"summary": _with_figures(result, "held-out case")}


def _with_figures(result: Result, unit: str) -> str:
    return "\n".join(
        [result["summary"], *(f"  {name}: {_figure(each, unit)}" for name, each in result["metrics"].items())]
    )


def _figure(figure: dict[str, Any], unit: str) -> str:
    if figure["estimate"] is None:
        return f"undefined, because {figure['reason']}"
    cases = ", ".join("undefined" if value is None else f"{value:.2f}" for value in figure["cases"].values())
    spread = cases if figure["low"] is None else f"95% interval {figure['low']:.3f} to {figure['high']:.3f}"
    return f"{figure['estimate']:.3f} on {counted(figure['n'], unit)}" + f" ({spread})" * bool(spread)


@command("predict")
@click.argument("project")
@PATHS
@OUT
@click.option("--model", type=click.IntRange(1, 2**31 - 1), help="A version's number. Default: the promoted one.")
@MPP
@click.option("--stain", default="", help="Where the manifest names none. A stain new to the model gets no call.")
@PAGES
@click.option("--masks", is_flag=True, help="Also write STEM.mask.png.")
@click.option("--cell-px", type=click.FloatRange(8, 2000), help="A cell's diameter, in place of the measured one.")
@click.option(
    "--objects", multiple=True, type=click.Path(exists=True, path_type=Path),
    help="An annotation file, or a folder of them: classify these objects instead of finding any.",
)  # fmt: skip
@click.option(
    "--manifest", type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A table of file and any of case, plane, mpp, stain. With cases, cases.csv gets one call for each.",
)  # fmt: skip
@click.option("--map", "mapping", default="", help="NAME=ignore,... leaves classes or mask values of --objects out.")
def predict(
    project: str, paths: tuple[Path, ...], model: int | None, objects: tuple[Path, ...], **options: Any
) -> Result:
    """Run a model on files that need not be in the project."""
    found = find_project(project)
    if not found.versions.exists() and (first := training_round(found)):
        finish(first.job)
    version = find_version(found, model)
    options |= {"paths": absolute(paths), "objects": absolute(objects)}
    return finish(start_batch_inference(version=version, by=None, **options))
