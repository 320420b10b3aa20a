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
    result = ground.astype(np.float64)
    difference = result - source
    ys, xs = np.nonzero(mask)
    count = len(ys)
    if not count:
        return result
    unknown_index = np.full(mask.shape, -1)
    unknown_index[ys, xs] = np.arange(count)
    laplacian = 4 * sparse.eye_array(count, format="csc")
    boundary = np.zeros((count, source.shape[2]))
    for down, right in NEIGHBOURS:
        neighbours = unknown_index[ys + down, xs + right]
        inside = neighbours >= 0
        entries = (np.flatnonzero(inside), neighbours[inside])
        laplacian -= sparse.csc_array((np.ones(inside.sum()), entries), (count, count))
        boundary[~inside] += difference[ys + down, xs + right][~inside]
    harmonic = splu(laplacian, permc_spec="MMD_AT_PLUS_A").solve(boundary)
    result[ys, xs] = source[ys, xs] + harmonic
    return result
