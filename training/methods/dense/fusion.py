"""Rewrites a trained network into one that gives the same results with less work."""

import itertools

import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval


@torch.no_grad()
def fuse_layers(network: nn.Module) -> None:
    """Fold batch norms and upsampling into the convolutions, in place."""
    _fold_batch_norms(network)
    blocks = network.get_submodule("decoder.blocks")
    channels = network.get_submodule("encoder").out_channels[-1]  # type: ignore[index]
    for name, block in list(blocks.named_children()):
        fused = _FusedBlock(block, int(channels))
        setattr(blocks, name, fused)
        channels = fused.upsample.out_channels
    network.to(memory_format=torch.channels_last)


def _fold_batch_norms(network: nn.Module) -> None:
    """In these networks, a batch norm that is declared right after a convolution is applied right after it."""
    for module in list(network.modules()):
        children = list(module.named_children())
        for (first_name, first), (second_name, second) in itertools.pairwise(children):
            if isinstance(first, nn.Conv2d) and isinstance(second, nn.BatchNorm2d):
                setattr(module, first_name, fuse_conv_bn_eval(first, second))
                setattr(module, second_name, nn.Identity())


class _FusedBlock(nn.Module):
    """A decoder block. Doubling each pixel and convolving by 3 x 3 is one transposed convolution, of 4/9 the cost."""

    def __init__(self, block: nn.Module, channels: int) -> None:
        super().__init__()
        weight = block.get_parameter("conv1.0.weight")
        flipped = weight[:, :channels].flip(2, 3).transpose(0, 1)
        shifted = [functional.pad(flipped, (x, 1 - x, y, 1 - y)) for x, y in itertools.product((0, 1), repeat=2)]
        self.upsample = nn.ConvTranspose2d(channels, len(weight), 4, stride=2, padding=1)
        self.upsample.weight = nn.Parameter(torch.stack(shifted).sum(0))
        self.upsample.bias = block.get_parameter("conv1.0.bias")
        self.skip_weight = nn.Parameter(weight[:, channels:].clone())
        self.second_conv = block.get_submodule("conv2")

    def forward(self, x: torch.Tensor, height: int, width: int, skip_connection: torch.Tensor | None) -> torch.Tensor:
        x = self.upsample(x)
        if skip_connection is not None:
            x += functional.conv2d(skip_connection, self.skip_weight, padding=1)
        return self.second_conv(x.relu_())
