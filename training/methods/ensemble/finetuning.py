"""A member trained as published: the whole network, by SGD. It resumes from its last checkpoint."""

import itertools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from coverslip.imaging.colour import RGB
from coverslip.storage.files import move_file, remove_file
from training.methods.arrays import Arrays
from training.methods.caching import remembered
from training.methods.data import Dataset, Example, SlideImage
from training.methods.ensemble.features import FeatureExtractor
from training.methods.ensemble.frozen import train_head
from training.methods.ensemble.gradcam import MemberOutput, explain_logits
from training.methods.ensemble.heads import append_zero_logit
from training.methods.ensemble.network import TRANSFORMERS, as_input, build_network
from training.methods.ensemble.pictures import EXAMPLES_SHOWN, store_examples
from training.methods.ensemble.pixels import uniform_pixels
from training.methods.ensemble.recipes import LOCATOR, Recipe, short_name
from training.methods.ensemble.synthesis import Sizes, Synthesizer, SyntheticImage
from training.methods.hardware import best_hardware
from training.methods.interface import Reporter
from training.methods.networks import CHECKPOINT_FILE, WEIGHTS_FILE, Learner, save_tensors
from training.methods.progress import stage
from training.methods.resume_checks import has_checkpoint, is_damaged

BEST_WEIGHTS_FILE = f"best-{WEIGHTS_FILE}"
BATCH = 10
LEARNING_RATE = 1e-3
MOMENTUM = 0.9
RATE_DROPS = (0.33, 0.66)  # as shares of the schedule
RATE_DIVISOR = 3
SMALLEST_CROP = 0.8
SYNTHETIC_SHARE = 0.2
CUTOUT_SIZES = Sizes(reach_px=128, cutouts=12)
# The backward pass of a batch takes some 12 GB, so a smaller machine accumulates gradients over smaller ones.
LARGE_CARD_BYTES = 20 * 2**30
SMALL_BATCH = 2
CHECKPOINT_SECONDS = 120


class TunedMember:
    """A network whose outputs are the logits of all labels but the last: for two labels, one output."""

    def __init__(self, member: str, recipe: Recipe, *, pretrained: bool = False) -> None:
        self.name = member
        self.recipe = recipe
        self.network = build_network(member, pretrained=pretrained, outputs=len(recipe.labels) - 1)

    @classmethod
    def load(cls, member: str, recipe: Recipe, folder: Path) -> "TunedMember":
        loaded = cls(member, recipe)
        loaded.network.load_state_dict(load_file(folder / WEIGHTS_FILE))
        loaded.network.requires_grad_(False)
        return loaded

    def pixels(self, image: SlideImage) -> RGB:
        def compute() -> Arrays:
            return {"grey": uniform_pixels(image, self.recipe)[..., 0]}

        width, height = self.recipe.size_px
        grey = remembered(image, f"grey-{width}x{height}", compute)["grey"]
        return np.repeat(grey[..., None], 3, axis=2)

    def training_logits(self, images: RGB) -> Tensor:
        """The logits (image, label), at a precision that may be reduced."""
        with best_hardware().autocast():
            return append_zero_logit(self.network(as_input(images, self.network)).float())

    def predict(self, image: SlideImage, explained: Sequence[int] = ()) -> MemberOutput:
        """Always in fp32."""
        pixels = self.pixels(image)
        self.network.eval()
        with torch.set_grad_enabled(bool(explained)):
            if self.name.startswith(TRANSFORMERS):
                return self._explain_transformer(pixels, explained)
            return self._explain_convolutional(pixels, explained)

    def _explain_convolutional(self, pixels: RGB, explained: Sequence[int]) -> MemberOutput:
        """Grad-CAM looks at the last feature map."""
        features = self.network.forward_features(as_input(pixels[None], self.network)).detach().requires_grad_()
        logits = append_zero_logit(self.network.forward_head(features)[0])
        return explain_logits(logits, features, explained, lambda layer: layer[0].permute(1, 2, 0))

    def _explain_transformer(self, pixels: RGB, explained: Sequence[int]) -> MemberOutput:
        """Grad-CAM looks at the last block's input, because a transformer pools by attention."""
        network = self.network
        grid = network.patch_embed.dynamic_feat_size(pixels.shape[:2])
        tokens: list[Tensor] = []

        def capture_tokens(module: object, inputs: object, output: Tensor) -> Tensor:
            tokens.append(output.detach().requires_grad_())
            return tokens[0]

        def to_grid(layer: Tensor) -> Tensor:
            return layer[0, network.num_prefix_tokens :].unflatten(0, grid)

        with network.blocks[-1].norm1.register_forward_hook(capture_tokens):
            logits = append_zero_logit(network(as_input(pixels[None], network))[0])
        return explain_logits(logits, tokens[0], explained, to_grid)


