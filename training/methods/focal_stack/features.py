"""What each candidate looks like: its form, its shading from the middle outwards, its edge, and how it focuses.

Nearly all are ratios, and none depends on which way it lies or on the number and order of the planes.
"""

import numpy as np

from training.methods.arrays import Features, Values
from training.methods.focal_stack.contrast import Contrast
from training.methods.focal_stack.outlines import (
    POINTS,
    Outlines,
    areas,
    centres,
    diameters,
    normals,
    sampled,
    solidities,
)

# The columns that are read by name. The last ones describe focus, and are ONE_PLANE where there is none.
DIAMETER, ELONGATION, STRENGTH, OVER_NOISE, PROMINENCE, SOLIDITY, EDGE, WEAKEST_EDGE = range(8)
FOCUS_COLUMNS, ONE_PLANE = 11, -1.0
RINGS = np.array([0.15, 0.4, 0.65, 0.85, 1.0, 1.2, 1.45, 1.9], np.float32)
INNER = 4
AT_ONCE = 2048
COMPANY_COLUMNS = 4


def describe(outlines: Outlines, contrast: Contrast) -> Features:
    starts = range(0, max(1, len(outlines)), AT_ONCE)
    return np.concatenate([_describe(outlines[start : start + AT_ONCE], contrast) for start in starts])


def has_focus(features: Features) -> bool:
    return bool((features[:, -1] != ONE_PLANE).any())


def without_focus(features: Features) -> Features:
    return features[:, :-FOCUS_COLUMNS]


def stands_out(features: Features) -> Values:
    """Without labels: which are compact, and clear against both the noise and the strongest of them."""
    clear = (features[:, OVER_NOISE] >= 7) & (features[:, SOLIDITY] >= 0.7) & (features[:, ELONGATION] <= 3)
    clear &= features[:, EDGE] >= np.maximum(0.06, 3 / features[:, OVER_NOISE])
    # The gap between some objects is neither filled nor has it an edge all round.
    filled = features[:, PROMINENCE] >= 0.22 * features[:, DIAMETER] * features[:, STRENGTH]
    clear &= filled | (features[:, WEAKEST_EDGE] >= 0.06)
    strongest = np.percentile(features[clear, STRENGTH], 80) if clear.any() else 0
    return clear & (features[:, STRENGTH] >= max(8, 0.3 * strongest))


def company(features: Features) -> Features:
    """Each candidate against the others of its field, for projects whose targets differ in size by field."""
    clear = features[stands_out(features)]
    if not len(clear):
        return np.ones((len(features), COMPANY_COLUMNS), np.float32)
    size, typical = features[:, DIAMETER], typical_diameter(clear)
    sizes = np.sort(clear[:, DIAMETER])
    alike = (np.searchsorted(sizes, 1.3 * size) - np.searchsorted(sizes, size / 1.3)) / len(sizes)
    strength = features[:, STRENGTH] / np.median(clear[:, STRENGTH])
    return np.column_stack([size / typical, size / np.median(sizes), strength, alike]).astype(np.float32)


def typical_diameter(features: Features) -> float:
    """Specks are many and clumps are large: the middle by prominence is swayed by neither."""
    size, weight = features[np.argsort(features[:, DIAMETER])][:, [DIAMETER, PROMINENCE]].T
    return float(size[np.searchsorted(np.cumsum(weight), weight.sum() / 2)])


