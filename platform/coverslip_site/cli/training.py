"""Commands that train and predict."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from coverslip.errors import CoverslipError
from coverslip.jobs.models import JobState
from coverslip.projects.lifecycle import find_project, update_project
from coverslip.projects.models import Project
from coverslip.slides.names import with_names
from coverslip.wording import counted
from coverslip_site.cli.base import MODEL, MPP, OUT, PATHS, Result, absolute_paths, command, wait_for_result
from coverslip_site.cli.slides import PAGES
from training.evaluation.cross_validation import propose_cross_validation, start_cross_validation
from training.methods.folds import MOST_FOLDS, MOST_REPEATS, Design
from training.methods.interface import PRESETS, Request
from training.predictions.batch_inference import start_batch_inference
from training.rounds.draft_withdrawal import withdraw_stranded_drafts
from training.rounds.lifecycle import StillTraining, round_in_training, start_round
from training.rounds.models import Round
from training.rounds.proposal import NotReady, propose_round
from training.versions.cards import find_version

CHANGING_TEST_CASES = "No model learns from them. You can change them on the page Cases."


def _parse_method_options(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    options = {}
    for entry in given:
        name, equals_sign, value = entry.partition("=")
        if not equals_sign:
            raise click.BadParameter(f"Write '{entry}' as NAME=VALUE.")
        options[name.strip()] = value
    return options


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
        callback=_parse_method_options,
        help="One of the method's own, such as magnification=10x, augmentation=none or members=resnet18.a1_in1k.",
    ),
    click.option("--folds", type=click.IntRange(2, MOST_FOLDS), help="Of the cross-validation. Default: the method's."),
    click.option("--repeats", type=click.IntRange(1, MOST_REPEATS), default=1, help="Deal the folds this many times."),
    click.option("--learning-curve", is_flag=True, help="Cross-validate with fewer cases too."),
    click.option("--by-lab", is_flag=True, help="Cross-validate by leaving out each laboratory in turn."),
]


def training_options(function: Callable[..., Result]) -> Callable[..., Result]:
    for add_option in reversed(TRAINING_OPTIONS):
        function = add_option(function)
    return function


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
    design = {name: options.pop(name) for name in ("folds", "repeats", "learning_curve", "by_lab")}
    if Design(**design) != Design():  # any option of the cross-validation asks for one
        cross_validate = True
    if cross_validate:  # refuse one that cannot be done before the round takes its time
        request = Request(options["preset"], options["seed"], options=options["options"])
        propose_cross_validation(found, options["method"], request, Design(**design))
    if reserve_test_cases is not None:
        update_project(project=found, by=None, reserves_test_cases=reserve_test_cases)
    started = _start_after_earlier_rounds(found, options)
    _print_plan(started)
    result = _finish_round(started)
    result["summary"] = f"Version {result['version']}. {summary_with_metrics(result, 'validation case')}"
    if cross_validate:
        cross_validation = wait_for_result(start_cross_validation(project=found, by=None, **options, **design).job)
        result["cross_validation"] = cross_validation
        result["summary"] += f"\nCross-validation. {summary_with_metrics(cross_validation, 'held-out case')}"
        result["notes"] += cross_validation["notes"]
    return result


def _print_plan(started: Round) -> None:
    if started.reserved:
        click.echo(f"Reserved {counted(started.reserved, 'case')} as test cases. {CHANGING_TEST_CASES}", err=True)
    click.echo(started.summary, err=True)
    for plan in started.plans.values():
        click.echo(with_names(plan.summary, None), err=True)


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


def _start_after_earlier_rounds(project: Project, options: dict[str, Any]) -> Round:
    while True:
        _finish_earlier_rounds(project)
        with suppress(StillTraining):  # an automatic round has slipped in while this one was planned
            return start_round(project=project, by=None, **options)


def _finish_earlier_rounds(project: Project) -> None:
    while under_way := round_in_training(project):
        click.echo(f"Finishing {under_way} first.", err=True)
        try:
            _finish_round(under_way)
        except CoverslipError as error:
            click.echo(with_names(str(error), None), err=True)


def _finish_round(started: Round) -> Result:
    try:
        return wait_for_result(started.job)
    except CoverslipError as error:
        started.job.refresh_from_db()
        ending = f"failed. {error}" if started.job.state == JobState.FAILED else "was cancelled."
        raise CoverslipError(f"{started} {ending}") from error
    except KeyboardInterrupt:
        click.echo(f"{started} was cancelled.", err=True)
        raise
    finally:
        withdraw_stranded_drafts(started.project)  # there may be no worker to do it


@command("cross-validate")
@training_options
def cross_validate(project: str, **options: Any) -> Result:
    """Cross-validate by case or by laboratory, without making a version."""
    result = wait_for_result(start_cross_validation(project=find_project(project), by=None, **options).job)
    return result | {"summary": summary_with_metrics(result, "held-out case")}


def summary_with_metrics(result: Result, unit: str) -> str:
    """The result's summary, and a line for each of its metrics."""
    lines = [result["summary"]]
    for name, figure in result["metrics"].items():
        lines.append(f"  {name}: {_format_figure(figure, unit)}")
    return "\n".join(lines)


def _format_figure(figure: dict[str, Any], unit: str) -> str:
    """An estimate with its interval or, where it has none, with the values of its cases."""
    if figure["estimate"] is None:
        return f"undefined, because {figure['reason']}"
    if figure["low"] is None:
        spread = ", ".join(map(_format_case_value, figure["cases"].values()))
    else:
        spread = f"95% interval {figure['low']:.3f} to {figure['high']:.3f}"
    estimate = f"{figure['estimate']:.3f} on {counted(figure['n'], unit)}"
    return f"{estimate} ({spread})" if spread else estimate


def _format_case_value(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.2f}"


@command("predict")
@click.argument("project")
@PATHS
@OUT
@MODEL
@MPP
@click.option("--stain", default="", help="Where the manifest names none. A model judges only stains it knows.")
@PAGES
@click.option("--masks", is_flag=True, help="Also write STEM.mask.png.")
@click.option("--cell-px", type=click.FloatRange(8, 2000), help="A cell's diameter, in place of the measured one.")
@click.option(
    "--objects",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="An annotation file, or a folder of them: classify these objects instead of finding any.",
)
@click.option(
    "--manifest",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A table of file and any of case, plane, mpp, stain. With cases, cases.csv gets a row for each.",
)
@click.option("--map", "mapping", default="", help="NAME=ignore,... leaves classes or mask values of --objects out.")
def predict(
    project: str, paths: tuple[Path, ...], model: int | None, objects: tuple[Path, ...], **options: Any
) -> Result:
    """Run a model on files that need not be in the project."""
    found = find_project(project)
    if not found.versions.exists():
        first_round = round_in_training(found)
        if first_round:
            wait_for_result(first_round.job)
    version = find_version(found, model)
    job = start_batch_inference(
        version=version, paths=absolute_paths(paths), objects=absolute_paths(objects), by=None, **options
    )
    return wait_for_result(job)
