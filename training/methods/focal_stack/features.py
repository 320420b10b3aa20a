"""The features of each candidate: its form, its shading from the centre outwards, its edge, and how it focuses.

Nearly all are ratios, and none depends on which way it lies or on the number and order of the planes.
"""

import numpy as np

from training.methods.arrays import Arrays, Features, Values
from training.methods.focal_stack.candidates import find_candidates
from training.methods.focal_stack.contrast import Contrast, Grey, measure_contrast
from training.methods.focal_stack.outlines import (
    POINTS,
    Outlines,
    centroids,
    diameters,
    normals,
    sample_image,
    solidities,
    to_mask,
)
from training.methods.focal_stack.shape import ten_features

# The first columns, which are read by name.
DIAMETER, ELONGATION, STRENGTH, OVER_NOISE, PROMINENCE, SOLIDITY, EDGE, WEAKEST_EDGE = range(8)
# The last columns describe focus. For a single plane they hold `NO_FOCUS`.
FOCUS_COLUMNS = 11
NO_FOCUS = -1.0
RELATIVE_COLUMNS = 4
RINGS = np.array([0.15, 0.4, 0.65, 0.85, 1.0, 1.2, 1.45, 1.9], np.float32)  # 0 is the centre, and 1 the outline
INNER_RING_COUNT = 4
EDGE_STEPS = np.array([-1, -0.4, 0.4, 1], np.float32)  # across the outline, from inside to outside
BATCH_SIZE = 2048


def extract_candidates(planes: Grey, smallest: float, largest: float) -> Arrays:
    """The `outlines` and the `features` of a stack's candidates, for cells with diameters in this range."""
    contrast = measure_contrast(planes, smallest, largest)
    outlines = find_candidates(contrast, smallest, largest)
    return {"outlines": outlines, "features": candidate_features(outlines, contrast)}


def candidate_features(outlines: Outlines, contrast: Contrast) -> Features:
    starts = range(0, max(1, len(outlines)), BATCH_SIZE)
    return np.concatenate([_batch_features(outlines[start : start + BATCH_SIZE], contrast) for start in starts])


def type_features(outlines: Outlines, features: Features) -> Features:
    """The input of the forest that tells types: the paper's ten features, and ours without those of focus."""
    shape_features = [ten_features(to_mask(outline)) for outline in outlines]
    return np.hstack([shape_features, without_focus(features)], dtype=np.float32)


def has_focus(features: Features) -> bool:
    return bool((features[:, -1] != NO_FOCUS).any())


def without_focus(features: Features) -> Features:
    return features[:, :-FOCUS_COLUMNS]


def stands_out(features: Features) -> Values:
    """Which candidates are compact, and clear against both the noise and the strongest of them. Needs no labels."""
    clear = (features[:, OVER_NOISE] >= 7) & (features[:, SOLIDITY] >= 0.7) & (features[:, ELONGATION] <= 3)
    clear &= features[:, EDGE] >= np.maximum(0.06, 3 / features[:, OVER_NOISE])
    # The gap between some objects is neither filled nor has it an edge all round.
    filled = features[:, PROMINENCE] >= 0.22 * features[:, DIAMETER] * features[:, STRENGTH]
    clear &= filled | (features[:, WEAKEST_EDGE] >= 0.06)
    strongest = np.percentile(features[clear, STRENGTH], 80) if clear.any() else 0
    return clear & (features[:, STRENGTH] >= max(8, 0.3 * strongest))


def add_relative_features(features: Features) -> Features:
    """Inserts columns that compare each candidate with the others of its field.

    They are only for projects whose targets differ in size by field. Elsewhere they would make debris look typical
    in a field that has nothing else.
    """
    return np.hstack([without_focus(features), _relative_features(features), features[:, -FOCUS_COLUMNS:]])


def _relative_features(features: Features) -> Features:
    clear = features[stands_out(features)]
    if not len(clear):
        return np.ones((len(features), RELATIVE_COLUMNS), np.float32)
    sizes = features[:, DIAMETER]
    clear_sizes = np.sort(clear[:, DIAMETER])
    similar_count = np.searchsorted(clear_sizes, 1.3 * sizes) - np.searchsorted(clear_sizes, sizes / 1.3)
    columns = [
        sizes / typical_diameter(clear),
        sizes / np.median(clear_sizes),
        features[:, STRENGTH] / np.median(clear[:, STRENGTH]),
        similar_count / len(clear_sizes),
    ]
    return np.column_stack(columns).astype(np.float32)


def typical_diameter(features: Features) -> float:
    """The median diameter, weighted by prominence, so that neither the many specks nor the large clumps sway it."""
    by_size = features[np.argsort(features[:, DIAMETER])]
    weights = by_size[:, PROMINENCE]
    middle = np.searchsorted(np.cumsum(weights), weights.sum() / 2)
    return float(by_size[middle, DIAMETER])


