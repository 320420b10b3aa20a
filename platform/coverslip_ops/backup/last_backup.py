"""The home folder's record of where and when it was backed up."""

from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from django.conf import settings

from coverslip.storage.files import read_json, write_json

LAST_BACKUP_FILE = "last-backup.json"


class LastBackup(NamedTuple):
    made_at: datetime
    folder: Path
    earlier_folders: list[Path]


def last_backup() -> LastBackup | None:
    try:
        last = read_json(settings.HOME / LAST_BACKUP_FILE)
    except (OSError, ValueError):
        return None
    earlier_folders = list(map(Path, last.get("earlier_folders", ())))
    return LastBackup(datetime.fromisoformat(last["made_at"]), Path(last["folder"]), earlier_folders)


def backup_folders() -> list[Path]:
    """All that this home folder has been backed up into, or restored from."""
    last = last_backup()
    return [last.folder, *last.earlier_folders] if last else []


def record_last_backup(folder: Path, made_at: str) -> None:
    earlier_folders = [str(earlier) for earlier in backup_folders() if earlier != folder]
    record = {"made_at": made_at, "folder": str(folder), "earlier_folders": earlier_folders}
    write_json(settings.HOME / LAST_BACKUP_FILE, record)
