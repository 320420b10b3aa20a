"""All checks together, for the command."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.db import DatabaseError, connection, connections

from coverslip.errors import CoverslipError
from coverslip.wording import counted
from coverslip_ops.backup.database_snapshot import snapshot
from coverslip_ops.backup.schema import migrate
from coverslip_ops.doctor.checks import WITH_DATABASE, WITHOUT_DATABASE, Check, check_predictions, last_backup
from coverslip_ops.doctor.device_probe import probe_device
from coverslip_ops.doctor.file_checks import check_files, inspect_folders
from coverslip_ops.doctor.repair import repair


def examine(*, quick: bool = False, repairing: bool = False, backup: Path | None = None) -> dict[str, Any]:
    """`repairing` uses the last backup, unless another is given."""
    if repairing and not backup and (last := last_backup()):
        backup = last[1]
    checks = [check() for check in WITHOUT_DATABASE]
    try:
        migrate()
        checks += [check() for check in WITH_DATABASE]
        if connection.vendor == "sqlite" and not quick:
            _read_all_pages(next(check for check in checks if check.name == "Database"))
        if not quick:
            _try_the_device(next(check for check in checks if check.name == "Device"))
        found = inspect_folders(hashing=not quick)
    except CoverslipError as error:
        checks.append(Check("Database", "It is not ready.", [str(error)]))
    except DatabaseError as error:
        fix = (
            "Make room, or restore a backup." if connection.vendor == "sqlite" else "Start it, or correct DATABASE_URL."
        )
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        checks.append(Check("Database", "It cannot be used.", [f"{cause}. {fix}"]))
    else:
        try:
            repairs = repair(found, backup) if repairing else []
        except OSError as error:
            raise CoverslipError(f"The repair broke off: {error}.") from error
        if repairs:
            checks = [check_predictions() if check.name == "Predictions" else check for check in checks]
        checks.append(check_files(found, hashing=not quick))
        checks[-1].notes += repairs
    return _result(checks)


def _try_the_device(check: Check) -> None:
    try:
        device = probe_device()
    except CoverslipError as error:
        problem = str(error)
    else:
        check.summary = f"This machine runs networks on {device.name}. {check.summary}"
        problem = device.fallback
    if problem and not any(problem in known for known in check.problems):
        check.problems.append(problem)


def _read_all_pages(check: Check) -> None:
    """Of a copy, since reading the database itself for so long would keep saves out."""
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
    problems, lines = [problem for check in checks for problem in check.problems], []
    for check in checks:
        lines.append(f"{'PROBLEM' if check.problems else 'ok':8}{check.name:13}{check.summary}")
        lines += (f"{'':21}{note}" for note in check.notes)
    lines.append(f"Found {counted(len(problems), 'problem')}." if problems else "Found no problem.")
    return {
        "summary": "\n".join(lines),
        "ok": not problems,
        "checks": list(map(asdict, checks)),
        "failed": [{"file": check.name, "cause": each.rstrip(".")} for check in checks for each in check.problems],
    }
