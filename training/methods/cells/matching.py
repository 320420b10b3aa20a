"""Pairing marks with findings, one to one."""

import numpy as np
import shapely
from scipy.spatial import KDTree

from coverslip.stats.matching import best_matching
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
        costs = np.linalg.norm(marks[rows] - findings[columns], axis=1) / limits[rows]
    else:
        costs = 1 - scores[columns]
    chosen = best_matching(rows, columns, costs)
    return rows[chosen], columns[chosen]
