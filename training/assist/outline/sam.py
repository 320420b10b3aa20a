"""SAM 2.1 tiny: a slow encoder of pictures, and a fast decoder of prompts. Imports torch."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch.nn import functional
from transformers import Sam2Config, Sam2Model
from transformers.models.sam2.modeling_sam2 import do_pool

from coverslip.errors import InstallationFault
from coverslip.imaging.colour import RGB
from training.assist.outline.frames import FULL_PX
from training.methods.hardware import Hardware

WEIGHTS = "facebook/sam2.1-hiera-tiny"
STRIDES = (4, 8, 16)  # of the three feature maps, in pixels of the picture
MASK_STRIDE = STRIDES[0]
CELL_PX = STRIDES[-1]
SURE = 6.0  # the logit that stands for the inside of an earlier outline
MEAN = (0.485, 0.456, 0.406)
DEVIATION = (0.229, 0.224, 0.225)
# The labels of a prompt's points.
OUTSIDE = 0
INSIDE = 1
TOP_LEFT = 2
BOTTOM_RIGHT = 3

Point = tuple[float, float, int]  # x and y in pixels of the picture, and the label
Features = list[torch.Tensor]  # for each stride: (height, width, channels)


@dataclass(frozen=True)
class Mask:
    """`logits` are positive inside the object. `score` is the IoU that the network expects of it."""

    logits: NDArray[np.float32]
    score: float


class Sam:
    """A picture of fewer than `FULL_PX` is treated as the middle of one of that size, which the network learnt from."""

    def __init__(self, weights: Path, hardware: Hardware) -> None:
        self.hardware = hardware
        with torch.device("meta"):
            model: Any = Sam2Model(Sam2Config())  # the default is the tiny one
        stored = load_file(weights)  # it also has the parts for video
        if not stored.keys() >= model.state_dict().keys():
            raise InstallationFault(f"The file {weights.name} does not hold the weights of {WEIGHTS}.")
        copies = {name: stored[name].clone() for name in model.state_dict()}  # or the whole file would stay mapped
        model.load_state_dict(copies, assign=True)
        model.eval().requires_grad_(False).to(hardware.device)
        self._decoder_positions = model.get_image_wide_positional_embeddings().to(hardware.dtype)
        backbone = model.vision_encoder.backbone
        cells = FULL_PX // MASK_STRIDE
        encoder_positions = backbone._get_pos_embed((cells, cells)).to(hardware.dtype).contiguous()
        backbone._get_pos_embed = partial(_middle, encoder_positions)
        for block in backbone.blocks:
            block.attn.forward = partial(_attend, block.attn)
        model.vision_encoder.to(hardware.dtype)
        model.mask_decoder.to(hardware.dtype)
        self._model = model

    @torch.inference_mode()
    def encode(self, pixels: RGB) -> Features:
        """The picture is a square whose side is a multiple of 64."""
        image = (torch.tensor(pixels) / 255 - torch.tensor(MEAN)) / torch.tensor(DEVIATION)
        batch = image[None].permute(0, 3, 1, 2).to(self.hardware.device, self.hardware.dtype)
        fine, middle, coarse = self._model.vision_encoder(batch).fpn_hidden_states
        decoder = self._model.mask_decoder
        maps = [decoder.conv_s0(fine), decoder.conv_s1(middle), coarse + self._model.no_memory_embedding.view(-1, 1, 1)]
        return [values[0].permute(1, 2, 0).to("cpu", torch.float16).contiguous() for values in maps]

    @torch.inference_mode()
    def decode(self, features: Features, points: list[Point], earlier: NDArray[np.bool_] | None = None) -> list[Mask]:
        """One mask or, for a single point, three of different sizes. `earlier` is a mask that is to be corrected."""
        device = self.hardware.device
        dtype = self.hardware.dtype
        fine, middle, coarse = (values[None].permute(0, 3, 1, 2).to(device, dtype) for values in features)
        cells = coarse.shape[-1]
        first_cell = (FULL_PX // CELL_PX - cells) // 2
        span = slice(first_cell, first_cell + cells)

        encoder = self._model.prompt_encoder
        table = torch.tensor(points, dtype=torch.float32, device=device)[None, None]
        places = table[..., :2] + first_cell * CELL_PX - 0.5  # the encoder adds half a pixel
        sparse, _ = encoder(places, table[..., 2].long(), None, None)
        if earlier is None:
            dense = encoder.no_mask_embed.weight.view(1, -1, 1, 1)
        else:
            dense = encoder.mask_embed(torch.where(torch.tensor(earlier, device=device), SURE, -SURE)[None, None])
        logits, scores, _, _ = self._model.mask_decoder(
            image_embeddings=coarse,
            image_positional_embeddings=self._decoder_positions[..., span, span],
            sparse_prompt_embeddings=sparse.to(dtype),
            dense_prompt_embeddings=dense.to(dtype),
            multimask_output=len(points) == 1,
            high_resolution_features=[fine, middle],
        )
        return list(map(Mask, logits[0, 0].float().cpu().numpy(), scores[0, 0].tolist()))


def _middle(positions: torch.Tensor, size: tuple[int, int]) -> torch.Tensor:
    first = (positions.shape[1] - size[0]) // 2
    span = slice(first, first + size[0])
    return positions[:, span, span]


def _attend(attention: Any, hidden_states: torch.Tensor, **options: Any) -> torch.Tensor:
    """The result of the library's own method, which also works out a second matrix of attention and never uses it."""
    heads = attention.num_attention_heads
    query, key, value = attention.qkv(hidden_states).chunk(3, dim=-1)
    query = do_pool(query, attention.query_stride)
    by_head = [values.flatten(1, 2).unflatten(-1, (heads, -1)).transpose(1, 2) for values in (query, key, value)]
    attended = functional.scaled_dot_product_attention(*by_head)
    return attention.proj(attended.transpose(1, 2).reshape(query.shape))
