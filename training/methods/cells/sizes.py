"""How wide the marked objects are, and the working scale that follows from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import shapely
from scipy.spatial import KDTree

from coverslip.imaging.coordinates import Window
from training.methods.arrays import Geometries, Values
from training.methods.cells.marks import UNTYPED, Form, SlideMarks
from training.methods.data import SlideImage

# In working pixels: the width to aim at, the least for any class, and the most.
TYPICAL_PX = 13
SMALLEST_PX = 8
LARGEST_PX = 64
SHRINK_FACTORS = (0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0, 12.0, 16.0, 24.0, 32.0, 48.0, 64.0)
SQUEEZED_PX = 6  # the least, where a large class leaves no other way
# A class whose shapes are this many times as wide as a typical object marks regions, in which objects lie.
REGION_WIDTHS = 12
ENOUGH_SHAPES = 5
POINTS_LOOKED_AT = 24
# The picture around a point is read at these scales, and searched for a blob of these radii in each.
LOOK_SCALES = (1, 4, 16)
LOOK_RADII = 4 * np.sqrt(2) ** np.arange(4)
FINEST_RADII = (2.0, 2.83)
LOOK_PX = 40
RING = 1.6  # the outer radius of a blob's surroundings, in its own radii
CLEAR_PEAK = 0.6  # of the highest contrast


@dataclass(frozen=True)
class Widths:
    """The usual width of each type that is marked, and of all objects, in pixels of the usual size.

    `regions` are the types that are too wide to be objects. They are not in `by_type`.
    """

    by_type: dict[int, float]
    typical: float
    regions: tuple[int, ...] = ()


def measure_widths(slides: Sequence[SlideMarks], native_mpp: float | None) -> Widths:
    """From boxes and outlines or, for a type with too few of them, from the picture around its points."""
    types = np.concatenate([slide.types for slide in slides])
    shape_widths = np.concatenate([_shape_widths(slide, native_mpp) for slide in slides])
    typed = types[types != UNTYPED].tolist()
    if not typed:
        return Widths({}, TYPICAL_PX)
    by_type = {}
    for number in sorted(set(typed)):
        widths = shape_widths[types == number]
        measured = widths[widths > 0]
        if len(measured) >= min(ENOUGH_SHAPES, len(widths) / 2):
            by_type[number] = float(np.median(measured))
        else:
            by_type[number] = _width_at_points(slides, number, native_mpp)
    typical = np.median([by_type[number] for number in typed])
    regions = tuple(number for number, width in by_type.items() if width > REGION_WIDTHS * typical)
    for number in regions:
        del by_type[number]
    return Widths(by_type, float(typical), regions)


def choose_shrink(widths: Widths) -> float:
    """The factor that makes the typical object about `TYPICAL_PX` wide, as far as the other types allow."""
    smallest = min(widths.by_type.values())
    wanted = min(widths.typical / TYPICAL_PX, smallest / SMALLEST_PX)
    wanted = max(wanted, min(max(widths.by_type.values()) / LARGEST_PX, smallest / SQUEEZED_PX))
    if widths.typical >= SMALLEST_PX:  # enlarging costs time, and only helps to part very thin objects
        wanted = max(1.0, wanted)
    fitting = [factor for factor in SHRINK_FACTORS if factor <= 1.1 * wanted]
    return max(fitting, default=SHRINK_FACTORS[0])


def pixel_ratio(image: SlideImage, native_mpp: float | None) -> float:
    """The image's level-0 pixels to a pixel of the usual size."""
    return native_mpp / image.mpp if native_mpp and image.mpp else 1.0


def thickness(geometries: Geometries) -> Values:
    """A disc's diameter, a square's side, and twice the width of a long rod. It is 0 for points and lines."""
    return 4 * shapely.area(geometries) / np.maximum(shapely.length(geometries), 1e-9)


def _shape_widths(slide: SlideMarks, native_mpp: float | None) -> Values:
    return thickness(slide.geometries) / pixel_ratio(slide.example.image, native_mpp)


def _width_at_points(slides: Sequence[SlideMarks], number: int, native_mpp: float | None) -> float:
    """The width of the blob that the points lie on, but no more than the distance between neighbours."""
    places = []
    spacings = []
    for slide in slides:
        image = slide.example.image
        ratio = pixel_ratio(image, native_mpp)
        centres = slide.centres[(slide.types == number) & (slide.forms == Form.POINT)]
        if len(centres):
            places += [(image, x, y, ratio) for x, y in centres.tolist()]
            distances, _ = KDTree(slide.centres).query(centres, [2])
            spacings.append(distances[:, 0] / ratio)
    sample = np.unique(np.linspace(0, len(places) - 1, POINTS_LOOKED_AT).astype(int))
    radii = np.concatenate([scale * _radii_at(scale) for scale in LOOK_SCALES])
    contrasts = np.linalg.norm(np.mean([_blob_contrasts(*places[index]) for index in sample], axis=0), axis=1)
    is_peak = contrasts >= np.append(contrasts[1:], 0)
    first_peak = np.flatnonzero(is_peak & (contrasts >= CLEAR_PEAK * contrasts.max()))[0]
    spacing = max(np.median(np.concatenate(spacings)), 2 * radii[0])
    return float(min(2 * radii[first_peak], spacing))


def _radii_at(scale: int) -> Values:
    return np.r_[FINEST_RADII, LOOK_RADII] if scale == LOOK_SCALES[0] else LOOK_RADII


@lru_cache(4096)
def _blob_contrasts(image: SlideImage, x: float, y: float, ratio: float) -> Values:
    """For each radius: by how much a disc around the point differs in red, green and blue from the ring around it."""
    rows, columns = np.indices((LOOK_PX, LOOK_PX)) - (LOOK_PX - 1) / 2
    distances = np.hypot(rows, columns)
    contrasts = []
    for scale in LOOK_SCALES:
        half_side = LOOK_PX / 2 * scale * ratio
        pixels = image.reader.read(Window(x - half_side, y - half_side, LOOK_PX, LOOK_PX, scale * ratio))
        for radius in _radii_at(scale):
            disc = pixels[distances <= radius]
            ring = pixels[(distances > radius) & (distances <= RING * radius)]
            contrasts.append(disc.mean(axis=0) - ring.mean(axis=0))
    return np.array(contrasts)
