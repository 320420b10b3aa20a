"""Networks from timm, by name."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import timm
import torch
from safetensors.torch import save_file

from coverslip.errors import CoverslipError
from coverslip.files import replacing
from coverslip.imaging.reader import RGB
from training.methods.hardware import best_hardware
from training.methods.weights import pretrained_file

TRANSFORMERS = ("vit_", "deit")


def weights_of(member: str) -> Path:
    """A name without a tag stands for timm's usual weights of that architecture."""
    architecture = member.split(".")[0]
    tagged = timm.list_pretrained(f"{architecture}.*") if timm.is_model(architecture) else []
    if not tagged or member not in (architecture, *tagged):
        others = f" It has: {', '.join(tagged[:8])}." if tagged else ""
        raise CoverslipError(f"timm has no pretrained model '{member}'.{others}")
    return pretrained_file(f"{architecture}.{timm.get_pretrained_cfg_value(member, 'tag')}")


def build_network(member: str, *, pretrained: bool, outputs: int = 0) -> Any:
    options: dict[str, Any] = {"num_classes": outputs}
    if member.startswith(TRANSFORMERS):
        options |= {"dynamic_img_size": True, "dynamic_img_pad": True}
    if pretrained:
        options |= {"pretrained": True, "pretrained_cfg_overlay": {"file": str(weights_of(member))}}
    try:
        network: Any = timm.create_model(member, **options)
    except (RuntimeError, TypeError) as error:
        raise CoverslipError(f"{member} could not be built with its weights: {str(error)[:200]}") from error
    return network.to(best_hardware().device, memory_format=torch.channels_last)


def as_input(images: RGB, network: Any) -> torch.Tensor:
    """From (n, y, x, 3) bytes to the normalised channels-last tensor that this network was trained on."""
    batch = torch.tensor(images, device=best_hardware().device).float().div_(255)
    mean, spread = (batch.new_tensor(network.pretrained_cfg[name]) for name in ("mean", "std"))
    return batch.sub_(mean).div_(spread).permute(0, 3, 1, 2)


def save_tensors(path: Path, tensors: Mapping[str, torch.Tensor]) -> None:
    with replacing(path) as scratch:
        save_file({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}, scratch)