def _batch_features(outlines: Outlines, contrast: Contrast) -> Features:
    sizes = diameters(outlines)
    solidity = solidities(outlines)
    centres = centroids(outlines)
    spokes = outlines - centres[:, None]
    outward = normals(outlines)
    # Both are (outline, ring or step, point, xy).
    ring_points = centres[:, None, None] + RINGS[:, None, None] * spokes[:, None, ::2]
    edge_offsets = EDGE_STEPS[:, None, None] * (1.5 + 0.07 * sizes)[:, None, None, None]
    edge_points = (outlines[:, None] + edge_offsets * outward[:, None]).astype(np.float32)

    either_rings = sample_image(contrast.either, ring_points)
    inner_rings = either_rings[:, :INNER_RING_COUNT]
    strength = np.maximum(1, inner_rings.max(axis=(1, 2)))
    filling = np.average(inner_rings.mean(axis=2), axis=1, weights=RINGS[:INNER_RING_COUNT])

    # These have the plane as their first axis.
    steepness = np.stack([_edge_steepness(plane, edge_points) for plane in contrast.planes])
    sharpness = steepness.mean(axis=(2, 3))
    plane_rings = np.stack([sample_image(plane, ring_points) for plane in contrast.planes])
    profiles = plane_rings.mean(axis=3)
    in_sharpest_plane = (sharpness.argmax(axis=0), np.arange(len(outlines)))

    edge = _low_median_high(steepness[in_sharpest_plane].max(axis=1)) / strength[:, None]
    weakest_edge, median_edge, strongest_edge = edge.T
    # Highest for the whole of a compact object, outlined along its edge and not around its halo.
    prominence = filling * sizes * solidity**2 * np.sqrt(median_edge)
    elongation, *form = _form_features(spokes, outward, sizes)
    named = [sizes, elongation, strength, strength / contrast.noise, prominence, solidity, median_edge, weakest_edge]

    shading = [
        *_ring_features(plane_rings[in_sharpest_plane], contrast, ring_points),
        either_rings[:, 5:].max(axis=2),
        *_rim_features(contrast, edge_points),
        profiles.mean(axis=0),
    ]
    relative_shading = np.column_stack(shading) / strength[:, None]
    focus = _focus_features(sharpness, profiles, strength)
    columns = [*named, strongest_edge, *form, _touches_border(outlines, contrast), relative_shading, focus]
    return np.column_stack(columns).astype(np.float32)


def _edge_steepness(plane: Values, edge_points: Values) -> Values:
    return np.abs(np.diff(sample_image(plane, edge_points[:, :, ::2]), axis=1))


def _ring_features(sharpest: Values, contrast: Contrast, ring_points: Values) -> list[Values]:
    """The shading on the rings, in the sharpest plane and in the fused dark and bright contrast."""
    dark = sample_image(contrast.dark, ring_points)
    bright = sample_image(contrast.bright, ring_points)
    inner_ring = sharpest[:, 1:INNER_RING_COUNT].mean(axis=1)
    harmonics = np.abs(np.fft.rfft(inner_ring, axis=1)[:, 1:4]) / POINTS
    return [
        sharpest.mean(axis=2),
        dark.mean(axis=2),
        bright.mean(axis=2),
        sharpest.std(axis=2),
        harmonics,
        dark[:, :INNER_RING_COUNT].max(axis=(1, 2)),
        bright[:, :INNER_RING_COUNT].max(axis=(1, 2)),
        _low_median_high(dark[:, 2:6].max(axis=1)),
        _low_median_high(bright[:, 2:6].max(axis=1)),
    ]


def _rim_features(contrast: Contrast, edge_points: Values) -> list[Values]:
    """The drop in contrast across the outline, and the contrast just outside it."""
    rim = sample_image(contrast.either, edge_points[:, ::3])
    inside = rim[:, 0]
    outside = rim[:, 1]
    return [_low_median_high(inside - outside), _low_median_high(outside)]


def _focus_features(sharpness: Values, profiles: Values, strength: Values) -> Values:
    """How much the edge's sharpness and the shading change from plane to plane."""
    plane_count, outline_count = sharpness.shape
    if plane_count == 1:
        return np.full((outline_count, FOCUS_COLUMNS), NO_FOCUS)
    sharpest = np.maximum(sharpness.max(axis=0), 1e-3)
    change = np.ptp(profiles, axis=0) / strength[:, None]
    inner_change = change[:, :INNER_RING_COUNT].mean(axis=1)
    return np.column_stack([sharpness.min(axis=0) / sharpest, sharpness.mean(axis=0) / sharpest, change, inner_change])


def _touches_border(outlines: Outlines, contrast: Contrast) -> Values:
    height, width = contrast.either.shape
    far_corner = np.array([width - 1, height - 1], np.float32)
    return np.minimum(outlines, far_corner - outlines).min(axis=(1, 2)) < 1


def _low_median_high(values: Values) -> Values:
    """About the 10th, 50th and 90th percentile of each row."""
    count = values.shape[1]
    return np.sort(values, axis=1)[:, [count // 10, count // 2, -1 - count // 10]]


def _form_features(spokes: Values, outward: Values, sizes: Values) -> list[Values]:
    """The elongation first, then the perimeter, the extreme radii, Fourier descriptors and curvatures."""
    points = spokes[..., 0] + 1j * spokes[..., 1]
    directions = outward[..., 0] + 1j * outward[..., 1]
    radii = np.abs(points) / (sizes[:, None] / 2)
    spread = (np.abs(points) ** 2).mean(axis=1)
    stretch = np.abs((points**2).mean(axis=1))
    elongation = np.sqrt((spread + stretch + 0.1) / (spread - stretch + 0.1))
    perimeter = np.abs(np.roll(points, -1, axis=1) - points).sum(axis=1)
    descriptors = np.abs(np.fft.fft(points, axis=1)[:, [-4, -3, -2, -1, 2, 3, 4]]) / (POINTS * sizes[:, None] / 2)
    curvatures = np.angle(np.roll(directions, -1, axis=1) * np.conj(np.roll(directions, 1, axis=1)))
    return [
        elongation,
        perimeter / (np.pi * sizes),
        radii.min(axis=1),
        radii.max(axis=1),
        descriptors,
        np.sort(curvatures, axis=1)[:, [0, 3, 8, -1]],
    ]
