"""A member trained as published: the whole network, by SGD. It resumes from its last checkpoint."""

import itertools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from coverslip.imaging.reader import RGB
from training.methods.caching import remembered
from training.methods.data import Dataset, Example, SlideImage
from training.methods.ensemble.frozen import train_head
from training.methods.ensemble.gradcam import Opinion, opinion_of
from training.methods.ensemble.network import TRANSFORMERS, as_input, build_network
from training.methods.ensemble.pictures import EXAMPLES, store_examples
from training.methods.ensemble.pixels import uniform_pixels
from training.methods.ensemble.recipes import SCOUT, Recipe, short_name
from training.methods.ensemble.synthesis import Sizes, Synthesizer, Synthetic
from training.methods.ensemble.trunks import Trunk
from training.methods.hardware import best_hardware
from training.methods.interface import Reporter
from training.methods.networks import CHECKPOINT_FILE, WEIGHTS_FILE, Learner, save_tensors
from training.methods.progress import stage
from training.methods.resume_checks import has_checkpoint, is_damaged

BATCH, RATE, MOMENTUM = 10, 1e-3, 0.9
RATE_DROPS, RATE_DIVISOR = (0.33, 0.66), 3
SMALLEST_CROP = 0.8
SYNTHETIC_SHARE = 0.2
CUTOUTS = Sizes(reach_px=128, cutouts=12)
# Ten images of this size take some 12 GB on the way back, so a smaller machine adds their gradients up in pairs.
LARGE_CARD_BYTES, PAIR = 20 * 2**30, 2
CHECKPOINT_SECONDS = 120


class TunedMember:
    """Its outputs are the logits of all labels but the last, whose logit is 0: for two labels, one output."""

    def __init__(self, member: str, recipe: Recipe, *, pretrained: bool = False) -> None:
        self.recipe, self._is_transformer = recipe, member.startswith(TRANSFORMERS)
        self.network = build_network(member, pretrained=pretrained, outputs=len(recipe.labels) - 1)

    @classmethod
    def load(cls, member: str, recipe: Recipe, folder: Path) -> "TunedMember":
        loaded = cls(member, recipe)
        loaded.network.load_state_dict(load_file(folder / WEIGHTS_FILE))
        loaded.network.requires_grad_(False)
        return loaded

    def pixels(self, image: SlideImage) -> RGB:
        name = "grey-{}x{}".format(*self.recipe.size_px)
        grey = remembered(image, name, lambda: {"grey": uniform_pixels(image, self.recipe)[..., 0]})["grey"]
        return np.repeat(grey[..., None], 3, axis=2)

    def logits(self, images: RGB) -> Tensor:
        """For training alone, as the precision may be reduced. An `opinion` is always in fp32."""
        with best_hardware().autocast():
            return functional.pad(self.network(as_input(images, self.network)).float(), (0, 1))

    def opinion(self, image: SlideImage, explained: Sequence[int] = ()) -> Opinion:
        """Grad-CAM looks at the last feature map or, as a transformer pools by attention, at its last block's input."""
        pixels, network = self.pixels(image), self.network.eval()
        with torch.set_grad_enabled(bool(explained)):
            if not self._is_transformer:
                features = network.forward_features(as_input(pixels[None], network)).detach().requires_grad_()
                logits = functional.pad(network.forward_head(features)[0], (0, 1))
                return opinion_of(logits, features, explained, lambda layer: layer[0].permute(1, 2, 0))
            tokens = list[Tensor]()

            def tap(module: object, given: object, output: Tensor) -> Tensor:
                tokens.append(output.detach().requires_grad_())
                return tokens[0]

            with network.blocks[-1].norm1.register_forward_hook(tap):
                logits = functional.pad(network(as_input(pixels[None], network))[0], (0, 1))
            grid = network.patch_embed.dynamic_feat_size(pixels.shape[:2])
            return opinion_of(
                logits, tokens[0], explained, lambda layer: layer[0, network.num_prefix_tokens :].unflatten(0, grid)
            )


@dataclass
class Progress:
    step: int = 0
    seconds: float = 0.0
    best_loss: float = math.inf


class Trainer(Learner):
    def __init__(self, member: TunedMember) -> None:
        super().__init__(member.network, torch.optim.SGD(member.network.parameters(), RATE, MOMENTUM, nesterov=True))
        self.member, device = member, self.hardware.device
        large = device.type == "cuda" and torch.cuda.get_device_properties(device).total_memory >= LARGE_CARD_BYTES
        self._at_once = BATCH if large else PAIR

    def step(self, images: RGB, labels: Sequence[int], fraction: float) -> float:
        self.optimizer.param_groups[0]["lr"] = RATE / RATE_DIVISOR ** sum(fraction >= drop for drop in RATE_DROPS)
        self.network.train()
        truth = torch.tensor(labels, device=self.hardware.device)
        parts = (slice(start, start + self._at_once) for start in range(0, len(images), self._at_once))
        return self.descend(
            functional.cross_entropy(self.member.logits(images[part]), truth[part], reduction="sum") / len(images)
            for part in parts
        )


