"""Pretrained weights: from the admin's folder, else fetched once by name."""

import os
import re
from functools import lru_cache
from pathlib import Path

from coverslip.errors import InstallationFault
from coverslip.storage.checksums import Stamps, file_stamps
from coverslip.storage.files import file_sha256
from training.methods.resume_checks import is_damaged

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read when the library is imported
SHA256 = re.compile(r"[0-9a-f]{64}")


def pretrained_file(name: str) -> Path:
    """The safetensors file of a timm model such as `resnet18.a1_in1k`, or of one named with its owner."""
    folder = os.environ.get("COVERSLIP_WEIGHTS")
    path = _in_folder(name, Path(folder).expanduser()) if folder else _from_hub(name)
    if not _is_intact(path.resolve(), file_stamps(path)):
        way_out = "Save them again." if folder else f"Delete {path.resolve()}, and they are fetched again."
        raise InstallationFault(f"The pretrained weights {name} are damaged. {way_out}")
    return path


def _file_name(name: str) -> str:
    return f"{name.rpartition('/')[2]}.safetensors"


def _in_folder(name: str, folder: Path) -> Path:
    path = folder / _file_name(name)
    if not path.is_file():
        raise InstallationFault(f"The pretrained weights {path.name} are not in the folder COVERSLIP_WEIGHTS names.")
    return path


def _from_hub(name: str) -> Path:
    import huggingface_hub

    repository = name if "/" in name else f"timm/{name}"
    file = "model.safetensors"
    cached = huggingface_hub.try_to_load_from_cache(repository, file)
    if isinstance(cached, str):
        return Path(cached)
    try:
        return Path(huggingface_hub.hf_hub_download(repository, file))
    except Exception as error:  # the hub's and its HTTP client's errors share no base class
        raise InstallationFault(
            f"The pretrained weights {repository} could not be fetched from huggingface.co ({type(error).__name__}). "
            f"Connect this machine once, or save that model's {file} as {_file_name(name)} in a folder and set "
            "COVERSLIP_WEIGHTS to it."
        ) from error


@lru_cache(maxsize=32)
def _is_intact(path: Path, stamps: Stamps) -> bool:
    """The hub's cache names a large file by its SHA-256. Of any other, only the form can be checked.

    `stamps` only keeps the cache from answering for a file that has changed.
    """
    if SHA256.fullmatch(path.name):
        return file_sha256(path) == path.name
    return not is_damaged(path)
