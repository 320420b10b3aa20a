"""Small classifiers on a frozen network's features.

Each fit also makes one head for each fold of the training cases, whose scores show which labels look wrong.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

FOLDS = 4
SMOOTHING = 0.04
BATCH, EPOCHS, FEWEST_STEPS, MOST_STEPS = 32, 25, 200, 1000
RATE, DECAY, DROPOUT = 3e-3, 0.1, 0.3
SYNTHETIC_SHARE = 0.25
KERNEL_SHARPNESS, RIDGE = 0.25, 0.2
MOST_IN_A_KERNEL = 4000
GAINS, SHIFTS = torch.logspace(0, 1.3, 30), torch.linspace(-4, 2, 31)
FEWEST_FOR_FOLDS = 8  # images of the second commonest label


@dataclass(frozen=True)
class Lessons:
    """Digests, the places of their labels, and for each fold whether its head may learn from them."""

    digests: Tensor
    labels: Tensor
    allowed: Tensor

    def weights(self) -> Tensor:
        """Every label counts alike."""
        counts = self.labels.bincount()
        return len(self.labels) / (counts > 0).sum() / counts[self.labels]


@dataclass(frozen=True)
class Head:
    """With `landmarks` it judges the whole image, by a kernel. Without, the most suspicious cell decides."""

    centre: Tensor
    spread: Tensor
    weight: Tensor
    bias: Tensor
    landmarks: Tensor | None = None

    def activations(self, cells: Tensor) -> Tensor:
        """The layer that Grad-CAM looks at."""
        features = cells.shape[-1]
        return (cells - self.centre[:features]) / self.spread[:features]

    def logits(self, activations: Tensor) -> Tensor:
        flat = activations.flatten(0, -2)
        if self.landmarks is None:
            return functional.pad((flat @ self.weight + self.bias).amax(0), (0, 1))
        features = flat.shape[1]
        deviation = (flat.var(0) + 1e-12).sqrt() * self.spread[:features]
        whole = torch.cat([flat.mean(0), (deviation - self.centre[features:]) / self.spread[features:]])
        return _kernel(whole[None], self.landmarks)[0] @ self.weight + self.bias


def _standardising(rows: Tensor) -> tuple[Tensor, Tensor]:
    spread = rows.std(0, correction=0)
    return rows.mean(0), spread + 0.05 * spread.mean() + 1e-6


def fit_spot_head(
    real: Lessons, synthetic: Lessons | None, classes: int, seed: int, tick: Callable[[], None]
) -> tuple[Head, Tensor]:
    """The head, and the logits (image, fold, label) of the folds' heads. The last label, negative, has logit 0."""
    random = torch.Generator().manual_seed(seed)
    centre, spread = _standardising(real.digests[:: 1 + len(real.digests) // 500].flatten(0, 1))
    pools = [real, synthetic] if synthetic else [real]
    sizes = [round(BATCH * share) for share in ([1 - SYNTHETIC_SHARE, SYNTHETIC_SHARE] if synthetic else [1])]
    weight = torch.zeros(len(centre), (FOLDS + 1) * (classes - 1), requires_grad=True)
    bias = torch.full(weight.shape[1:], -1.0, requires_grad=True)
    optimizer = torch.optim.AdamW([weight, bias], RATE, weight_decay=DECAY, fused=True)

    def of_cells(digests: Tensor, kept: Tensor | float = 1.0) -> Tensor:
        return (((digests - centre) * (kept / spread)) @ weight + bias).unflatten(-1, (FOLDS + 1, classes - 1))

    steps = min(MOST_STEPS, max(FEWEST_STEPS, EPOCHS * len(real.labels) // BATCH))
    draws = [
        torch.multinomial(pool.weights(), steps * size, replacement=True, generator=random).view(steps, size)
        for pool, size in zip(pools, sizes, strict=True)
    ]
    for step in range(steps):
        digests, labels, allowed = (
            torch.cat([getattr(pool, name)[rows[step]] for pool, rows in zip(pools, draws, strict=True)])
            for name in ("digests", "labels", "allowed")
        )
        kept = (torch.rand(BATCH, 1, len(centre), generator=random) > DROPOUT) / (1 - DROPOUT)
        cells = of_cells(digests, kept)
        # A soft maximum, so that the runners-up learn too and an early mistake about the spot is not for good.
        logits = functional.pad((cells * cells.detach().softmax(1)).sum(1), (0, 1)).transpose(1, 2)
        losses = functional.cross_entropy(
            logits, labels[:, None].expand(-1, FOLDS + 1), reduction="none", label_smoothing=SMOOTHING
        )
        optimizer.param_groups[0]["lr"] = RATE * (1 - step / steps)
        optimizer.zero_grad()
        (losses * functional.pad(allowed, (0, 1), value=True)).mean().backward()
        optimizer.step()
        tick()
    with torch.no_grad():
        peaks = torch.cat([of_cells(chunk).amax(1) for chunk in real.digests.split(256)])
    gain, shift = _scaling(peaks, real, SHIFTS)
    own = slice(FOLDS * (classes - 1), None)
    head = Head(centre, spread, gain * weight.detach()[:, own], gain * (bias.detach()[own] + shift))
    return head, functional.pad(gain * (peaks[:, :FOLDS] + shift), (0, 1))


def _scaling(logits: Tensor, real: Lessons, shifts: Tensor) -> tuple[float, float]:
    """The gain and shift that make the heads' logits (image, head, label) as sure as they turn out to be right.

    Each image goes by the fold's head that did not see it, unless there are too few for such heads to mean anything.
    """
    enough = real.labels.bincount().topk(2).values.min() >= FEWEST_FOR_FOLDS
    unseen = logits[torch.arange(len(logits)), real.allowed.int().argmin(1) if enough else FOLDS]
    missing, weights = int(real.labels.max()) + 1 - unseen.shape[1], real.weights()

    def loss(gain: float, shift: float) -> float:
        scaled = functional.pad(gain * (unseen + shift), (0, missing))
        return float(
            weights @ functional.cross_entropy(scaled, real.labels, reduction="none", label_smoothing=SMOOTHING)
        )

    return min(itertools.product(GAINS.tolist(), shifts.tolist()), key=lambda pair: loss(*pair))


def _kernel(rows: Tensor, landmarks: Tensor) -> Tensor:
    squares = rows.square().sum(1)[:, None] + landmarks.square().sum(1) - 2 * rows @ landmarks.T
    return torch.exp(-KERNEL_SHARPNESS * squares / rows.shape[1])


def fit_whole_head(real: Lessons, classes: int, seed: int) -> tuple[Head, Tensor]:
    """Kernel ridge regression, in random parts if there are many images."""
    centre, spread = _standardising(real.digests)
    rows, weights = (real.digests - centre) / spread, real.weights()
    wanted = functional.one_hot(real.labels, classes) - 1 / classes
    learns = functional.pad(real.allowed, (0, 1), value=True)
    order = torch.randperm(len(rows), generator=torch.Generator().manual_seed(seed))
    parts = order.tensor_split(math.ceil(len(rows) / MOST_IN_A_KERNEL))
    solution, by_fold = torch.zeros(2, len(rows), FOLDS + 1, classes)
    for part in parts:
        to_all = _kernel(rows, rows[part])
        system = to_all[part] + torch.diag(RIDGE / weights[part])
        for head, own in enumerate(learns[part].T):
            factor = torch.linalg.cholesky(system[own][:, own])
            solution[part[own], head] = torch.cholesky_solve(wanted[part[own]], factor) / len(parts)
        by_fold += torch.einsum("il,lfc->ifc", to_all, solution[part])
    gain, _ = _scaling(by_fold, real, torch.zeros(1))
    return Head(centre, spread, gain * solution[:, FOLDS], torch.zeros(classes), rows), gain * by_fold[:, :FOLDS]
