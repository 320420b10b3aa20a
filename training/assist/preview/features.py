"""What frozen networks see in a tile. Imports torch."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import timm
import torch
from safetensors.torch import load_file
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor
from torch.nn import functional

from coverslip.imaging.colour import RGB
from training.assist.preview.tiles import MARGIN_PX, STRIDE_PX, Tile
from training.assist.resources import Loader, Memory
from training.assist.view import open_picture
from training.methods.hardware import best_hardware
from training.methods.networks import normalised, on_device
from training.methods.weights import pretrained_file

TRANSFORMER = "vit_small_patch14_reg4_dinov2.lvd142m"
BLOCKS = [2, 5, 8, 11]  # the early ones know texture, and the late ones what the tissue is
CONVNET = "convnext_atto.d2_in1k"
STAGES = [0, 1]
COLOUR_SIGMAS_PX = (1.0, 2.5, 6.0)
SURROUNDINGS_SIGMA_PX = 16.0
# The width of each group of features: the blocks; and the stages, the colours and their contrasts.
COARSE_GROUPS = (384, 384, 384, 384)
FINE_GROUPS = (40, 80, 9, 9)
MARGIN = MARGIN_PX // STRIDE_PX


@dataclass(frozen=True)
class TileFeatures:
    """`coarse` is (y, x, feature) of the transformer's patches, margin included. `fine` is on the tile's map."""

    coarse: Tensor
    fine: Tensor

    @property
    def nbytes(self) -> int:
        return self.coarse.nbytes + self.fine.nbytes

    def coarse_at(self, places: Tensor) -> Tensor:
        """A row for each index into the flattened map."""
        height, width, _ = self.fine.shape
        x = (places % width + MARGIN + 0.5) / (width + 2 * MARGIN)
        y = (places // width + MARGIN + 0.5) / (height + 2 * MARGIN)
        grid = torch.stack([x, y], dim=1)[None, None] * 2 - 1
        sampled = functional.grid_sample(self.coarse.permute(2, 0, 1)[None].float(), grid, align_corners=False)
        return sampled[0, :, 0].T.half().contiguous()

    def fine_at(self, places: Tensor) -> Tensor:
        return self.fine.flatten(0, 1)[places]

    def on_map(self, patches: Tensor) -> Tensor:
        """Values of the patches, (y, x, feature), interpolated at the pixels of the map."""
        height, width, _ = self.fine.shape
        return _to_map(patches.permute(2, 0, 1)[None], height, width)


_memory = Memory[TileFeatures](400, lambda features: features.nbytes)  # the views of five people


def has_features(tile: Tile) -> bool:
    return _memory.get(tile.key) is not None


def features_of(tile: Tile) -> TileFeatures:
    return _memory.encoded(tile.key, lambda: _encode(tile))


def features_once(tile: Tile) -> TileFeatures:
    """For a tile outside the view, which must not push those that people look at out of the memory."""
    return _memory.encoded(tile.key, lambda: _encode(tile), keep=False)


def _encode(tile: Tile) -> TileFeatures:
    window = tile.window
    padded = window.part(-MARGIN_PX, -MARGIN_PX, window.width + 2 * MARGIN_PX, window.height + 2 * MARGIN_PX)
    pixels = open_picture(tile.slide, tile.plane).read(padded)
    transformer, convnet = _networks.load()
    with torch.no_grad():
        image = normalised(pixels[None], IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD).to(best_hardware().dtype)
        blocks = transformer.forward_intermediates(image, indices=BLOCKS, norm=True, intermediates_only=True)
        stages = convnet.forward_intermediates(image, indices=STAGES, stop_early=True, intermediates_only=True)
    size = tile.map_window
    fine = [_to_map(maps.float().cpu(), size.height, size.width) for maps in (*stages, _colours(pixels))]
    coarse = torch.cat(blocks, dim=1)[0].permute(1, 2, 0)
    return TileFeatures(coarse.half().cpu().contiguous(), torch.cat(fine, dim=2).half())


def _to_map(maps: Tensor, height: int, width: int) -> Tensor:
    """From (1, feature, y, x) with the margin, at any stride, to (y, x, feature) without it."""
    resized = functional.interpolate(maps, (height + 2 * MARGIN, width + 2 * MARGIN), mode="bilinear")
    return resized[0, :, MARGIN:-MARGIN, MARGIN:-MARGIN].permute(1, 2, 0)


def _colours(pixels: RGB) -> Tensor:
    """Blurred colours, and how they differ from their surroundings, which depends less on the stain."""
    lab = cv2.cvtColor(pixels.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    colours = [cv2.GaussianBlur(lab, (0, 0), sigma) for sigma in COLOUR_SIGMAS_PX]
    surroundings = cv2.GaussianBlur(lab, (0, 0), SURROUNDINGS_SIGMA_PX)
    contrasts = [colour - surroundings for colour in colours]
    return torch.from_numpy(np.concatenate([*colours, *contrasts], axis=2)).permute(2, 0, 1)[None]


def _load_networks() -> tuple[Any, Any]:
    return _pretrained(TRANSFORMER, dynamic_img_size=True), _pretrained(CONVNET)


def _pretrained(name: str, **options: Any) -> Any:
    weights = load_file(pretrained_file(name))
    network = timm.create_model(name, **options)
    network.load_state_dict(weights)
    return on_device(network.eval()).to(best_hardware().dtype)


_networks = Loader(_load_networks)
