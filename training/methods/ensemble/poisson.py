"""Poisson image editing (Pérez, Gangnet and Blake, 2003)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import splu

NEIGHBOURS = ((-1, 0), (1, 0), (0, -1), (0, 1))


def blend(source: NDArray[Any], ground: NDArray[Any], mask: NDArray[np.bool_]) -> NDArray[np.float64]:
    """The ground, with the source's gradients inside the mask. Both are (y, x, channel); the mask spares the border.

    The result there is the source plus a harmonic function, which makes up the difference along the boundary.
    """
    if mask[[0, -1]].any() or mask[:, [0, -1]].any():
        raise ValueError("The mask touches the border, where it has no boundary.")
    result, difference = ground.astype(np.float64), ground.astype(np.float64) - source
    ys, xs = np.nonzero(mask)
    if not (count := len(ys)):
        return result
    index = np.full(mask.shape, -1)
    index[ys, xs] = np.arange(count)
    laplacian, boundary = 4 * sparse.eye_array(count, format="csc"), np.zeros((count, source.shape[2]))
    for down, right in NEIGHBOURS:
        other = index[ys + down, xs + right]
        inside = other >= 0
        laplacian -= sparse.csc_array((np.ones(inside.sum()), (np.flatnonzero(inside), other[inside])), (count, count))
        boundary[~inside] += difference[ys + down, xs + right][~inside]
    result[ys, xs] = source[ys, xs] + splu(laplacian, permc_spec="MMD_AT_PLUS_A").solve(boundary)
    return result
