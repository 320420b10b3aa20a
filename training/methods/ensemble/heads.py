"""Small classifiers on a frozen network's features.

Each fit trains one head for each fold of the training cases and, last, one on all of them. The last is kept. The others
give out-of-fold scores, which show which labels look wrong.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

FOLDS = 4
HEADS = FOLDS + 1
FINAL_HEAD = FOLDS  # the index of the head that learns from all folds
LABEL_SMOOTHING = 0.04

BATCH = 32
EPOCHS = 25
FEWEST_STEPS = 200
MOST_STEPS = 1000
LEARNING_RATE = 3e-3
WEIGHT_DECAY = 0.1
DROPOUT = 0.3
SYNTHETIC_SHARE = 0.25
STANDARDISING_IMAGES = 500
SCORING_BATCH = 256

KERNEL_SHARPNESS = 0.25
RIDGE = 0.2
MOST_IN_A_KERNEL = 4000

# What the calibration of the logits chooses from.
GAINS = torch.logspace(0, 1.3, 30)
SHIFTS = torch.linspace(-4, 2, 31)
FEWEST_FOR_FOLDS = 8  # images of the second commonest label


@dataclass(frozen=True)
class Samples:
    """For each image: its pooled features, its label's index, and for each fold whether that head may learn from it."""

    features: Tensor
    labels: Tensor
    allowed: Tensor

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Tensor) -> "Samples":
        return Samples(self.features[rows], self.labels[rows], self.allowed[rows])

    def balancing_weights(self) -> Tensor:
        """A weight for each image, such that every label counts alike."""
        counts = self.labels.bincount()
        return len(self) / (counts > 0).sum() / counts[self.labels]

    def trains_head(self) -> Tensor:
        """Whether a head learns from an image: (image, head)."""
        return functional.pad(self.allowed, (0, 1), value=True)


@dataclass(frozen=True)
class Head:
    """With `landmarks` it judges the whole image, by a kernel. Without, the most suspicious cell decides."""

    centre: Tensor
    spread: Tensor
    weight: Tensor
    bias: Tensor
    landmarks: Tensor | None = None

    def tensors(self) -> dict[str, Tensor]:
        return {name: tensor for name, tensor in vars(self).items() if tensor is not None}

    def activations(self, cells: Tensor) -> Tensor:
        """The standardised features, which are the layer that Grad-CAM looks at."""
        features = cells.shape[-1]
        return (cells - self.centre[:features]) / self.spread[:features]

    def logits(self, activations: Tensor) -> Tensor:
        flat = activations.flatten(0, -2)
        if self.landmarks is None:
            return append_zero_logit((flat @ self.weight + self.bias).amax(0))
        features = flat.shape[1]
        deviation = (flat.var(0) + 1e-12).sqrt() * self.spread[:features]
        pooled = torch.cat([flat.mean(0), (deviation - self.centre[features:]) / self.spread[features:]])
        return _kernel(pooled[None], self.landmarks)[0] @ self.weight + self.bias

    def pooled_logits(self, pooled: Tensor) -> Tensor:
        """The logits (field, label) of features that are pooled already. Only for a head with `landmarks`."""
        assert self.landmarks is not None
        return _kernel((pooled - self.centre) / self.spread, self.landmarks) @ self.weight + self.bias


def append_zero_logit(logits: Tensor) -> Tensor:
    """Add the last label's logit, which is fixed at 0."""
    return functional.pad(logits, (0, 1))