def _describe(outlines: Outlines, contrast: Contrast) -> Features:
    size, middle, solidity = diameters(areas(outlines)), centres(outlines), solidities(outlines)
    spokes, outward = outlines - middle[:, None], normals(outlines)
    rings = middle[:, None, None] + RINGS[:, None, None] * spokes[:, None, ::2]
    across = np.array([-1, -0.4, 0.4, 1], np.float32)[:, None, None] * (1.5 + 0.07 * size)[:, None, None, None]
    edges = (outlines[:, None] + across * outward[:, None]).astype(np.float32)

    either = sampled(contrast.either, rings)
    strength = np.maximum(1, either[:, :INNER].max(axis=(1, 2)))
    filling = np.average(either[:, :INNER].mean(axis=2), axis=1, weights=RINGS[:INNER])

    steepness = np.stack([np.abs(np.diff(sampled(each, edges[:, :, ::2]), axis=1)) for each in contrast.planes])
    crispness = steepness.mean(axis=(2, 3))
    best, rows = crispness.argmax(axis=0), np.arange(len(outlines))
    in_planes = np.stack([sampled(plane, rings) for plane in contrast.planes])
    sharpest, profiles = in_planes[best, rows], in_planes.mean(axis=3)
    edge = _spread(steepness[best, rows].max(axis=1)) / strength[:, None]
    # Highest for the whole of a compact object, outlined along its edge and not around its halo.
    prominence = filling * size * solidity**2 * np.sqrt(edge[:, 1])

    fused = [sampled(each, rings) for each in (contrast.dark, contrast.bright)]
    rim = sampled(contrast.either, edges[:, ::3])
    shading = [
        *(each.mean(axis=2) for each in (sharpest, *fused)),
        sharpest.std(axis=2),
        np.abs(np.fft.rfft(sharpest[:, 1:INNER].mean(axis=1), axis=1)[:, 1:4]) / POINTS,
        *(each[:, :INNER].max(axis=(1, 2)) for each in fused),
        *(_spread(each[:, 2:6].max(axis=1)) for each in fused),
        either[:, 5:].max(axis=2),
        _spread(rim[:, 0] - rim[:, 1]),
        _spread(rim[:, 1]),
        profiles.mean(axis=0),
    ]
    focus = np.full((len(outlines), FOCUS_COLUMNS), ONE_PLANE)
    if len(contrast.planes) > 1:
        crispest = np.maximum(crispness.max(axis=0), 1e-3)
        change = np.ptp(profiles, axis=0) / strength[:, None]
        focus = np.column_stack(
            [
                crispness.min(axis=0) / crispest,
                crispness.mean(axis=0) / crispest,
                change,
                change[:, :INNER].mean(axis=1),
            ]
        )

    height, width = contrast.either.shape
    to_border = np.minimum(outlines, np.array([width - 1, height - 1], np.float32) - outlines).min(axis=(1, 2))
    elongation, *form = _form(spokes, outward, size)
    named = [size, elongation, strength, strength / contrast.noise, prominence, solidity, edge[:, [1, 0, 2]]]
    relative = np.column_stack(shading) / strength[:, None]
    return np.column_stack([*named, *form, to_border < 1, relative, focus]).astype(np.float32)


def _spread(values: Values) -> Values:
    """Nearly the lowest, the middle and nearly the highest of each row."""
    count = values.shape[1]
    return np.sort(values, axis=1)[:, [count // 10, count // 2, -1 - count // 10]]


def _form(spokes: Values, outward: Values, size: Values) -> list[Values]:
    points, facing = (each[..., 0] + 1j * each[..., 1] for each in (spokes, outward))
    lengths = np.abs(points) / (size[:, None] / 2)
    spread, stretch = (np.abs(points) ** 2).mean(axis=1), np.abs((points**2).mean(axis=1))
    perimeter = np.abs(np.roll(points, -1, axis=1) - points).sum(axis=1)
    bends = np.angle(np.roll(facing, -1, axis=1) * np.conj(np.roll(facing, 1, axis=1)))
    return [
        np.sqrt((spread + stretch + 0.1) / (spread - stretch + 0.1)),
        perimeter / (np.pi * size),
        lengths.min(axis=1),
        lengths.max(axis=1),
        np.abs(np.fft.fft(points, axis=1)[:, [-4, -3, -2, -1, 2, 3, 4]]) / (POINTS * size[:, None] / 2),
        np.sort(bends, axis=1)[:, [0, 3, 8, -1]],
    ]
