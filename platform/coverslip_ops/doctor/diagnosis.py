"""The `doctor` command: it runs all checks, repairs on request, and words the report."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.db import DatabaseError, connection, connections

from coverslip.errors import CoverslipError
from coverslip.wording import counted
from coverslip_ops.backup.database_snapshot import snapshot
from coverslip_ops.backup.errors import describe_database_error
from coverslip_ops.backup.inventory import StoredFolder
from coverslip_ops.backup.last_backup import last_backup
from coverslip_ops.backup.read_only import why_read_only
from coverslip_ops.backup.schema import readable_database
from coverslip_ops.doctor.checks import WITH_DATABASE, WITHOUT_DATABASE, Check, check_predictions
from coverslip_ops.doctor.device_probe import probe_device
from coverslip_ops.doctor.file_checks import FolderCondition, check_files, inspect_folders
from coverslip_ops.doctor.repair import repair


def examine(
    *, quick: bool = False, repairing: bool = False, backup: Path | None = None, passphrase: str | None = None
) -> dict[str, Any]:
    """`repairing` uses the last backup, unless another is given."""
    checks = [check() for check in WITHOUT_DATABASE]
    try:
        with readable_database():
            checks += [check() for check in WITH_DATABASE]
            if not quick:
                _run_slow_checks({check.name: check for check in checks})
            conditions = inspect_folders(hashing=not quick)
    except CoverslipError as error:
        return _result([*checks, Check("Database", "It is not ready.", [str(error)])])
    except DatabaseError as error:
        return _result([*checks, _unusable_database(error)])
    repair_notes = []
    if repairing and why_read_only():
        repair_notes = ["Nothing was repaired, as the home folder cannot be written."]
    elif repairing:
        repair_notes = _repair(conditions, backup, passphrase)
        # A repair may have queued failed predictions again.
        checks = [check_predictions() if check.name == "Predictions" else check for check in checks]
    files_check = check_files(conditions, hashing=not quick)
    files_check.notes += repair_notes
    return _result([*checks, files_check])


def _run_slow_checks(checks: dict[str, Check]) -> None:
    if connection.vendor == "sqlite":
        _check_sqlite_integrity(checks["Database"])
    _check_local_device(checks["Device"])


def _unusable_database(error: DatabaseError) -> Check:
    is_sqlite = connection.vendor == "sqlite"
    way_out = "Make room, or restore a backup." if is_sqlite else "Start it, or correct DATABASE_URL."
    return Check("Database", "It cannot be used.", [f"{describe_database_error(error)}. {way_out}"])


def _repair(conditions: dict[StoredFolder, FolderCondition], backup: Path | None, passphrase: str | None) -> list[str]:
    last = last_backup()
    if last and not backup:
        backup = last.folder
    try:
        return repair(conditions, backup, passphrase)
    except OSError as error:
        raise CoverslipError(f"The repair broke off: {error}.") from error


def _check_local_device(check: Check) -> None:
    try:
        device = probe_device()
    except CoverslipError as error:
        problem = str(error)
    else:
        check.summary = f"This machine runs networks on {device.name}. {check.summary}"
        problem = device.fallback
    if problem and not any(problem in known for known in check.problems):
        check.problems.append(problem)


def _check_sqlite_integrity(check: Check) -> None:
    """It reads a copy, since reading the database itself for so long would keep saves out."""
    try:
        with snapshot() as database, connections[database].cursor() as cursor:
            (outcome,) = cursor.execute("PRAGMA integrity_check(1)").fetchone()
    except CoverslipError as error:
        check.notes.append(f"Its content was not checked. {error}")
        return
    except DatabaseError as error:
        outcome = str(error)
    if outcome != "ok":
        check.problems.append(f"It is damaged: {' '.join(outcome.split())}. Restore a backup into a new home folder.")


def _result(checks: list[Check]) -> dict[str, Any]:
    lines = []
    failed = []
    for check in checks:
        state = "PROBLEM" if check.problems else "ok"
        lines.append(f"{state:8}{check.name:13}{check.summary}")
        for note in check.notes:
            lines.append(f"{'':21}{note}")
        for problem in check.problems:
            failed.append({"file": check.name, "cause": problem.rstrip(".")})
    lines.append(f"Found {counted(len(failed), 'problem')}." if failed else "Found no problem.")
    return {"summary": "\n".join(lines), "ok": not failed, "checks": list(map(asdict, checks)), "failed": failed}
