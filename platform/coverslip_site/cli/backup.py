"""Commands that back up, restore and check the installation."""

import sys
from pathlib import Path
from typing import Any

import click
from django.conf import settings
from django.urls import reverse

from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.wording import counted
from coverslip_ops.backup.backup import back_up
from coverslip_ops.backup.downgrade import undo_upgrade
from coverslip_ops.backup.generations import list_generations, prune_backup
from coverslip_ops.backup.restore import check_backup, restore
from coverslip_ops.backup.store import is_encrypted
from coverslip_ops.doctor.diagnosis import examine
from coverslip_ops.ledger.closure import confirm_people, unconfirmed_people
from coverslip_site.cli.base import Result, command

FOLDER = click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
PASSPHRASE_FILE = click.option(
    "--passphrase-file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Its first line is the passphrase of an encrypted backup.",
)


@command("backup", migrates=False)
@FOLDER
@PASSPHRASE_FILE
@click.option("--encrypt", is_flag=True, help="Begin an encrypted backup, and ask for its passphrase.")
@click.option("--verify", is_flag=True, help="Read the files that DIR has already, and copy again what has decayed.")
@click.option("--keep", type=click.IntRange(1), help="Keep only so many generations. Default: about four weeks.")
@click.option("--keep-erased", is_flag=True, help="Also keep generations from before an erasure.")
def backup(folder: Path, passphrase_file: Path | None, encrypt: bool, **options: Any) -> Result:
    """Back everything up while people work. A later backup adds a generation to DIR, and copies only what is new."""
    passphrase = _passphrase(folder, passphrase_file)
    if encrypt and passphrase is None:
        if not sys.stdin.isatty():
            raise CoverslipError("There is no terminal to ask for the passphrase. Add --passphrase-file FILE.")
        passphrase = click.prompt("A new passphrase", hide_input=True, confirmation_prompt=True, err=True)
    return back_up(folder, passphrase=passphrase, **options)


@command("list-backups", migrates=False)
@FOLDER
@PASSPHRASE_FILE
def list_backups(folder: Path, passphrase_file: Path | None) -> Result:
    """List the generations in DIR, oldest first."""
    return list_generations(folder, passphrase=_passphrase(folder, passphrase_file))


@command("prune-backups", migrates=False)
@FOLDER
@PASSPHRASE_FILE
@click.option("--keep", required=True, type=click.IntRange(1), help="How many of the newest generations stay.")
def prune_backups(folder: Path, passphrase_file: Path | None, keep: int) -> Result:
    """Delete the older generations in DIR, and the files that only they need."""
    return prune_backup(folder, keep=keep, passphrase=_passphrase(folder, passphrase_file))


@command("restore", migrates=False)
@FOLDER
@PASSPHRASE_FILE
@click.option("--generation", type=click.IntRange(1), help="Its number in `list-backups`. Default: the newest.")
@click.option("--check", is_flag=True, help="Only compare the backup with its hashes.")
@click.option(
    "--old-home",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The home folder that was last in use. With its ledger of removals, nobody has to be confirmed.",
)
@click.option("--in-place", is_flag=True, help="Into an empty database, in a home folder that still has the files.")
@click.option("--close-access", is_flag=True, help="End all tokens and links and confirm all members, in any case.")
def restore_backup(
    folder: Path, passphrase_file: Path | None, generation: int | None, check: bool, **options: Any
) -> Result:
    """Restore a backup into an empty installation, on SQLite or PostgreSQL. What was erased or removed stays so."""
    passphrase = _passphrase(folder, passphrase_file)
    if check:
        return check_backup(folder, generation=generation, passphrase=passphrase)
    return restore(folder, generation=generation, passphrase=passphrase, **options)


@command("confirm-members")
@click.argument("names", nargs=-1)
@click.option("--all", "everybody", is_flag=True, help="Confirm everybody who waits.")
def confirm_members(names: tuple[str, ...], everybody: bool) -> Result:
    """Give these users their access back after a restore. Without names, list who waits."""
    by_name = {user.username.casefold(): user for user in unconfirmed_people()}
    for name in names:
        if name.casefold() not in by_name:
            raise CoverslipError(f"'{name}' is not waiting to be confirmed. `coverslip confirm-members` lists who is.")
    chosen = list(by_name.values()) if everybody else [by_name[name.casefold()] for name in names]
    confirm_people(user_ids=[user.pk for user in chosen], by=None)
    confirmed = sorted({user.username for user in chosen})
    waiting = list(unconfirmed_people())
    lines = [f"Confirmed {', '.join(confirmed)}."] if confirmed else []
    if waiting:
        page = (settings.PUBLIC_URL or "http://127.0.0.1:8000") + reverse("confirm-members")
        lines.append(f"{counted(len(waiting), 'account')} to confirm, by this command or at {page}")
        lines += map(_describe_access, waiting)
    else:
        lines.append("Nobody is waiting to be confirmed.")
    return {"summary": "\n".join(lines), "confirmed": confirmed, "waiting": [user.username for user in waiting]}


def _describe_access(user: User) -> str:
    roles = ["site admin"] if user.is_superuser else []
    roles += [f"{membership.role} in {membership.project}" for membership in user.memberships.all()]
    return f"{user.username:24} {', '.join(roles) or 'no project'}"


@command("undo-upgrade", migrates=False)
@click.option("--yes", is_flag=True, help="Do it. Without this, the command only says what would be lost.")
def undo_last_upgrade(yes: bool) -> Result:
    """Put back the database from before the last upgrade, so that the earlier version can be installed again."""
    return undo_upgrade(confirmed=yes)


@command("doctor", migrates=False)
@PASSPHRASE_FILE
@click.option("--quick", is_flag=True, help="Look for every file, but read none.")
@click.option("--repair", is_flag=True, help="Take damaged files from the last backup, or predict again.")
@click.option("--from", "source", type=click.Path(path_type=Path), help="Repair from this backup.")
def doctor(passphrase_file: Path | None, quick: bool, repair: bool, source: Path | None) -> Result:
    """Check settings, database, disk, workers, and every stored file against its hash."""
    passphrase = _passphrase(source, passphrase_file)
    return examine(quick=quick, repairing=repair or bool(source), backup=source, passphrase=passphrase)


def _passphrase(folder: Path | None, file: Path | None) -> str | None:
    """From the file, or else from a prompt if the backup needs one. An argument would show in the list of processes."""
    if file:
        return file.read_text(encoding="utf-8-sig", errors="surrogateescape").partition("\n")[0]
    if folder and sys.stdin.isatty() and is_encrypted(folder):
        return click.prompt("Passphrase", hide_input=True, err=True)
    return None