def fit_spot_head(
    real: Samples, synthetic: Samples | None, classes: int, seed: int, tick: Callable[[], None]
) -> tuple[Head, Tensor]:
    """A head that goes by the most suspicious cell, and the logits (image, fold, label) of the folds' heads."""
    random = torch.Generator().manual_seed(seed)
    heads = _SpotHeads(real, classes)
    optimizer = torch.optim.AdamW([heads.weight, heads.bias], LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True)
    steps = min(MOST_STEPS, max(FEWEST_STEPS, EPOCHS * len(real) // BATCH))
    for step, batch in enumerate(_batches(real, synthetic, steps, random)):
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - step / steps)
        optimizer.zero_grad()
        heads.loss(batch, random).backward()
        optimizer.step()
        tick()
    peaks = heads.peak_logits(real.features)
    gain, shift = _calibrate(peaks, real, SHIFTS)
    return heads.final_head(gain, shift), append_zero_logit(gain * (peaks[:, :FOLDS] + shift))


class _SpotHeads:
    """All linear heads side by side in one matrix. They score every label but the last, negative."""

    def __init__(self, real: Samples, classes: int) -> None:
        sample = real.features[:: 1 + len(real) // STANDARDISING_IMAGES]
        self.centre, self.spread = _centre_and_spread(sample.flatten(0, 1))
        self.outputs = classes - 1
        self.weight = torch.zeros(len(self.centre), HEADS * self.outputs, requires_grad=True)
        self.bias = torch.full([HEADS * self.outputs], -1.0, requires_grad=True)

    def cell_logits(self, features: Tensor, dropout_mask: Tensor | float = 1.0) -> Tensor:
        """The logits (image, cell, head, label)."""
        standardised = (features - self.centre) * (dropout_mask / self.spread)
        return (standardised @ self.weight + self.bias).unflatten(-1, (HEADS, self.outputs))

    def loss(self, batch: Samples, random: torch.Generator) -> Tensor:
        kept = torch.rand(BATCH, 1, len(self.centre), generator=random) > DROPOUT
        cell_logits = self.cell_logits(batch.features, kept / (1 - DROPOUT))
        # A soft maximum, so that the runners-up learn too and an early mistake about the spot can be undone.
        image_logits = (cell_logits * cell_logits.detach().softmax(1)).sum(1)
        logits = append_zero_logit(image_logits).transpose(1, 2)
        losses = _cross_entropy(logits, batch.labels[:, None].expand(-1, HEADS))
        return (losses * batch.trains_head()).mean()

    @torch.no_grad()
    def peak_logits(self, features: Tensor) -> Tensor:
        """The highest logits (image, head, label) of any cell."""
        return torch.cat([self.cell_logits(chunk).amax(1) for chunk in features.split(SCORING_BATCH)])

    def final_head(self, gain: float, shift: float) -> Head:
        columns = slice(FINAL_HEAD * self.outputs, None)
        weight = gain * self.weight.detach()[:, columns]
        bias = gain * (self.bias.detach()[columns] + shift)
        return Head(self.centre, self.spread, weight, bias)


def _batches(real: Samples, synthetic: Samples | None, steps: int, random: torch.Generator) -> Iterator[Samples]:
    if synthetic is None:
        return map(real.take, _draw_rows(real, steps, BATCH, random))
    synthetic_count = round(BATCH * SYNTHETIC_SHARE)
    real_batches = map(real.take, _draw_rows(real, steps, BATCH - synthetic_count, random))
    synthetic_batches = map(synthetic.take, _draw_rows(synthetic, steps, synthetic_count, random))
    return map(_concatenate, zip(real_batches, synthetic_batches, strict=True))


def _draw_rows(samples: Samples, steps: int, count: int, random: torch.Generator) -> Tensor:
    """Random rows (step, count), with every label equally likely."""
    rows = torch.multinomial(samples.balancing_weights(), steps * count, replacement=True, generator=random)
    return rows.view(steps, count)


def _concatenate(batches: Sequence[Samples]) -> Samples:
    first, second = batches
    return Samples(
        features=torch.cat([first.features, second.features]),
        labels=torch.cat([first.labels, second.labels]),
        allowed=torch.cat([first.allowed, second.allowed]),
    )


def fit_kernel_head(real: Samples, classes: int, seed: int) -> tuple[Head, Tensor]:
    """A head that judges the whole image, and the logits (image, fold, label) of the folds' heads.

    It is kernel ridge regression, averaged over random parts if there are many images.
    """
    centre, spread = _centre_and_spread(real.features)
    rows = (real.features - centre) / spread
    weights = real.balancing_weights()
    targets = functional.one_hot(real.labels, classes) - 1 / classes
    trains_head = real.trains_head()
    order = torch.randperm(len(rows), generator=torch.Generator().manual_seed(seed))
    parts = order.tensor_split(math.ceil(len(rows) / MOST_IN_A_KERNEL))
    solution = torch.zeros(len(rows), HEADS, classes)
    logits = torch.zeros(len(rows), HEADS, classes)
    for part in parts:
        similarities = _kernel(rows, rows[part])
        system = similarities[part] + torch.diag(RIDGE / weights[part])
        for head, used in enumerate(trains_head[part].T):
            factor = torch.linalg.cholesky(system[used][:, used])
            solution[part[used], head] = torch.cholesky_solve(targets[part[used]], factor) / len(parts)
        logits += torch.einsum("il,lfc->ifc", similarities, solution[part])
    gain, _ = _calibrate(logits, real, shifts=torch.zeros(1))
    final_head = Head(centre, spread, gain * solution[:, FINAL_HEAD], torch.zeros(classes), landmarks=rows)
    return final_head, gain * logits[:, :FOLDS]


def _kernel(rows: Tensor, landmarks: Tensor) -> Tensor:
    """The Gaussian kernel (row, landmark)."""
    squared_distances = rows.square().sum(1)[:, None] + landmarks.square().sum(1) - 2 * rows @ landmarks.T
    return torch.exp(-KERNEL_SHARPNESS * squared_distances / rows.shape[1])


def _centre_and_spread(rows: Tensor) -> tuple[Tensor, Tensor]:
    deviation = rows.std(0, correction=0)
    return rows.mean(0), deviation + 0.05 * deviation.mean() + 1e-6


def _cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return functional.cross_entropy(logits, labels, reduction="none", label_smoothing=LABEL_SMOOTHING)


def _calibrate(logits: Tensor, real: Samples, shifts: Tensor) -> tuple[float, float]:
    """The gain and shift that make the heads' logits (image, head, label) as confident as they are right.

    Each image is judged by the head that did not see it, unless there are too few for such heads to mean anything.
    """
    second_commonest = real.labels.bincount().topk(2).values.min()
    judging_head = real.allowed.int().argmin(1) if second_commonest >= FEWEST_FOR_FOLDS else FINAL_HEAD
    image_logits = logits[torch.arange(len(logits)), judging_head]
    unscored_labels = int(real.labels.max()) + 1 - image_logits.shape[1]
    weights = real.balancing_weights()

    def loss(gain_and_shift: tuple[float, float]) -> float:
        gain, shift = gain_and_shift
        scaled = functional.pad(gain * (image_logits + shift), (0, unscored_labels))
        return float(weights @ _cross_entropy(scaled, real.labels))

    return min(itertools.product(GAINS.tolist(), shifts.tolist()), key=loss)
