"""The settings of a network and its schedule. It imports no torch, so that the web process can plan with it."""

import math
from dataclasses import dataclass

import numpy as np

from coverslip.wording import duration
from training.methods.data import Dataset, SlideImage
from training.methods.interface import Settings
from training.methods.speed import gflop_per_second

# The share of a processor's matrix speed that training reaches, measured on two AVX2 cores.
TRAINING_EFFICIENCY = 0.7


@dataclass(frozen=True, kw_only=True)
class NetworkRecipe(Settings):
    encoder: str
    decoder: tuple[int, ...]
    patch_px: int
    crop_px: int
    batch: int
    steps: int
    learning_rate: float
    encoder_rate: float
    """The share of the learning rate that the pretrained encoder gets. With 0, no gradient is worked out for it."""
    halo_px: int
    gflop_per_crop: float
    checks: int
    """How often the validation patches are scored."""
    blocks: int | None = None
    """Keep only this many residual blocks of each of the encoder's stages."""
    max_seconds: float | None = None
    """The schedule runs faster where the steps would take longer than this."""
    min_steps: int = 1
    """The fewest steps under that limit, or a busy machine would deliver a useless model on time."""
    mpp: float | None = None
    shrink: float = 1.0
    """Level-0 pixels to a working pixel, where the slides have no pixel size."""
    seed: int = 0
    generation: int = 0
    """How many rounds have passed since one started from the pretrained weights."""

    @property
    def outputs(self) -> int:
        """The number of the network's output channels."""
        raise NotImplementedError

    @property
    def halves_output(self) -> bool:
        """Whether the decoder's last block, which sees no new detail, is left out. The last two are then as wide."""
        return False

    @property
    def architecture(self) -> tuple[object, ...]:
        return self.encoder, self.blocks, self.decoder

    @property
    def stride(self) -> int:
        """The side of a cell of the encoder's coarsest stage, in working pixels."""
        return 2 ** len(self.decoder)

    def round_up_to_stride(self, pixels: int) -> int:
        return math.ceil(pixels / self.stride) * self.stride

    def scale(self, slide: SlideImage) -> float:
        return round(self.mpp / slide.mpp, 6) if self.mpp and slide.mpp else self.shrink

    @property
    def estimated_seconds(self) -> float:
        gflop = self.steps * self.batch * self.gflop_per_crop
        seconds = gflop / (gflop_per_second() * TRAINING_EFFICIENCY)
        return min(seconds, self.max_seconds or seconds)

    @property
    def description(self) -> str:
        """The end of a plan's summary: the encoder, the scale, the steps and the time."""
        scale = f"{self.mpp:.3g} µm a pixel" if self.mpp else f"1/{self.shrink:g} of full size"
        return (
            f"{self.encoder.split('.')[0]} at {scale}, up to {self.steps:,} steps: "
            f"about {duration(self.estimated_seconds)} on this machine's processor, less on a graphics card."
        )


def median_mpp(data: Dataset) -> float | None:
    """The usual pixel size of the training slides, if they have one."""
    mpps = [example.image.mpp for example in data.train if example.image.mpp]
    return float(np.median(mpps)) if mpps else None
