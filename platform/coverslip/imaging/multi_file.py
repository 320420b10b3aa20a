"""Slides of several files (MRXS, VMS, DICOM): which files belong to one, and which of them are missing."""

import re
from pathlib import Path

from coverslip.imaging import dicom
from coverslip.imaging.backends.openslide_backend import detect_vendor
from coverslip.imaging.errors import UnreadableSlide
from coverslip.imaging.formats.detection import TIFF, detect_format
from coverslip.wording import listed

MRXS_INDEX = "Slidedat.ini"
FILE_NAME_KEY = re.compile(r"file_\d+|indexfile|imagefile.*|mapfile|optimisationfile|macroimage")
MAX_INDEX_BYTES = 10**7


class CompanionFinder:
    """Finds the other files that a slide needs. It reads the DICOM headers of each folder only once."""

    def __init__(self) -> None:
        self._series_by_folder: dict[Path, dict[str, set[Path]]] = {}

    def companions(self, path: Path) -> set[Path]:
        match _format_suffix(path):
            case ".mrxs":
                data_folder = path.with_suffix("")
                return {file for file in data_folder.glob("*") if file.is_file()}
            case ".vms" | ".vmu":
                names = _file_names_in_index(path)
                return {file for file in path.parent.iterdir() if file.name in names} - {path}
            case ".dcm":
                return self._dicom_series(path) - {path}
        return set()

    def _dicom_series(self, path: Path) -> set[Path]:
        instance = dicom.read_instance(path)
        if instance is None or not instance.is_slide:  # a camera's pictures share a series, but no more
            return set()
        folder = path.parent
        if folder not in self._series_by_folder:
            self._series_by_folder[folder] = _group_by_series(folder)
        return self._series_by_folder[folder].get(instance.series_uid, set())


def check_complete(path: Path, companions: tuple[Path, ...]) -> None:
    """Refuse a slide that lacks some of its files, or names files outside its folder."""
    if detect_vendor(path) == "hamamatsu" and detect_format(path) != TIFF:
        _check_index(path)  # OpenSlide knows a VMS by its content, whatever it is called
    match _format_suffix(path):
        case ".mrxs":
            index = path.with_suffix("") / MRXS_INDEX
            if not index.is_file():
                missing = f"{path.stem}/{MRXS_INDEX}" if companions else f"the folder {path.stem}, with its data,"
                raise UnreadableSlide(f"{missing} is missing; it has to lie beside {path.name}")
            _check_index(index)
        case ".vms" | ".vmu":
            _check_index(path)
    if detect_format(path) == "DICOM":
        dicom.check_series((path, *companions))


def _group_by_series(folder: Path) -> dict[str, set[Path]]:
    series: dict[str, set[Path]] = {}
    for file in folder.iterdir():
        if _format_suffix(file) != ".dcm" or not file.is_file():
            continue
        instance = dicom.read_instance(file)
        if instance and instance.is_slide:
            series.setdefault(instance.series_uid, set()).add(file)
    return series


def _format_suffix(path: Path) -> str:
    return ".dcm" if dicom.may_be_dicom(path) else path.suffix.lower()


def _check_index(index: Path) -> None:
    names = _file_names_in_index(index)
    for name in names:
        if "/" in name or "\\" in name:  # OpenSlide would open it
            raise UnreadableSlide(f"{index.name} names a file outside its folder: {name}")
    missing = [name for name in names if not (index.parent / name).is_file()]
    if missing:
        raise UnreadableSlide(f"parts of it are missing: {listed(missing, most=10)}")


def _file_names_in_index(index: Path) -> list[str]:
    """Every line counts, repeated or not, so that OpenSlide can find no name here that we have not seen."""
    if index.stat().st_size > MAX_INDEX_BYTES:  # OpenSlide refuses it too
        return []
    names = set()
    for line in index.read_bytes().decode("utf-8-sig", "replace").split("\n"):
        key, _, value = line.partition("=")
        name = value.strip()
        if name and FILE_NAME_KEY.fullmatch(key.strip().lower()):
            names.add(name)
    return sorted(names)
