"""Commands that back up, restore and check the installation."""

from pathlib import Path

import click

from coverslip_ops.backup.backup import back_up
from coverslip_ops.backup.restore import check_backup, restore
from coverslip_ops.doctor.diagnosis import examine
from coverslip_site.cli.base import Result, command

FOLDER = click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))


@command("backup")
@FOLDER
@click.option("--verify", is_flag=True, help="Read all that DIR holds, and copy again what has decayed.")
def backup(folder: Path, verify: bool) -> Result:
    """Back everything up while people work. A later backup into the same DIR copies only what is new."""
    return back_up(folder, verify=verify)


@command("restore", migrates=False)
@FOLDER
@click.option("--check", is_flag=True, help="Only compare the backup with its hashes.")
@click.option("--in-place", is_flag=True, help="Into an empty database, in a home folder that still has the files.")
@click.option("--close-access", is_flag=True, help="Close all accounts, tokens and links, until you reopen them.")
def restore_backup(folder: Path, check: bool, **options: bool) -> Result:
    """Restore a backup into an empty installation, on SQLite or PostgreSQL."""
    return check_backup(folder) if check else restore(folder, **options)


@command("doctor", migrates=False)
@click.option("--quick", is_flag=True, help="Look for every file, but read none.")
@click.option("--repair", is_flag=True, help="Take damaged files from the last backup, or predict again.")
@click.option("--from", "source", type=click.Path(path_type=Path), help="Repair from this backup.")
def doctor(quick: bool, repair: bool, source: Path | None) -> Result:
    """Check settings, database, disk, workers, and every stored file against its hash."""
    return examine(quick=quick, repairing=repair or bool(source), backup=source)
