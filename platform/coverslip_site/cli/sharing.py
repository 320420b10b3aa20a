"""Commands that export under pseudonyms, and that write the key."""

from pathlib import Path
from typing import Any

import click

from coverslip.errors import CoverslipError
from coverslip.projects.lifecycle import find_project
from coverslip.projects.models import Split
from coverslip.storage.files import atomic_write
from coverslip_ops.sharing.exporter import start_pseudonymous_export
from coverslip_ops.sharing.key import write_key
from coverslip_site.cli.archives import OUT_FILE
from coverslip_site.cli.base import Result, command, wait_for_result


@command("export-pseudonymous")
@click.argument("project")
@OUT_FILE
@click.option("--split", type=click.Choice(Split.values), help="Only the slides of this split.")
@click.option("--column", "columns", multiple=True, help="A further column that goes along. It may be repeated.")
@click.option("--lab-names", is_flag=True, help="Name the laboratories, which otherwise get codes.")
@click.option("--scanner-names", is_flag=True, help="Name the scanners, which otherwise get codes.")
@click.option("--channel-names", is_flag=True, help="Keep the names that the files give their channels.")
def export_pseudonymous(project: str, split: str | None, **options: Any) -> Result:
    """Write slides, approved shapes and tables as one zip under pseudonyms."""
    job = start_pseudonymous_export(project=find_project(project), by=None, split=split or "", **options)
    return wait_for_result(job)


@command("export-key")
@click.argument("project")
@click.option("--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The CSV file to write.")
def export_key(project: str, out: Path) -> Result:
    """Write the table that has the name behind each pseudonym."""
    found = find_project(project)
    try:
        with atomic_write(out) as scratch, scratch.open("w", newline="", encoding="utf-8-sig") as file:
            write_key(file, project=found, by=None)
    except OSError as error:
        raise CoverslipError(f"{out.name} could not be written: {error.strerror}.") from error
    return {"summary": f"Wrote the key to {out}. Do not share it."}
