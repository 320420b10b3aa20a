"""Pretrained weights: from the admin's folder, else fetched once by name."""

import os
from pathlib import Path

from coverslip.errors import CoverslipError

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read when the library is imported


def pretrained_file(name: str) -> Path:
    """The safetensors file of a timm model such as `resnet18.a1_in1k`."""
    if folder := os.environ.get("COVERSLIP_WEIGHTS"):
        if not (path := Path(folder).expanduser() / f"{name}.safetensors").is_file():
            raise CoverslipError(f"The pretrained weights {path.name} are not in the folder COVERSLIP_WEIGHTS names.")
        return path

    import huggingface_hub

    repository, file = f"timm/{name}", "model.safetensors"
    cached = huggingface_hub.try_to_load_from_cache(repository, file)
    try:
        return Path(cached if isinstance(cached, str) else huggingface_hub.hf_hub_download(repository, file))
    except Exception as error:  # the hub's and its HTTP client's errors share no base class
        raise CoverslipError(
            f"The pretrained weights {repository} could not be fetched from huggingface.co ({type(error).__name__}). "
            f"Connect this machine once, or save that model's {file} as {name}.safetensors in a folder and set "
            "COVERSLIP_WEIGHTS to it."
        ) from error
