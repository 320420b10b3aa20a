"""What all commands share: migration first, one clear line on failure, `--json`, and waiting for jobs."""

import json
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click
from django.db import OperationalError
from tqdm import tqdm

from coverslip.errors import CoverslipError
from coverslip.jobs.models import Job
from coverslip.jobs.waiting import wait_for
from coverslip.slides.names import with_names
from coverslip_ops.backup.schema import migrate
from coverslip_site.processes.supervisor import interrupt_on_signals

Result = dict[str, Any]
PATHS = click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path))
OUT = click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="A folder to write to."
)
MODEL = click.option(
    "--model", type=click.IntRange(1, 2**31 - 1), help="A version's number. Default: the promoted one."
)
MPP = click.option("--mpp", type=float, help="Micrometres per pixel, for files that state none.")


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="coverslip")
def coverslip() -> None:
    """Annotate microscope slides, train models on the labels and correct their overlays."""


def command(name: str, *, migrates: bool = True) -> Callable[[Callable[..., Result | None]], click.Command]:
    """Register a function as a command. It returns `summary`, and optionally `notes` and the files that `failed`."""

    def register(function: Callable[..., Result | None]) -> click.Command:
        @click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON document.")
        @wraps(function)
        def run(as_json: bool, **options: Any) -> None:
            interrupt_on_signals()
            try:
                if migrates:
                    migrate()
                result = function(**options)
            except (CoverslipError, OperationalError) as error:
                message = " ".join(with_names(str(error), None).split())
                if as_json:
                    click.echo(json.dumps({"error": message}))
                raise click.ClickException(message) from error
            if result is not None:
                _print_result(with_names(result, None), as_json)

        return coverslip.command(name)(run)

    return register


def _print_result(result: Result, as_json: bool) -> None:
    for note in result.get("notes", ()):
        click.echo(f"Note: {note}", err=True)
    for failure in result.get("failed", ()):
        click.echo(f"Error: {failure['file']}: {failure['cause']}.", err=True)
    click.echo(json.dumps(result, indent=2) if as_json else result["summary"])
    if result.get("failed"):
        raise SystemExit(1)


def absolute_paths(paths: tuple[Path, ...]) -> list[str]:
    return [str(path.absolute()) for path in paths]


def wait_for_result(job: Job) -> Result:
    """Wait for the job with a progress bar, and return its result."""
    title = with_names(job.title, None)
    with tqdm(total=1, desc=title, leave=False, delay=1, bar_format="{l_bar}{bar}| {elapsed}{postfix}") as bar:

        def show_progress(current: Job) -> None:
            message = with_names(current.message, None)
            if current.progress != bar.n or message != bar.postfix:
                bar.set_postfix_str(message, refresh=False)
                bar.update(current.progress - bar.n)

        return wait_for(job, show_progress).result