@dataclass
class TrainingState:
    """What a checkpoint holds beside the network and the optimiser."""

    step: int = 0
    seconds: float = 0.0
    best_loss: float = math.inf

    def fraction(self, recipe: Recipe, epoch_steps: int) -> float:
        """How much of the schedule has passed, by steps or by the time limit."""
        by_steps = self.step / epoch_steps / recipe.epochs
        by_clock = self.seconds / (recipe.max_seconds or math.inf)
        return min(1.0, max(by_steps, by_clock))


class Trainer(Learner):
    def __init__(self, member: TunedMember) -> None:
        optimizer = torch.optim.SGD(member.network.parameters(), LEARNING_RATE, MOMENTUM, nesterov=True)
        super().__init__(member.network, optimizer)
        self.member = member
        self._images_at_once = BATCH if _is_large_card(self.hardware.device) else SMALL_BATCH

    def step(self, images: RGB, labels: Sequence[int], fraction: float) -> float:
        drops = sum(fraction >= drop for drop in RATE_DROPS)
        self.optimizer.param_groups[0]["lr"] = LEARNING_RATE / RATE_DIVISOR**drops
        self.network.train()
        return self.descend(self._partial_losses(images, labels))

    def _partial_losses(self, images: RGB, labels: Sequence[int]) -> Iterator[Tensor]:
        """The batch's mean loss, in parts that fit into memory."""
        truth = torch.tensor(labels, device=self.hardware.device)
        for start in range(0, len(images), self._images_at_once):
            part = slice(start, start + self._images_at_once)
            logits = self.member.training_logits(images[part])
            yield functional.cross_entropy(logits, truth[part], reduction="sum") / len(images)


