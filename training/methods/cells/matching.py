"""Pairing marks with findings, one to one."""

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from training.methods.arrays import Geometries, Values

MIN_TOLERANCE_PX = 4.0


def tolerances(geometries: Geometries, point_widths: Values) -> Values:
    """How far a finding's centre may be from each mark's: half its box's longer side, or half a point's width."""
    bounds = shapely.bounds(geometries)
    longer_sides = (bounds[:, 2:] - bounds[:, :2]).max(axis=1)
    widths = np.where(shapely.area(geometries) > 0, longer_sides, np.maximum(longer_sides, point_widths))
    return np.maximum(widths / 2, MIN_TOLERANCE_PX)


def match(marks: Values, limits: Values, findings: Values, scores: Values | None = None) -> tuple[Values, Values]:
    """The indices of paired marks and findings, which are centres (x, y): as many pairs as can be, and the closest.

    With `scores` from 0 to 1, the findings with the highest are taken, and not the closest.
    Only pairs within each mark's limit are looked at, so the cost grows with the objects and not with their square.
    """
    if not len(marks) or not len(findings):
        return np.empty(0, int), np.empty(0, int)
    nearby = KDTree(findings).query_ball_point(marks, limits)
    rows = np.repeat(np.arange(len(marks)), [len(indices) for indices in nearby])
    columns = np.concatenate(nearby).astype(int)
    if scores is None:
        costs = 1 + np.linalg.norm(marks[rows] - findings[columns], axis=1) / limits[rows]
    else:
        costs = 2 - scores[columns]
    # Each mark may also stay alone, in a column of its own, at a cost that no detour through other pairs reaches.
    alone = np.arange(len(marks))
    costs = np.r_[costs, np.full(len(marks), 100.0)]
    rows = np.r_[rows, alone]
    columns = np.r_[columns, len(findings) + alone]
    graph = coo_array((costs, (rows, columns))).tocsr()
    mark_indices, finding_indices = min_weight_full_bipartite_matching(graph)
    is_paired = finding_indices < len(findings)
    return mark_indices[is_paired], finding_indices[is_paired]
