"""A version's files against their hashes, before they are loaded, built upon or exported."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from coverslip.errors import InstallationFault
from coverslip.storage.checksums import CHECKSUMS_FILE, Stamps, damaged_files, file_stamps, read_checksums
from coverslip.wording import listed
from training.methods.resume_checks import FITTED_FILE
from training.versions.models import ModelVersion


class DamagedModel(InstallationFault):
    pass


def require_intact(version: ModelVersion) -> Stamps:
    """Returns the stamps of its parts' files. A process hashes them again only when these change."""
    parts = tuple(sorted(version.card.plans))
    stamps = tuple(stamp for part in parts for stamp in file_stamps(version.folder / part))
    if not lists_a_part(read_checksums(version.folder) or {}):
        raise DamagedModel(_sentence(version, f"its list of hashes, {CHECKSUMS_FILE}, is lost"))
    if damaged := _damage(version.folder, parts, stamps, file_stamps(version.folder / CHECKSUMS_FILE)):
        raise DamagedModel(_sentence(version, f"changed or missing: {listed(damaged)}"))
    return stamps


def is_intact(version: ModelVersion) -> bool:
    try:
        require_intact(version)
    except DamagedModel:
        return False
    return True


def lists_a_part(checksums: Mapping[str, str]) -> bool:
    """False where a version's list of hashes was lost, and rewriting its card has begun a new one."""
    return any(name.endswith(f"/{FITTED_FILE}") for name in checksums)


@lru_cache(maxsize=64)
def _damage(folder: Path, parts: tuple[str, ...], *stamps: Stamps) -> list[str]:
    """Pictures, which an erasure deletes, have no part in a result."""
    return [name for name in damaged_files(folder, *parts) if not name.endswith(".png")]


def _sentence(version: ModelVersion, damage: str) -> str:
    return (
        f"{version} of {version.project} is damaged ({damage}), so it is not used. `coverslip doctor --repair` takes "
        "its files from the last backup. Without one, train a new version or import this one's model file."
    )


@contextmanager
def blaming_the_model(version: ModelVersion) -> Iterator[None]:
    """For loading it. No slide has been looked at yet, so none is at fault."""
    try:
        yield
    except InstallationFault:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:300].rstrip(".") or type(error).__name__
        way_out = "Run `coverslip doctor`, or use another version."
        raise InstallationFault(f"{version} of {version.project} cannot be loaded: {cause}. {way_out}") from error
