"""Sorting the files of an import's folders into those with annotations and the others."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path, PurePath

from annotations.formats import containers, file_reader, yolo
from annotations.formats.other_formats import READ_FORMATS, OtherFormat, UnknownFormat
from annotations.import_export.slide_matching import file_limits, is_named_as_mask
from coverslip.errors import CoverslipError
from coverslip.imaging.sources import SLIDE_SUFFIXES
from coverslip.storage.files import storable_text

DOCUMENT_SUFFIXES = frozenset({".md", ".pdf", ".doc", ".docx", ".odt", ".pptx", ".html"})
SYSTEM_FILES = ("thumbs.db", "desktop.ini")


class Reason(StrEnum):
    """Why a file is not used."""

    IMAGE = "being slides or pictures"
    DOCUMENT = "being documents"
    UNKNOWN = "being in no known format of annotations"


@dataclass
class FoundFiles:
    """`unused` has the reason for each file that is no part of the import, and `names` its path within its folder."""

    files: list[Path] = field(default_factory=list)
    unused: dict[Path, str] = field(default_factory=dict)
    names: dict[Path, str] = field(default_factory=dict)

    def notes(self) -> list[str]:
        """Sentences that name every unused file."""
        names_by_reason: dict[str, list[str]] = {}
        for file, reason in self.unused.items():
            names_by_reason.setdefault(reason, []).append(self.names.get(file, file.name))
        notes = []
        for reason, names in names_by_reason.items():
            note = f"Not used, {reason}: {', '.join(names)}."
            if not isinstance(reason, Reason):
                note = f"{', '.join(names)}: {reason}."
            notes.append(storable_text(note))
        return notes

    def unread(self) -> list[Path]:
        """The unused files that may hold annotations."""
        return [file for file in self.unused if may_hold_annotations(file)]


def find_files(paths: Iterable[Path]) -> FoundFiles:
    """The given files and the annotation files in the given folders, each once. Raises if there is none."""
    found = FoundFiles()
    for path in paths:
        if path.is_dir():
            _add_folder(path, found)
        else:
            found.files.append(path)
    found.files = list(dict.fromkeys(found.files))
    _set_class_lists_aside(found)
    if not found.files:
        raise CoverslipError(
            " ".join([f"There are no annotation files. These are read: {READ_FORMATS}.", *found.notes()])
        )
    return found


def may_hold_annotations(file: PurePath) -> bool:
    suffix = file.suffix.lower()
    if suffix in SLIDE_SUFFIXES:
        return is_named_as_mask(file)
    return suffix not in DOCUMENT_SUFFIXES and not yolo.is_class_list(file)


def _add_folder(folder: Path, found: FoundFiles) -> None:
    for file in sorted(folder.rglob("*")):
        relative = file.relative_to(folder)
        is_hidden = any(part.startswith(".") for part in relative.parts) or file.name.lower() in SYSTEM_FILES
        if is_hidden or not file.is_file() or _is_part_of_scan(file):
            continue
        reason = _why_unused(file)
        if reason:
            found.unused[file] = reason
            found.names[file] = relative.as_posix()
        else:
            found.files.append(file)


def _is_part_of_scan(file: Path) -> bool:
    """MRXS and VSI scans keep their pixels in a folder beside the file that stands for them."""
    if file.suffix.lower() == ".ets":
        return True
    return file.suffix.lower() in (".dat", ".ini") and file.parent.with_name(f"{file.parent.name}.mrxs").is_file()


def _why_unused(file: Path) -> str:
    """Empty for a file that is to be read."""
    suffix = containers.unpacked_name(file).suffix.lower()
    if suffix in file_reader.SUFFIXES or yolo.is_class_list(file):
        return ""
    if suffix in SLIDE_SUFFIXES:
        return Reason.IMAGE
    if suffix in DOCUMENT_SUFFIXES:
        return Reason.DOCUMENT
    try:
        file_reader.may_name_images(file, file_limits())
    except OtherFormat as error:
        return str(error)
    except (UnknownFormat, OSError):
        return Reason.UNKNOWN
    except CoverslipError:  # it has a known format, and reading it will say what is wrong
        return ""
    return ""


def _set_class_lists_aside(found: FoundFiles) -> None:
    """YOLO's lists of classes are read together with the labels."""
    class_lists = [file for file in found.files if yolo.is_class_list(file)]
    if not class_lists:
        return
    found.files = [file for file in found.files if not yolo.is_class_list(file)]
    labels_by_folder = {file.parent: file for file in found.files if file.suffix.lower() == yolo.SUFFIX}
    used = {yolo.find_class_list(file, Path.is_file) for file in labels_by_folder.values()}
    for file in class_lists:
        if file not in used:
            found.unused[file] = "this list of classes is not used by any YOLO file"
