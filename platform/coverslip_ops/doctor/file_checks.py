"""Checking every stored file against its hash, and finding stray files that belong to no row."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from django.conf import settings

from coverslip.imaging.links import altered_file
from coverslip.slides.importer import THUMBNAIL_FILE
from coverslip.storage.checksums import CHECKSUMS_FILE, read_checksums
from coverslip.storage.files import file_sha256
from coverslip.wording import counted, listed
from coverslip_ops.backup.inventory import StoredFolder, progress_bar, stored_folders
from coverslip_ops.doctor.checks import Check
from training.versions.integrity import has_part_checksums

SETTLING_SECONDS = 0.5
ABANDONED_SECONDS = 24 * 3600
STRAY_PATTERNS = (".*", "slides/.*", "slides/[0-9]*/*", "models/*/*", "predictions/*/*", "predictions/*/*/.*")
FROM_A_BACKUP = "`coverslip doctor --repair` takes it from the last backup."
WITHOUT_A_BACKUP = {
    "slide": "Without one, move {path} away and import the slide's file again; its shapes stay.",
    "version": "Without one, train a new version or import this one's model file.",
    "prediction": "Without one, it has the slide predicted again.",
    "work": "",
}


@dataclass
class FolderCondition:
    """What a check of one stored folder has found. The lists have the names of files in it."""

    files: int = 0
    missing: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    linked: list[str] = field(default_factory=list)
    """Files outside the home folder that have changed or gone."""
    without_picture: bool = False

    @property
    def flawed(self) -> bool:
        return bool(self.missing or self.changed or self.linked)


def inspect_folder(folder: StoredFolder, *, hashing: bool) -> FolderCondition:
    if not folder.finished:
        return FolderCondition(missing=[] if folder.path.exists() else [folder.path.name])
    recorded = read_checksums(folder.path)
    if recorded is None or (folder.kind == "version" and not has_part_checksums(recorded)):
        return FolderCondition(missing=[CHECKSUMS_FILE])
    condition = FolderCondition(files=len(recorded), without_picture=list(recorded) == [THUMBNAIL_FILE])
    for name, digest in recorded.items():
        path = folder.path / name
        if _is_intact(path, digest, hashing=hashing):
            continue
        if path.is_symlink():
            condition.linked.append(name)
        elif path.exists():
            condition.changed.append(name)
        else:
            condition.missing.append(name)
    if not condition.flawed and folder.kind == "slide":
        for original in (folder.path / "original").glob("*"):
            altered = altered_file(original)
            if altered:
                condition.linked.append(altered)
    return condition


def _is_intact(path: Path, digest: str, *, hashing: bool) -> bool:
    try:
        return file_sha256(path) == digest if hashing else path.is_file()
    except OSError:
        return False


def inspect_folders(*, hashing: bool) -> dict[StoredFolder, FolderCondition]:
    """People may work meanwhile, so a folder is flawed only if it is so at a second look, and still has its row."""
    conditions = {}
    for folder in progress_bar(stored_folders(), "Checking files"):
        conditions[folder] = inspect_folder(folder, hashing=hashing)
    flawed = flawed_folders(conditions)
    if flawed:
        time.sleep(SETTLING_SECONDS)
        for folder in flawed:
            conditions[folder] = inspect_folder(folder, hashing=hashing)
        for folder in set(flawed) - set(stored_folders()):
            conditions[folder] = FolderCondition()
    return conditions


def flawed_folders(conditions: dict[StoredFolder, FolderCondition]) -> list[StoredFolder]:
    return [folder for folder, condition in conditions.items() if condition.flawed]


def check_files(conditions: dict[StoredFolder, FolderCondition], *, hashing: bool) -> Check:
    files = counted(sum(condition.files for condition in conditions.values()), "file")
    summary = f"Compared {files} with their hashes." if hashing else f"Looked for {files}, without hashing."
    check = Check("Files", summary)
    for folder in flawed_folders(conditions):
        check.problems.append(_describe_problem(folder, conditions[folder]))
    blank = [folder.title for folder, condition in conditions.items() if condition.without_picture]
    if blank:
        check.notes.append(f"These came in an archive without their files, which an import attaches: {listed(blank)}.")
    strays = sorted(_find_strays(list(conditions)))
    if strays:
        check.notes.append(f"These in the home folder belong to nothing, and may be deleted: {listed(strays, 20)}.")
    return check


def _describe_problem(folder: StoredFolder, condition: FolderCondition) -> str:
    if condition.linked:
        return (
            f"{folder.title} was imported in place, and its file has changed or gone ({listed(condition.linked, 1)}). "
            "Import the same file again, from where it is now; its shapes stay."
        )
    if not folder.finished:
        return f"{folder.title} is missing. Cancel it and start it again."
    without_a_backup = WITHOUT_A_BACKUP[folder.kind].format(path=folder.path)
    return f"{folder.title}: {_describe_damage(folder, condition)}. {FROM_A_BACKUP} {without_a_backup}"


def _describe_damage(folder: StoredFolder, condition: FolderCondition) -> str:
    if not folder.path.exists():
        return "all its files are missing"
    if condition.missing == [CHECKSUMS_FILE]:
        return "the list of its hashes is missing or damaged"
    phrases = []
    if condition.missing:
        phrases.append(f"missing: {listed(condition.missing)}")
    if condition.changed:
        phrases.append(f"damaged: {listed(condition.changed)}")
    return "; ".join(phrases)


def _find_strays(folders: Sequence[StoredFolder]) -> Iterator[str]:
    """The paths in the home folder that crashes have left. Anything from the last day may be work in progress."""
    home = settings.HOME
    known = set()
    for folder in folders:
        known.add(folder.path)
        if folder.kind == "slide":  # calibration leaves scans that have no row yet, so any of a slide's own will do
            project_id = folder.path.parent.name
            known.add(home / "predictions" / project_id / str(folder.pk))
    for pattern in STRAY_PATTERNS:
        for path in home.glob(pattern):
            with suppress(FileNotFoundError):
                if path not in known and path.lstat().st_mtime < time.time() - ABANDONED_SECONDS:
                    yield path.relative_to(home).as_posix()
