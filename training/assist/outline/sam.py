"""SAM 2.1 tiny, as an encoder of square tiles and a decoder of prompts on any rectangle of their features."""

from dataclasses import dataclass
from pathlib import Path
from types import MethodType
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch.nn import functional
from transformers import Sam2Config, Sam2Model
from transformers.models.sam2.modeling_sam2 import do_pool

from coverslip.imaging.colour import RGB
from training.methods.hardware import Hardware

WEIGHTS = "facebook/sam2.1-hiera-tiny"
STRIDES = (4, 8, 16)  # of the three feature maps, in pixels of the picture
MASK_STRIDE = STRIDES[0]
MEAN = (0.485, 0.456, 0.406)
DEVIATION = (0.229, 0.224, 0.225)
# The labels of a prompt's points.
OUTSIDE = 0
INSIDE = 1
TOP_LEFT = 2
BOTTOM_RIGHT = 3

Features = list[torch.Tensor]  # for each stride: (height, width, channels)


@dataclass(frozen=True)
class Masks:
    """`logits` are positive inside the object. `scores` are the IoUs that the network expects of them."""

    logits: NDArray[np.float32]
    scores: NDArray[np.float32]


class Sam:
    def __init__(self, weights: Path, hardware: Hardware) -> None:
        self.hardware = hardware
        with torch.device("meta"):
            model: Any = Sam2Model(Sam2Config())  # the default is the tiny one
        stored = load_file(weights)  # it also has the parts for video
        model.load_state_dict({name: stored[name] for name in model.state_dict()}, assign=True)
        model.eval().requires_grad_(False).to(hardware.device)
        model.vision_encoder.to(hardware.dtype)
        model.mask_decoder.to(hardware.dtype)
        for block in model.vision_encoder.backbone.blocks:
            block.attn.forward = MethodType(_attend, block.attn)
        self.model = model

    @torch.inference_mode()
    def encode(self, pixels: RGB) -> Features:
        """The sides of the picture are multiples of 32."""
        image = (torch.tensor(pixels) / 255 - torch.tensor(MEAN)) / torch.tensor(DEVIATION)
        batch = image[None].permute(0, 3, 1, 2).to(self.hardware.device, self.hardware.dtype)
        fine, middle, coarse = self.model.vision_encoder(batch).fpn_hidden_states
        decoder = self.model.mask_decoder
        maps = [decoder.conv_s0(fine), decoder.conv_s1(middle), coarse + self.model.no_memory_embedding.view(-1, 1, 1)]
        return [feature_map[0].permute(1, 2, 0).to("cpu", torch.float16).contiguous() for feature_map in maps]

    @torch.inference_mode()
    def decode(self, features: Features, points: list[tuple[float, float, int]], *, several: bool) -> Masks:
        """Each point is x, y and a label. With `several` there are three masks: of a whole, a part and a smaller part."""
        device = self.hardware.device
        dtype = self.hardware.dtype
        fine, middle, coarse = (values[None].permute(0, 3, 1, 2).to(device, dtype) for values in features)
        rows, columns = coarse.shape[2:]
        side = max(rows, columns)
        ys, xs = torch.meshgrid(torch.arange(rows), torch.arange(columns), indexing="ij")
        places = (torch.stack([xs, ys], dim=-1).to(device) + 0.5) / side
        positions = self.model.shared_image_embedding(places).permute(2, 0, 1)[None]

        encoder = self.model.prompt_encoder
        table = torch.tensor(points, device=device)[None, None]
        to_encoder_px = encoder.input_image_size / (side * STRIDES[-1])
        # The encoder moves each point by half a pixel, to the pixel's centre.
        prompt = (table[..., :2] * to_encoder_px - 0.5, table[..., 2].long())
        tokens, _ = encoder(*prompt, None, None)
        logits, scores, _, _ = self.model.mask_decoder(
            image_embeddings=coarse,
            image_positional_embeddings=positions.to(dtype),
            sparse_prompt_embeddings=tokens.to(dtype),
            dense_prompt_embeddings=encoder.no_mask_embed.weight.view(1, -1, 1, 1).to(dtype),
            multimask_output=several,
            high_resolution_features=[fine, middle],
        )
        return Masks(logits[0, 0].float().cpu().numpy(), scores[0, 0].float().cpu().numpy())


def _attend(attention: Any, hidden_states: torch.Tensor, **options: Any) -> torch.Tensor:
    """The result of the library's own method, which also works out a second matrix of attention and never uses it."""
    heads = attention.num_attention_heads
    query, key, value = attention.qkv(hidden_states).chunk(3, dim=-1)
    query = do_pool(query, attention.query_stride)
    by_head = [values.flatten(1, 2).unflatten(-1, (heads, -1)).transpose(1, 2) for values in (query, key, value)]
    attended = functional.scaled_dot_product_attention(*by_head)
    return attention.proj(attended.transpose(1, 2).reshape(query.shape))
