"""Every stored file against its hash, and what lies about that belongs to nothing."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from django.conf import settings

from coverslip.imaging.links import altered_file
from coverslip.slides.importer import THUMBNAIL_FILE
from coverslip.storage.checksums import CHECKSUMS_FILE, read_checksums
from coverslip.storage.files import sha256_of
from coverslip.wording import counted, listed
from coverslip_ops.backup.inventory import StoredFolder, stored_folders, with_bar
from coverslip_ops.doctor.checks import Check
from training.versions.integrity import lists_a_part

SETTLING_SECONDS, ABANDONED_SECONDS = 0.5, 24 * 3600
FROM_A_BACKUP = "`coverslip doctor --repair` takes it from the last backup."
WITHOUT_A_BACKUP = {
    "slide": "Without one, move {path} away and import the slide's file again; its shapes stay.",
    "version": "Without one, train a new version or import this one's model file.",
    "prediction": "Without one, it has the slide predicted again.",
    "work": "",
}


@dataclass
class Condition:
    """Of one holding. The lists have the names of files in it."""

    files: int = 0
    missing: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    linked: list[str] = field(default_factory=list)
    """Files outside the home folder that have changed or gone."""
    without_picture: bool = False

    @property
    def flawed(self) -> bool:
        return bool(self.missing or self.changed or self.linked)


def condition_of(holding: StoredFolder, *, hashing: bool) -> Condition:
    if not holding.finished:
        return Condition(missing=[] if holding.path.exists() else [holding.path.name])
    recorded = read_checksums(holding.path)
    if recorded is None or (holding.kind == "version" and not lists_a_part(recorded)):
        return Condition(missing=[CHECKSUMS_FILE])
    condition = Condition(len(recorded), without_picture=list(recorded) == [THUMBNAIL_FILE])
    for name, digest in recorded.items():
        path = holding.path / name
        try:
            whole = sha256_of(path) == digest if hashing else path.is_file()
        except OSError:
            whole = False
        if not whole:
            (
                condition.linked if path.is_symlink() else condition.changed if path.exists() else condition.missing
            ).append(name)
    if not condition.flawed and holding.kind == "slide":
        condition.linked += filter(None, map(altered_file, (holding.path / "original").glob("*")))
    return condition


def inspect_folders(*, hashing: bool) -> dict[StoredFolder, Condition]:
    """People may work meanwhile, so only what is still there, and flawed at a second look, counts as flawed."""
    found = {
        holding: condition_of(holding, hashing=hashing) for holding in with_bar(stored_folders(), "Checking files")
    }
    if flawed := [holding for holding, condition in found.items() if condition.flawed]:
        time.sleep(SETTLING_SECONDS)
        again = {holding: condition_of(holding, hashing=hashing) for holding in flawed}
        still = set(stored_folders())
        found |= {holding: condition if holding in still else Condition() for holding, condition in again.items()}
    return found


def check_files(found: dict[StoredFolder, Condition], *, hashing: bool) -> Check:
    files = counted(sum(condition.files for condition in found.values()), "file")
    check = Check(
        "Files", f"Compared {files} with their hashes." if hashing else f"Looked for {files}, without hashing."
    )
    check.problems = [_sentence(holding, condition) for holding, condition in found.items() if condition.flawed]
    if blank := [holding.title for holding, condition in found.items() if condition.without_picture]:
        check.notes.append(f"These came in an archive without their files, which an import attaches: {listed(blank)}.")
    if strays := sorted(path.relative_to(settings.HOME).as_posix() for path in _strays(list(found))):
        check.notes.append(f"These in the home folder belong to nothing, and may be deleted: {listed(strays, 20)}.")
    return check


def _sentence(holding: StoredFolder, condition: Condition) -> str:
    if condition.linked:
        return (
            f"{holding.title} was imported in place, and its file has changed or gone ({listed(condition.linked, 1)}). "
            "Import the same file again, from where it is now; its shapes stay."
        )
    if not holding.finished:
        return f"{holding.title} is missing. Cancel it and start it again."
    if not holding.path.exists():
        what = "all its files are missing"
    elif condition.missing == [CHECKSUMS_FILE]:
        what = "the list of its hashes is missing or damaged"
    else:
        states = (("missing", condition.missing), ("damaged", condition.changed))
        what = "; ".join(f"{state}: {listed(names)}" for state, names in states if names)
    return f"{holding.title}: {what}. {FROM_A_BACKUP} {WITHOUT_A_BACKUP[holding.kind].format(path=holding.path)}"


def _strays(present: Sequence[StoredFolder]) -> Iterator[Path]:
    """What crashes have left. Anything from the last day may be work in hand."""
    home = settings.HOME
    known = {holding.path for holding in present}
    # Calibration leaves scans that have no row yet, so any of a slide's own will do.
    known |= {home / "predictions" / each.path.parent.name / str(each.pk) for each in present if each.kind == "slide"}
    for pattern in (".*", "slides/.*", "slides/[0-9]*/*", "models/*/*", "predictions/*/*", "predictions/*/*/.*"):
        for path in (path for path in home.glob(pattern) if path not in known):
            with suppress(FileNotFoundError):
                if path.lstat().st_mtime < time.time() - ABANDONED_SECONDS:
                    yield path
