"""Whether a slide is in focus, and looks like those that a model learnt from. It needs nothing of the method."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from statistics import median, median_high

import cv2
import numpy as np
from numpy.typing import NDArray

from coverslip.imaging.reader import RGB
from coverslip.imaging.tissue import Tissue
from training.methods.caching import remembered
from training.methods.data import Example, SlideImage

Looks = list[list[float]]
"""For each sampled piece of tissue, the logarithms of its sharpness, its stain's strength, and two tints."""

PIECE_PX, PIECES = 64, 48
MIN_TISSUE = 0.6
NOISE = 1.0  # grey levels; without it, noise would pass for detail where blur has left nothing else
REFERENCE_SLIDES, REFERENCE_PIECES = 80, 1500
# Blurred is this much less sharp than all but a twentieth of the training tissue.
BLUR_FACTOR, BLURRED_SHARE = 0.8, 0.2
# About what training varies the stain by.
STAIN_TOLERANCE, STRANGE_SHARE = (0.3, 0.12, 0.12), 0.5


def looks_of(slide: SlideImage, scale: float, tissue: Callable[[], Tissue]) -> Looks:
    kept = remembered(slide, f"looks-1-{scale:g}", lambda: {"looks": np.array(_sample(slide, scale, tissue()))})
    return list(kept["looks"].tolist())


def _sample(slide: SlideImage, scale: float, tissue: Tissue) -> Looks:
    grid = slide.grid(scale)
    squares = max(1, grid.width // PIECE_PX), max(1, grid.height // PIECE_PX)
    filled = cv2.resize(tissue.mask.astype(np.float32), squares, interpolation=cv2.INTER_AREA)
    places = np.argwhere(filled >= MIN_TISSUE * filled.max())
    pieces = []
    for row, column in np.random.default_rng(0).permutation(places)[:PIECES].tolist():
        left, top = column * grid.width // squares[0], row * grid.height // squares[1]
        pieces.append(grid.part(left, top, min(PIECE_PX, grid.width), min(PIECE_PX, grid.height)))
    return [_measure(slide.reader.read(piece)) for piece in pieces]


def _measure(pixels: RGB) -> list[float]:
    """Sharpness is fine detail over coarser detail, so that pale tissue is no less sharp than dark."""
    grey = pixels.mean(axis=2, dtype=np.float32)
    fine, coarse = (cv2.GaussianBlur(grey, (0, 0), sigma) for sigma in (0.7, 2.0))
    sharpness = ((grey - fine).std() + 0.01) / ((fine - coarse).std() + NOISE)
    red, green, blue = -np.log((pixels.mean(axis=(0, 1)) + 1) / 256) + 0.1  # optical densities, kept away from zero
    return np.log([sharpness, (red + green + blue) / 3, red / green, blue / green]).astype(float).round(3).tolist()


def reference_looks(slides: Sequence[tuple[Example, float]], *, plain_too: bool = False) -> Looks:
    """A sample of the training slides, each at its working scale, taking turns among laboratories and scanners.

    `plain_too` keeps those with little detail. Among camera fields these are no blurred exceptions but the empty ones.
    """
    if not slides:
        return []
    sources: dict[tuple[str, str], list[tuple[Example, float]]] = {}
    for example, scale in slides:
        sources.setdefault((example.lab, example.scanner), []).append((example, scale))
    share = max(1, REFERENCE_SLIDES // len(sources))
    chosen = [each for own in sources.values() for each in own[:: 1 + (len(own) - 1) // share]]
    most = max(1, REFERENCE_PIECES // len(chosen))
    looks = [_kept_looks(example.image, scale) for example, scale in chosen]
    sharpness = [median(piece[0] for piece in own) for own in looks]
    # One blurred slide among them must not make blur familiar.
    least = -np.inf if plain_too else median_high(sharpness) + np.log(BLUR_FACTOR)
    return [piece for own, sharp in zip(looks, sharpness, strict=True) if sharp >= least for piece in own[:most]]


@lru_cache(4 * REFERENCE_SLIDES)
def _kept_looks(slide: SlideImage, scale: float) -> Looks:
    return looks_of(slide, scale, slide.tissue)


def flags(looks: Looks, reference: Looks) -> list[str]:
    """Why the model's word on this slide is worth less."""
    if not looks or not reference:
        return []
    own, known = np.array(looks), np.array(reference)
    blurred = np.mean(own[:, 0] < np.percentile(known[:, 0], 5) + np.log(BLUR_FACTOR))
    distance: NDArray[np.float64] = (np.abs(own[:, None, 1:] - known[:, 1:]) / STAIN_TOLERANCE).max(axis=2).min(axis=1)
    strange = np.mean(distance > 1)
    found = [f"About {blurred:.0%} of the tissue is out of focus."] if blurred >= BLURRED_SHARE else []
    if strange >= STRANGE_SHARE:
        found.append("Its colours are unlike those of the slides that the model learnt from.")
    return found
