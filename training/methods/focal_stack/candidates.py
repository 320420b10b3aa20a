"""Proposes every outline that might be one object.

Candidates overlap on purpose: a clump is there whole, in cells, and in pairs. Which of them are right depends on the
organism, so that is left to the labels.
"""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from training.methods.arrays import Values
from training.methods.focal_stack.clumps import split_clump
from training.methods.focal_stack.contrast import Contrast, Image, downsample
from training.methods.focal_stack.outlines import (
    POINTS,
    Outlines,
    centroids,
    diameters,
    from_contours,
    sample_image,
    solidities,
)

# The same thresholds everywhere, so that an object's outline depends neither on its neighbours nor on a region's edge.
THRESHOLDS = (3, 6, 11, 20, 36, 64, 110)
MIN_THRESHOLD_OVER_NOISE = 2.5
MIN_PEAK_OVER_NOISE = 4.5
# As shares of an object's peak: a lower threshold outlines its halo, and a higher one its mere tip.
MIN_THRESHOLD_OF_PEAK = 0.12
MAX_THRESHOLD_OF_PEAK = 0.8
INNER_RINGS = np.array([0, 0.3, 0.6, 0.85], np.float32)  # shares of the way from the centre to the outline
MAX_CLUMP_SOLIDITY = 0.94
MAX_CLUMP_CELLS_ACROSS = 8
DUPLICATE_TOLERANCE = 0.12  # of the diameter
WALL_RADIUS_STEP = 1.35
WALL_DISTANCES = np.linspace(0.65, 1.45, 9, dtype=np.float32)  # in radii
_RAY_ANGLES = np.linspace(0, 2 * np.pi, POINTS, endpoint=False)
RAYS = np.column_stack([np.cos(_RAY_ANGLES), np.sin(_RAY_ANGLES)]).astype(np.float32)


def find_candidates(contrast: Contrast, smallest: float, largest: float) -> Outlines:
    """Blobs, the parts of clumps, and walled cells, with diameters in this range."""
    blobs = find_blobs(contrast, smallest, MAX_CLUMP_CELLS_ACROSS * largest)
    is_clump = (solidities(blobs) < MAX_CLUMP_SOLIDITY) & (diameters(blobs) > 1.4 * smallest)
    parts: list[Image] = []
    for clump in blobs[is_clump]:
        parts += split_clump(clump, smallest, largest)
    dark_walled = _find_walled_cells(contrast.dark, contrast.noise, smallest, largest)
    bright_walled = _find_walled_cells(contrast.bright, contrast.noise, smallest, largest)
    outlines = np.concatenate([blobs, from_contours(parts), *dark_walled, *bright_walled])
    sizes = diameters(outlines)
    return _drop_duplicates(outlines[(smallest <= sizes) & (sizes <= largest)])


def find_blobs(contrast: Contrast, smallest: float, largest: float) -> Outlines:
    """Whatever is darker, brighter or either at one of the thresholds, with a diameter in this range."""
    min_area = math.pi / 4 * max(1, smallest - 1) ** 2
    max_area = math.pi / 4 * largest**2
    blobs = [from_contours([])]
    for image in (contrast.either, contrast.dark, contrast.bright):
        highest = int(image.max())
        for threshold in THRESHOLDS:
            if MIN_THRESHOLD_OVER_NOISE * contrast.noise <= threshold < highest:
                blobs.append(_blobs_at_threshold(image, threshold, contrast.noise, min_area, max_area))
    return _drop_duplicates(np.concatenate(blobs))


def _blobs_at_threshold(image: Image, threshold: int, noise: float, min_area: float, max_area: float) -> Outlines:
    contours, _ = cv2.findContours((image > threshold).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    # An outer contour has a negative area, and a hole a positive one.
    outer = [contour for contour in contours if min_area <= -cv2.contourArea(contour, True) <= max_area]
    outlines = from_contours(outer)
    centres = centroids(outlines)[:, None, None]
    inner_points = centres + INNER_RINGS[:, None, None] * (outlines[:, None, ::2] - centres)
    peaks = sample_image(image, inner_points).max(axis=(1, 2))
    suits_threshold = (MIN_THRESHOLD_OF_PEAK * peaks <= threshold) & (threshold <= MAX_THRESHOLD_OF_PEAK * peaks)
    return outlines[(peaks >= MIN_PEAK_OVER_NOISE * noise) & suits_threshold]


def _drop_duplicates(outlines: Outlines) -> Outlines:
    """Keeps the first of the outlines that have about the same size and centre."""
    size_bins = np.rint(np.log(diameters(outlines)) / DUPLICATE_TOLERANCE)
    bin_widths = 1 + DUPLICATE_TOLERANCE * np.exp(size_bins * DUPLICATE_TOLERANCE)
    centre_bins = np.rint(centroids(outlines) / bin_widths[:, None])
    _, first = np.unique(np.column_stack([size_bins, centre_bins]), axis=0, return_index=True)
    return outlines[np.sort(first)]


def _find_walled_cells(walls: Image, noise: float, smallest: float, largest: float) -> Iterator[Outlines]:
    """For each radius, the round places with a wall on nearly all sides. This finds cells packed without any gap."""
    min_height = max(5.0, 2 * noise)
    if walls.max() <= min_height:
        return
    radius = max(3.0, 0.6 * smallest)
    current_step = 0
    while radius <= largest / 2:
        step = 2 ** max(0, math.floor(math.log2(radius / 2.2)))
        if step != current_step:
            small = downsample(walls, step).astype(np.float32)
            current_step = step
        centres, floors = _find_hollows(small, step, radius, min_height)
        yield _trace_walls(walls, centres, floors, radius, min_height)
        radius *= WALL_RADIUS_STEP


def _find_hollows(small: Image, step: int, radius: float, min_height: float) -> tuple[Values, Values]:
    """The centres and the values of the dips in an image that was downsampled by `step`."""
    inner = cv2.GaussianBlur(small, (0, 0), 0.35 * radius / step)
    outer = cv2.GaussianBlur(small, (0, 0), 0.75 * radius / step)
    depth = outer - inner
    is_peak = depth >= cv2.dilate(depth, np.ones((3, 3), np.uint8))
    peaks = np.flatnonzero((depth > min_height / 5) & is_peak)
    rows, columns = np.divmod(peaks, depth.shape[1])
    centres = (np.column_stack([columns, rows]) + 0.5) * step - 0.5
    return centres.astype(np.float32), inner.ravel()[peaks]


def _trace_walls(walls: Image, centres: Values, floors: Values, radius: float, min_height: float) -> Outlines:
    """An outline along the wall of each hollow that is enclosed on nearly all sides."""
    offsets = radius * WALL_DISTANCES[:, None, None] * RAYS
    crests = sample_image(walls, centres[:, None, None] + offsets[:, ::4]).max(axis=1)
    heights = np.sort(crests, axis=1) - floors[:, None]
    second_lowest = heights[:, 1]
    median = heights[:, 5]
    centres = centres[(second_lowest > min_height / 2) & (median > min_height) & (second_lowest > median / 5)]
    crest_index = sample_image(walls, centres[:, None, None] + offsets).argmax(axis=1)
    lengths = radius * WALL_DISTANCES[crest_index]
    # Offset and oval, but no finer: single rays stray to a neighbour's wall.
    smooth_lengths = np.fft.irfft(np.fft.rfft(lengths, axis=1)[:, :3], POINTS, axis=1)
    return (centres[:, None] + smooth_lengths[..., None] * RAYS).astype(np.float32)