def _is_large_card(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.get_device_properties(device).total_memory >= LARGE_CARD_BYTES


def fit(data: Dataset, recipe: Recipe, name: str, folder: Path, report: Reporter) -> None:
    """Keeps the state with the lowest validation loss or, without validation images, the last."""
    torch.manual_seed(recipe.seed)
    checkpoint = folder / CHECKPOINT_FILE
    best_weights = folder / BEST_WEIGHTS_FILE
    resumes = has_checkpoint(checkpoint) and not is_damaged(best_weights)
    if not resumes:
        remove_file(best_weights)
    member = TunedMember(name, recipe, pretrained=not resumes)
    trainer = Trainer(member)
    state = TrainingState(**trainer.resume(checkpoint)) if resumes else TrainingState()
    _run_schedule(data, trainer, state, folder, report)
    if not best_weights.exists():
        save_tensors(best_weights, member.network.state_dict())
    move_file(best_weights, folder / WEIGHTS_FILE)
    remove_file(checkpoint)


def _run_schedule(data: Dataset, trainer: Trainer, state: TrainingState, folder: Path, report: Reporter) -> None:
    member = trainer.member
    recipe = member.recipe
    title = short_name(member.name)
    random = np.random.default_rng([recipe.seed, recipe.members.index(member.name), state.step])
    samples = _samples(data, member, synthetic_images(data, member, folder, random, report), random)
    validation = [example for example in data.validation if example.label in recipe.labels]
    epoch_steps = math.ceil(_epoch_size(data, recipe) / BATCH)
    losses = []
    saved_at = time.monotonic()
    started_at = saved_at - state.seconds
    fraction = state.fraction(recipe, epoch_steps)
    while fraction < 1:
        images, labels = _next_batch(samples, recipe, random)
        losses.append(trainer.step(images, labels, fraction))
        state.step += 1
        state.seconds = time.monotonic() - started_at
        fraction = state.fraction(recipe, epoch_steps)
        ends_epoch = state.step % epoch_steps == 0
        curves = {}
        if ends_epoch:
            curves[f"Training loss, {title}"] = float(np.mean(losses))
            losses.clear()
        if ends_epoch and validation:
            loss = _validation_loss(validation, member, partial(report, fraction))
            if loss < state.best_loss:
                state.best_loss = loss
                save_tensors(folder / BEST_WEIGHTS_FILE, member.network.state_dict())
        if ends_epoch or time.monotonic() - saved_at > CHECKPOINT_SECONDS:
            trainer.save_checkpoint(folder / CHECKPOINT_FILE, state)
            saved_at = time.monotonic()
        epoch = math.ceil(state.step / epoch_steps)
        report(fraction, f"{title}: epoch {epoch} of {recipe.epochs}", curves)


def _validation_loss(examples: Sequence[Example], member: TunedMember, tick: Callable[[], None]) -> float:
    losses = []
    for example in examples:
        tick()
        probabilities = member.predict(example.image).probabilities
        losses.append(-np.log(probabilities[member.recipe.labels.index(example.label)] + 1e-9))
    return float(np.mean(losses))


def synthetic_images(
    data: Dataset, member: TunedMember, folder: Path, random: np.random.Generator, report: Reporter
) -> Iterator[SyntheticImage]:
    """A light frozen network gives the Grad-CAM, so that both labels have synthetic images from the first epoch on."""
    recipe = member.recipe
    extractor = FeatureExtractor(LOCATOR, replace(recipe, members=(LOCATOR,), augmentation="none"), folder)
    # It is trained even without augmentation, as it also writes the member's out-of-fold scores.
    locator = train_head(replace(data, validation=()), extractor, folder, stage(report, 0, 0))
    if not recipe.augments:
        return iter(())

    def read(example: Example) -> RGB:
        return member.pixels(example.image)

    stream = iter(Synthesizer(data, recipe, CUTOUT_SIZES, read, locator.heat_map, random))
    shown = list(itertools.islice(stream, EXAMPLES_SHOWN))
    store_examples(shown, recipe.augmentation, folder)
    return itertools.chain(shown, stream)


def _epoch_size(data: Dataset, recipe: Recipe) -> int:
    """The number of real and synthetic images in an epoch."""
    synthetic_count = math.ceil(SYNTHETIC_SHARE * len(data.train)) if recipe.augments else 0
    return len(data.train) + synthetic_count


def _samples(
    data: Dataset, member: TunedMember, synthetic: Iterator[SyntheticImage], random: np.random.Generator
) -> Iterator[tuple[RGB, str]]:
    """Pixels and labels, epoch after epoch. Each epoch has new synthetic images among the real ones."""
    while True:
        for index in random.permutation(_epoch_size(data, member.recipe)):
            if index < len(data.train):
                example = data.train[index]
                yield member.pixels(example.image), example.label
            elif image := next(synthetic, None):
                yield image.pixels, image.label


def _next_batch(
    samples: Iterator[tuple[RGB, str]], recipe: Recipe, random: np.random.Generator
) -> tuple[RGB, list[int]]:
    batch = list(itertools.islice(samples, BATCH))
    images = np.stack([augment(pixels, recipe.size_px, random) for pixels, _ in batch])
    return images, [recipe.labels.index(label) for _, label in batch]


def augment(pixels: RGB, size_px: tuple[int, int], random: np.random.Generator) -> RGB:
    """Flips, a rotation by any angle, and a crop brought back to full size, in one resampling."""
    angle = random.uniform(0, 2 * np.pi)
    crop_share = random.uniform(SMALLEST_CROP, 1)
    flips = random.choice([-1, 1], 2)
    shift = (1 - crop_share) * random.uniform(-1, 1, 2)
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = crop_share * rotation * flips
    centre = np.array(pixels.shape[1::-1]) / 2 * (1 + shift)
    matrix = np.column_stack([linear, centre - linear @ np.array(size_px) / 2])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(pixels, matrix, size_px, flags=flags, borderMode=cv2.BORDER_REFLECT), np.uint8)
