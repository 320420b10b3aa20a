"""Kernel ridge regression from frozen features to what people's marks add to a version's findings. Imports torch.

It is solved in closed form, so the same strokes give the same preview, and an undo brings the earlier one back.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import torch
from torch import Tensor

from training.assist.preview.features import COARSE_GROUPS, FINE_GROUPS, TileFeatures
from training.methods.arrays import Plane

CENTRES = 512  # of the Nyström approximation, which keeps the cost of a view the same however much is annotated
COMPONENTS = 192  # of the coarse features
COARSE_SHARE = 2 / 3  # of the distance between two pixels
GAMMA = 0.15
# Of a marked pixel, against the ridge. Strokes of tissue are noisier, as one kind fades into the next.
RARE_WEIGHT = 40.0
COMMON_WEIGHT = 10.0
# Unannotated pixels hold rare classes back, with up to this weight in all for each unit that the marked ones have.
UNMARKED_SHARE = 0.8
MAX_UNMARKED_WEIGHT = 0.2  # of a marked pixel's
FEW_SAMPLES = 60
UNMARKED_FITS = 4
LOOK_ALIKE = 0.3  # an unannotated pixel that one fit moves by more is left out of the next
JITTER = 1e-4


@dataclass(frozen=True)
class Samples:
    """Pixels to learn from, a row each. `prior` is what the version found, and `truth` what people marked, by class.

    One that is not `marked` has no truth.
    """

    coarse: Tensor
    fine: Tensor
    prior: Tensor
    truth: Tensor
    marked: Tensor

    @classmethod
    def joined(cls, parts: Sequence["Samples"]) -> "Samples":
        columns = zip(*(part.columns for part in parts), strict=True)
        return cls(*map(torch.cat, columns))

    @property
    def columns(self) -> list[Tensor]:
        return [getattr(self, column.name) for column in fields(self)]

    def __getitem__(self, rows: Tensor) -> "Samples":
        return Samples(*(column[rows] for column in self.columns))

    def __len__(self) -> int:
        return len(self.marked)


class Head:
    """`rare` says of each class whether it covers little of a slide, so that most unannotated pixels are not of it."""

    def __init__(self, samples: Samples, rare: Tensor) -> None:
        coarse = samples.coarse.float()
        self._coarse_mean = coarse.mean(dim=0)
        coarse -= self._coarse_mean
        fine = samples.fine.float()
        self._fine_mean = fine.mean(dim=0)
        self._fine_gains = _gains(fine - self._fine_mean, FINE_GROUPS, 1 - COARSE_SHARE)
        residuals = (samples.truth - samples.prior) * samples.marked[:, None]
        centres = _centres(samples.marked, residuals)
        gains = _gains(coarse, COARSE_GROUPS, COARSE_SHARE)
        self._projection = gains[:, None] * _principal_axes(coarse[centres] * gains)
        points = self._points(coarse @ self._projection, fine, samples.prior)
        self._centres = points[centres]
        kernel = self._kernel(points).double()
        self._coefficients = _coefficients(kernel, centres, residuals.double(), samples.marked, rare).float()

    def scores(self, features: TileFeatures, prior: Plane) -> Plane:
        """(y, x, class), as the prior is: about 1 where a pixel is of the class, and about 0 where it is not."""
        components = features.on_map((features.coarse.float() - self._coarse_mean) @ self._projection)
        points = self._points(components, features.fine.float(), torch.from_numpy(prior))
        corrections = self._kernel(points.flatten(0, 1)) @ self._coefficients
        return prior + corrections.numpy().reshape(prior.shape)

    def _points(self, components: Tensor, fine: Tensor, prior: Tensor) -> Tensor:
        """With the prior among the features, a rejected finding speaks of other findings more than of the tissue."""
        return torch.cat([components, (fine - self._fine_mean) * self._fine_gains, prior], dim=-1)

    def _kernel(self, points: Tensor) -> Tensor:
        distances = torch.addmm(self._centres.square().sum(dim=1), points, self._centres.T, alpha=-2)
        distances += points.square().sum(dim=1, keepdim=True)
        return distances.mul_(-GAMMA).exp_()


def _gains(centred: Tensor, groups: Sequence[int], share: float) -> Tensor:
    """Factors that give each group of features the same spread, and all of them this mean squared length."""
    gains = []
    for spreads in centred.square().mean(dim=0).sqrt().split(list(groups)):
        evened = 1 / (spreads + spreads.mean() / 2 + JITTER)  # a feature that hardly varies is not blown up
        length = (spreads * evened).norm() + JITTER
        gains.append(evened / length * (share / len(groups)) ** 0.5)
    return torch.cat(gains)


def _principal_axes(rows: Tensor) -> Tensor:
    variances, directions = torch.linalg.eigh(rows @ rows.T)
    return rows.T @ directions[:, -COMPONENTS:] / variances[-COMPONENTS:].clamp(min=JITTER).sqrt()


def _centres(marked: Tensor, residuals: Tensor) -> Tensor:
    """The indices of a random choice, in which marked samples are likelier, and most so where the prior is wrong."""
    odds = 1 + marked + 2 * residuals.abs().amax(dim=1)
    return torch.multinomial(odds, min(CENTRES, len(odds)), generator=torch.Generator().manual_seed(0))


def _coefficients(kernel: Tensor, centres: Tensor, residuals: Tensor, marked: Tensor, rare: Tensor) -> Tensor:
    ridge = kernel[centres] + JITTER * torch.eye(len(centres))
    gram = kernel[marked].T @ kernel[marked]
    moments = kernel.T @ residuals
    coefficients = torch.linalg.solve(gram + ridge / COMMON_WEIGHT, moments)
    if not rare.any():
        return coefficients
    unmarked = kernel[~marked]
    weight = _unmarked_weight(float(residuals[:, rare].abs().sum()), len(unmarked))
    unlike = unmarked
    for _ in range(UNMARKED_FITS):
        fit = torch.linalg.solve(gram + ridge / RARE_WEIGHT + weight * unlike.T @ unlike, moments[:, rare])
        unlike = unmarked[(unmarked @ fit).sum(dim=1).abs() < LOOK_ALIKE]
    coefficients[:, rare] = fit
    return coefficients


def _unmarked_weight(corrected: float, unmarked: int) -> float:
    """The first strokes show only some of the looks of a class, so much of what is unlike them may still be of it."""
    share = UNMARKED_SHARE * corrected / (corrected + FEW_SAMPLES)
    return min(share * corrected / max(unmarked, 1), MAX_UNMARKED_WEIGHT)
