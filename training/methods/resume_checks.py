"""What an interrupted training or scan has left is checked before it goes on. A power cut may have spoilt it."""

import shutil
import zipfile
import zlib
from pathlib import Path

from PIL import Image
from safetensors import SafetensorError, safe_open

from coverslip.storage.checksums import CHECKSUMS_FILE, stored_files
from coverslip.storage.files import read_json
from coverslip.storage.seals import seal_holds

FITTED_FILE = "fitted"  # written last: a round that resumes takes the part for whole


def is_damaged(path: Path) -> bool:
    """By the file's own hash or CRC where it has one, and otherwise by its form."""
    try:
        match path.suffix:
            case ".safetensors":
                with safe_open(path, "numpy"):
                    return seal_holds(path) is False
            case ".json":
                read_json(path)
                return seal_holds(path) is False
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
    """A damaged one is deleted, so that training starts again. torch writes CRCs, but does not compare them."""
    if not path.exists():
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            intact = bool(archive.namelist()) and archive.testzip() is None
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, OSError, ValueError):
        intact = False
    if not intact:
        path.unlink()
    return intact


def discard_damaged_training(folder: Path) -> None:
    """Empties each folder in a part's that holds a damaged file, so that what was in it is trained again."""
    for spoilt in {path.parent for path in stored_files(folder) if is_damaged(path)}:
        (folder / FITTED_FILE).unlink(missing_ok=True)
        shutil.rmtree(spoilt, ignore_errors=True)
        folder.mkdir(exist_ok=True)


def discard_damaged_scan(folder: Path) -> None:
    """Regions share the tiles of a map, so one bad tile costs them all. A finished scan is for `doctor` to repair."""
    if (folder / CHECKSUMS_FILE).exists():
        return
    if any(is_damaged(tile) for tile in folder.glob("map-*/*/[0-9]*.png")):
        for stale in (folder / "regions", *folder.glob("map-*")):
            shutil.rmtree(stale, ignore_errors=True)
