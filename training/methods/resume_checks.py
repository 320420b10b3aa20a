"""Checks of the files that an interrupted training or scan has left. A power cut may have damaged them."""

import zipfile
import zlib
from pathlib import Path

from PIL import Image
from safetensors import SafetensorError, safe_open

from coverslip.storage.checksums import CHECKSUMS_FILE, stored_files
from coverslip.storage.files import read_json, remove_file, remove_folder
from coverslip.storage.seals import verify_seal

FITTED_FILE = "fitted"  # written last, to tell a resumed round that the part is complete


def is_damaged(path: Path) -> bool:
    """Whether a file is damaged, by its own hash or CRC where it has one, and otherwise by its form."""
    try:
        match path.suffix:
            case ".safetensors":
                with safe_open(path, "numpy"):
                    return verify_seal(path) is False
            case ".json":
                read_json(path)
                return verify_seal(path) is False
            case ".png":
                with Image.open(path) as picture:
                    picture.verify()
    except FileNotFoundError:  # another worker has just removed it
        return False
    except (SafetensorError, SyntaxError, ValueError):
        return True
    except OSError as error:  # Pillow's have no number; the others are faults of the machine
        if error.errno:
            raise
        return True
    return False


def has_checkpoint(path: Path) -> bool:
    """Whether there is an intact checkpoint. A damaged one is deleted, so that training starts again."""
    if not path.exists():
        return False
    try:  # torch writes CRCs, but does not compare them
        with zipfile.ZipFile(path) as archive:
            intact = bool(archive.namelist()) and archive.testzip() is None
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, OSError, ValueError):
        intact = False
    if not intact:
        remove_file(path)
    return intact


def discard_damaged_training(folder: Path) -> None:
    """Empty each of a part's folders that holds a damaged file, so that what was in it is trained again."""
    damaged_folders = {path.parent for path in stored_files(folder) if is_damaged(path)}
    for damaged_folder in damaged_folders:
        remove_file(folder / FITTED_FILE)
        remove_folder(damaged_folder)
        folder.mkdir(exist_ok=True)


def discard_damaged_scan(folder: Path) -> None:
    """Delete all regions of an unfinished scan if a tile is damaged, as they share tiles. `doctor` repairs the rest."""
    if (folder / CHECKSUMS_FILE).exists():
        return
    if any(is_damaged(tile) for tile in folder.glob("map-*/*/[0-9]*.png")):
        for stale in (folder / "regions", *folder.glob("map-*")):
            remove_folder(stale)
