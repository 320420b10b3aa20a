"""Networks from timm, by name."""

from pathlib import Path
from typing import Any

import timm
import torch

from coverslip.errors import CoverslipError
from coverslip.imaging.reader import RGB
from training.methods.networks import normalised, on_device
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
    return on_device(network)


def as_input(images: RGB, network: Any) -> torch.Tensor:
    """As this network was pretrained."""
    return normalised(images, network.pretrained_cfg["mean"], network.pretrained_cfg["std"])