def augment(pixels: RGB, size_px: tuple[int, int], random: np.random.Generator) -> RGB:
    """Flips, a turn by any angle, and a crop brought back to full size, in one resampling."""
    angle, crop = random.uniform(0, 2 * np.pi), random.uniform(SMALLEST_CROP, 1)
    turn = (
        crop * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * random.choice([-1, 1], 2)
    )
    middle = np.array(pixels.shape[1::-1]) / 2 * (1 + (1 - crop) * random.uniform(-1, 1, 2))
    matrix, flags = np.c_[turn, middle - turn @ np.array(size_px) / 2], cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(pixels, matrix, size_px, flags=flags, borderMode=cv2.BORDER_REFLECT), np.uint8)


def _batches(
    data: Dataset, member: TunedMember, synthetic: Iterator[Synthetic], extra: int, random: np.random.Generator
) -> Iterator[tuple[RGB, list[int]]]:
    """Epoch after epoch, each with `extra` new synthetic images among the real ones."""
    recipe = member.recipe

    def samples() -> Iterator[tuple[RGB, str]]:
        while True:
            for at in random.permutation(len(data.train) + extra):
                if at < len(data.train):
                    yield member.pixels(data.train[at].image), data.train[at].label
                elif made := next(synthetic, None):
                    yield made.pixels, made.label

    stream = samples()
    while batch := list(itertools.islice(stream, BATCH)):
        images = np.stack([augment(pixels, recipe.size_px, random) for pixels, _ in batch])
        yield images, [recipe.labels.index(label) for _, label in batch]


def synthetic_images(
    data: Dataset, member: TunedMember, folder: Path, random: np.random.Generator, report: Reporter
) -> Iterator[Synthetic]:
    """A light frozen network gives the Grad-CAM, so that both labels have synthetic images from the first epoch on."""
    recipe = member.recipe
    scout_recipe = replace(recipe, members=(SCOUT,), augmentation="none")
    scout = train_head(replace(data, validation=()), Trunk(SCOUT, scout_recipe, folder), folder, stage(report, 0, 0))
    if recipe.augmentation == "none":
        return iter(())
    stream = iter(Synthesizer(data, recipe, CUTOUTS, lambda each: member.pixels(each.image), scout.heat, random))
    store_examples(first := list(itertools.islice(stream, EXAMPLES)), recipe.augmentation, folder)
    return itertools.chain(first, stream)


def _loss_on(examples: Sequence[Example], member: TunedMember, tick: Callable[[], None]) -> float:
    losses = []
    for each in examples:
        tick()
        losses.append(-np.log(member.opinion(each.image).probabilities[member.recipe.labels.index(each.label)] + 1e-9))
    return float(np.mean(losses))


def fit(data: Dataset, recipe: Recipe, name: str, folder: Path, report: Reporter) -> None:
    """The state with the lowest validation loss is kept or, without validation images, the last."""
    torch.manual_seed(recipe.seed)
    checkpoint, best, title = folder / CHECKPOINT_FILE, folder / f"best-{WEIGHTS_FILE}", short_name(name)
    resumes = has_checkpoint(checkpoint) and not is_damaged(best)
    if not resumes:
        best.unlink(missing_ok=True)
    member = TunedMember(name, recipe, pretrained=not resumes)
    trainer = Trainer(member)
    progress = Progress(**trainer.resume(checkpoint)) if resumes else Progress()
    random = np.random.default_rng([recipe.seed, recipe.members.index(name), progress.step])
    extra = 0 if recipe.augmentation == "none" else math.ceil(SYNTHETIC_SHARE * len(data.train))
    batches = _batches(data, member, synthetic_images(data, member, folder, random, report), extra, random)
    checked = [each for each in data.validation if each.label in recipe.labels]
    epoch_steps = math.ceil((len(data.train) + extra) / BATCH)

    def fraction() -> float:
        return min(1.0, max(progress.step / epoch_steps / recipe.epochs, progress.seconds / limit))

    limit, losses, saved = recipe.max_seconds or math.inf, [], time.monotonic()
    clock = saved - progress.seconds
    while fraction() < 1:
        losses.append(trainer.step(*next(batches), fraction()))
        progress.step, progress.seconds, curves = progress.step + 1, time.monotonic() - clock, {}
        if ends_epoch := progress.step % epoch_steps == 0:
            curves[f"Training loss, {title}"], losses = float(np.mean(losses)), []
            if checked and (loss := _loss_on(checked, member, lambda: report(fraction()))) < progress.best_loss:
                progress.best_loss = loss
                save_tensors(best, member.network.state_dict())
        if ends_epoch or time.monotonic() - saved > CHECKPOINT_SECONDS:
            trainer.save_checkpoint(checkpoint, progress)
            saved = time.monotonic()
        report(fraction(), f"{title}: epoch {1 + (progress.step - 1) // epoch_steps} of {recipe.epochs}", curves)
    if not best.exists():
        save_tensors(best, member.network.state_dict())
    best.replace(folder / WEIGHTS_FILE)
    checkpoint.unlink(missing_ok=True)
