"""What the network's output channels mean, how they start, and the loss of each."""

import torch
from torch import Tensor
from torch.nn import functional

from training.methods.cells import tiles
from training.methods.cells.crops import Crop
from training.methods.cells.marks import UNTYPED
from training.methods.cells.recipes import FIRST_TYPE, HEAT, INSIDE, OFFSET, SIZE

HEAD_WEIGHT = "segmentation_head.0.weight"
HEAD_BIAS = "segmentation_head.0.bias"
RARE_LOGIT = -3.0
TYPE_WEIGHT = 1.0
INSIDE_WEIGHT = 1.0
OFFSET_WEIGHT = 2.0
SIZE_WEIGHT = 1.0
# Keeps a batch with hardly any object from having a huge loss. A small object has about this much heat.
LEAST_MASS = 20.0
EMPTY_HEAT = 0.05


@torch.no_grad()
def initialise_head(network: torch.nn.Module) -> None:
    """A channel that no mark teaches then stays constant."""
    network.get_parameter(HEAD_WEIGHT).zero_()
    network.get_parameter(HEAD_BIAS)[[HEAT, INSIDE]] = RARE_LOGIT


def with_types_reordered(weights: dict[str, Tensor], inherited: tuple[int | None, ...]) -> dict[str, Tensor]:
    """An earlier version's weights for today's types. A new type starts as the mean of the earlier ones."""
    reordered = dict(weights)
    for name in (HEAD_WEIGHT, HEAD_BIAS):
        types = weights[name][FIRST_TYPE:]
        rows = [types.mean(0) if number is None else types[number] for number in inherited]
        reordered[name] = torch.cat([weights[name][:FIRST_TYPE], torch.stack(rows)])
    return reordered


def to_planes(logits: Tensor) -> Tensor:
    """The channels at full size. Sizes and the chance of each type are multiplied by the heat, to be averaged by it."""
    planes = logits.clone()
    planes[:, [HEAT, INSIDE]] = logits[:, [HEAT, INSIDE]].sigmoid()
    planes[:, FIRST_TYPE:] = logits[:, FIRST_TYPE:].softmax(1) * planes[:, [HEAT]]
    planes[:, SIZE] = logits[:, SIZE] * planes[:, [HEAT]]
    return functional.interpolate(planes, scale_factor=2, mode="bilinear")


class Targets:
    """A batch's targets on the network's device, and the losses against them. Each leaves out what is unknown."""

    def __init__(self, batch: Crop, device: torch.device) -> None:
        self.planes = torch.from_numpy(batch.planes).to(device).permute(0, 3, 1, 2) / 255
        self.heat = self.planes[:, tiles.HEAT]
        self.types = torch.from_numpy(batch.types).to(device)
        self.offsets = torch.from_numpy(batch.offsets).to(device).permute(0, 3, 1, 2)
        self.sizes = torch.from_numpy(batch.sizes).to(device).permute(0, 3, 1, 2)
        sigmas = torch.from_numpy(batch.sigmas).to(device)
        self.by_object = (sigmas > 0) / sigmas.clamp(min=1) ** 2  # so that each object counts alike

    def loss(self, logits: Tensor) -> Tensor:
        heat = _plane_loss(logits[:, HEAT], self.heat, self.planes[:, tiles.HEAT_KNOWN])
        inside = _plane_loss(logits[:, INSIDE], self.planes[:, tiles.INSIDE], self.planes[:, tiles.INSIDE_KNOWN])
        near_centres = self.by_object * self.heat
        entropy = functional.cross_entropy(logits[:, FIRST_TYPE:], self.types, ignore_index=UNTYPED, reduction="none")
        types = _weighted_mean(entropy, near_centres * (self.types != UNTYPED))
        offsets = _distance_loss(logits[:, OFFSET], self.offsets, self.by_object.sqrt())
        sizes = _distance_loss(logits[:, SIZE], self.sizes, near_centres)
        has_outlines = self.planes[:, tiles.INSIDE].any()
        extent = INSIDE_WEIGHT * inside * has_outlines + OFFSET_WEIGHT * offsets + SIZE_WEIGHT * sizes
        return heat + TYPE_WEIGHT * types + extent

    def false_heat(self, logits: Tensor) -> Tensor:
        """For each crop, the highest heat where it is known that there is no object."""
        is_empty = (self.heat < EMPTY_HEAT) & (self.planes[:, tiles.HEAT_KNOWN] == 1)
        return (logits[:, HEAT].detach().sigmoid() * is_empty).amax((1, 2))


def _plane_loss(logits: Tensor, truth: Tensor, known: Tensor) -> Tensor:
    """Cross-entropy for each unit of the truth, so that rare objects are learnt as fast as crowded ones."""
    entropy = functional.binary_cross_entropy_with_logits(logits, truth, known, reduction="sum")
    return entropy / (truth * known).sum().clamp(min=LEAST_MASS)


def _distance_loss(predicted: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    return _weighted_mean((predicted - truth.nan_to_num()).abs(), weights[:, None] * ~truth.isnan())


def _weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=0.5)
