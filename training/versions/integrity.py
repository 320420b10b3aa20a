"""Checking a version's files against their hashes, before they are loaded, built upon or exported."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from coverslip.errors import CoverslipError, InstallationFault
from coverslip.storage.checksums import CHECKSUMS_FILE, Stamps, damaged_files, file_stamps, read_checksums
from coverslip.wording import listed
from training.methods.resume_checks import FITTED_FILE
from training.versions.models import ModelVersion


class DamagedModel(InstallationFault):
    """A file of a version has changed or is missing."""


class DiscardedModel(CoverslipError):
    """The version is an old automatic draft, whose model has been deleted."""


def require_kept(version: ModelVersion) -> None:
    if version.discarded:
        raise DiscardedModel(f"{version} is an old automatic draft, whose model has been deleted. Choose a newer one.")


def require_intact(version: ModelVersion) -> Stamps:
    """Raise `DamagedModel`, or return the stamps of its parts' files. They are hashed again only when these change."""
    require_kept(version)
    parts = tuple(sorted(version.card.plans))
    stamps: Stamps = ()
    for part in parts:
        stamps += file_stamps(version.folder / part)
    if not has_part_checksums(read_checksums(version.folder) or {}):
        raise DamagedModel(_damage_message(version, f"its list of hashes, {CHECKSUMS_FILE}, is lost"))
    damaged = _damaged_part_files(version.folder, parts, stamps, file_stamps(version.folder / CHECKSUMS_FILE))
    if damaged:
        raise DamagedModel(_damage_message(version, f"changed or missing: {listed(damaged)}"))
    return stamps


def is_intact(version: ModelVersion) -> bool:
    try:
        require_intact(version)
    except (DamagedModel, DiscardedModel):
        return False
    return True


def has_part_checksums(checksums: Mapping[str, str]) -> bool:
    """Whether the hashes cover a trained part. A list that was lost, and begun anew for the card, does not."""
    return any(name.endswith(f"/{FITTED_FILE}") for name in checksums)


@lru_cache(maxsize=64)
def _damaged_part_files(folder: Path, parts: tuple[str, ...], *stamps: Stamps) -> list[str]:
    """`stamps` is only part of the cache key. Pictures are ignored: an erasure deletes them."""
    return [name for name in damaged_files(folder, *parts) if not name.endswith(".png")]


def _damage_message(version: ModelVersion, damage: str) -> str:
    return (
        f"{version} of {version.project} is damaged ({damage}), so it is not used. `coverslip doctor --repair` takes "
        "its files from the last backup. Without one, train a new version or import this one's model file."
    )


@contextmanager
def explain_load_failure(version: ModelVersion) -> Iterator[None]:
    """Report any error while a version loads as a fault of the installation, so that no slide is marked as failed."""
    try:
        yield
    except InstallationFault:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:300].rstrip(".") or type(error).__name__
        advice = "Run `coverslip doctor`, or use another version."
        raise InstallationFault(f"{version} of {version.project} cannot be loaded: {cause}. {advice}") from error
