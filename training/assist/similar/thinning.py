"""Which of a region's places an index keeps, where it has no room for all."""

import numpy as np
from scipy import ndimage

from training.assist.similar.likeness import Whitening
from training.methods.arrays import Mask, Values

STRIKING_SHARE = 0.75
SHRINKAGE = 0.02  # low, because a rare object differs in ways in which the tissue hardly varies
SURROUNDINGS_CELLS = 5


def places_to_keep(vectors: Values, has_tissue: Mask, count: int) -> Mask:
    """Mostly the cells that stand out from their surroundings, so that rare objects stay, and an even sample."""
    if has_tissue.sum() <= count:
        return has_tissue
    whitened = Whitening(vectors[has_tissue], SHRINKAGE).whitened(vectors)
    oddness = np.linalg.norm(whitened, axis=-1)
    contrast = oddness / (ndimage.uniform_filter(oddness, SURROUNDINGS_CELLS) + 1e-6)
    peaks = np.flatnonzero(has_tissue & (oddness == ndimage.maximum_filter(oddness, 3)))
    striking = peaks[np.argsort(-contrast.flat[peaks])[: round(STRIKING_SHARE * count)]]
    others = np.setdiff1d(np.flatnonzero(has_tissue), striking)
    sample = others[np.linspace(0, len(others), count - len(striking), endpoint=False, dtype=int)]
    kept = np.zeros_like(has_tissue)
    kept.flat[np.concatenate([striking, sample])] = True
    return kept
