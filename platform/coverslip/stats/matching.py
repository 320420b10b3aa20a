"""One-to-one matching of two sets of things, of which only a few pairs are possible."""

import numpy as np
import scipy
from numpy.typing import NDArray

Indices = NDArray[np.intp]


def best_matching(first: Indices, second: Indices, costs: NDArray[np.float64]) -> Indices:
    """The indices of the chosen pairs: as many as possible, and then the cheapest.

    Pair i joins `first[i]` and `second[i]` at a cost from 0 to 1. No pair may be listed twice.
    """
    if not len(costs):
        return np.zeros(0, np.intp)
    _, rows = np.unique(first, return_inverse=True)
    _, columns = np.unique(second, return_inverse=True)
    row_count = rows.max() + 1
    column_count = columns.max() + 1
    # The solver matches every row, so each gets a spare column that costs more than any rearrangement can save.
    spare_rows = np.arange(row_count)
    spare_costs = np.full(row_count, 2.0 + row_count)
    weights = np.concatenate([1 + costs, spare_costs])  # a weight of 0 would mean no pair
    places = (np.concatenate([rows, spare_rows]), np.concatenate([columns, column_count + spare_rows]))
    graph = scipy.sparse.csr_array((weights, places))
    _, column_of_row = scipy.sparse.csgraph.min_weight_full_bipartite_matching(graph)
    return np.flatnonzero(column_of_row[rows] == columns)
