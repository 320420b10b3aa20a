"""A feature pyramid on a pretrained encoder, and the way in which it is run over a large image."""

import itertools
import math
from typing import Any

import timm
import torch
from torch import nn
from torch.nn import functional

from training.methods.networks import on_device
from training.methods.regions.recipes import Recipe

STAGES = 4  # of the encoder, from a quarter of the size to 1/32
TILES_AT_ONCE = 16
# The optimiser moves each weight by about the learning rate. Unscaled, a quick round would end before it is sure.
LOGIT_GAIN = 3.0
NEVER_LOGIT = -50.0


def build_network(recipe: Recipe) -> nn.Module:
    return on_device(PyramidNetwork(recipe))


def _block(channels_in: int, channels_out: int, size: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(channels_in, channels_out, size, stride, padding=(size - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(channels_out), nn.ReLU(inplace=True))


def _doubled(maps: torch.Tensor) -> torch.Tensor:
    return functional.interpolate(maps, scale_factor=2)


class PyramidNetwork(nn.Module):
    """The encoder says what the tissue is. One layer on the pixels themselves says where exactly it ends."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        width, fine_width = recipe.decoder
        model: Any = timm.create_model(recipe.encoder.partition(".")[0], num_classes=0)
        self.encoder = nn.ModuleDict({"model": model})
        self.laterals = nn.ModuleList(_block(stage["num_chs"], width, 1) for stage in model.feature_info[-STAGES:])
        self.mixers = nn.ModuleList([_block(width, fine_width, 3), _block(width, width, 3), _block(width, width, 3)])
        self.detail = _block(3, fine_width, 4, stride=2)
        self.refine = _block(fine_width, fine_width, 3)
        self.head = nn.Conv2d(fine_width, recipe.outputs, 1)
        offsets = torch.zeros(recipe.outputs)
        offsets[[place + 1 for place in recipe.untaught]] = NEVER_LOGIT
        self.offsets: torch.Tensor
        self.register_buffer("offsets", offsets, persistent=False)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        encoder: Any = self.encoder["model"]
        stages = encoder.forward_intermediates(images, indices=STAGES, intermediates_only=True)
        maps = self.laterals[-1](stages[-1])
        for level in reversed(range(STAGES - 1)):
            maps = self.mixers[level](_doubled(maps) + self.laterals[level](stages[level]))
        logits = self.head(self.refine(_doubled(maps) + self.detail(images)))
        logits = LOGIT_GAIN * logits.float().contiguous() + self.offsets[:, None, None]
        return functional.interpolate(logits, scale_factor=2, mode="bilinear")


class Tiled(nn.Module):
    """Runs a network on tiles of the size that it was trained on, and blends them.

    Four grids are shifted by half a tile, and each is mirrored another way, so every pixel gets four opinions.
    The image's sides must be multiples of the tile's.
    """

    def __init__(self, network: nn.Module, tile_px: int) -> None:
        super().__init__()
        self.network = network
        self.tile_px = tile_px

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        side = self.tile_px
        _, _, height, width = image.shape
        ramp = torch.sin(math.pi * (torch.arange(side, device=image.device) + 0.5) / side) ** 2
        weights = ramp[:, None] * ramp  # those of the four grids add up to 1
        blended = None
        for top, left in itertools.product((0, side // 2), repeat=2):
            mirrored_axes = [axis for axis, shift in ((2, top), (3, left)) if shift]
            rows = range(top, height - side + 1, side)
            columns = range(left, width - side + 1, side)
            corners = list(itertools.product(rows, columns))
            for start in range(0, len(corners), TILES_AT_ONCE):
                places = [(slice(y, y + side), slice(x, x + side)) for y, x in corners[start : start + TILES_AT_ONCE]]
                tiles = torch.cat([image[:, :, ys, xs] for ys, xs in places]).flip(mirrored_axes)
                logits = self.network(tiles.contiguous(memory_format=torch.channels_last)).flip(mirrored_axes)
                if blended is None:
                    blended = logits.new_zeros(1, logits.shape[1], height, width)
                for (ys, xs), tile in zip(places, logits, strict=True):
                    blended[0, :, ys, xs] += tile * weights
        assert blended is not None, "the image holds at least one tile"
        return blended
