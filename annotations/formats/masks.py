"""Label masks: one value for each pixel of the slide."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyvips
import scipy
import shapely
from numpy.typing import NDArray
from PIL import Image, ImageOps

from annotations.formats.limits import Limits
from annotations.formats.records import BACKGROUND, IGNORE, REVIEWED, AnnotationItem, AnnotationSet, ShapeReport
from coverslip.errors import CoverslipError
from coverslip.imaging.conversion.camera import damaged_image_error, load_image
from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import simplified, trace, valid_polygons, write_mask

SUFFIXES = frozenset({".png", ".tif", ".tiff"})
BLOCK_PX = 2048
# Unknown is 0, so that a whole slide's mask stays sparse; classes count up from 1.
UNKNOWN_VALUE = 0
BACKGROUND_VALUE = 255

Image.MAX_IMAGE_PIXELS = None  # our own, higher limit is checked first


class _MaskClass(NamedTuple):
    """The name that the user has `mapped` a value to, or else the value itself as text."""

    name: str
    mapped: bool


def read(path: Path, meanings: Mapping[str, str], limits: Limits) -> AnnotationSet:
    """Values with the same meaning join. Any other but 0 gives outlines of its own, which are named by their value."""
    values = _load_values(path, limits.mask_pixels)
    height, width = values.shape
    whole = Window(0, 0, width, height)
    pieces = _trace_blocks(values, whole, meanings, limits)
    items = []
    for mask_class in sorted(pieces, key=_class_order):
        merged = shapely.disjoint_subset_union_all(pieces[mask_class])
        for outline in valid_polygons(merged):
            items.append(AnnotationItem("outline", mask_class.name, simplified(outline), mapped=mask_class.mapped))
    names_background = any(value.isdigit() and name == BACKGROUND for value, name in meanings.items())
    if names_background:
        items.append(AnnotationItem(REVIEWED, BACKGROUND, whole.box, mapped=True))
        if "0" not in meanings and not values.all():
            raise CoverslipError(
                f"the mask has the value 0, which has no meaning yet. Add 0={IGNORE} or 0={BACKGROUND}"
            )
    return AnnotationSet(items, size=(width, height))


def _class_order(mask_class: _MaskClass) -> tuple[int, str]:
    """Mapped classes by name, then the others by value."""
    value = 0 if mask_class.mapped else int(mask_class.name)
    return value, mask_class.name


def _trace_blocks(
    values: NDArray[np.integer], whole: Window, meanings: Mapping[str, str], limits: Limits
) -> dict[_MaskClass, list[shapely.Polygon]]:
    pieces: dict[_MaskClass, list[shapely.Polygon]] = defaultdict(list)
    for column, row in whole.cells(BLOCK_PX):
        block = values[row * BLOCK_PX : (row + 1) * BLOCK_PX, column * BLOCK_PX : (column + 1) * BLOCK_PX]
        for mask_class, outlines in _trace_block(block, whole.cell(column, row, BLOCK_PX), meanings):
            pieces[mask_class] += outlines
        limits.check_shapes(sum(map(len, pieces.values())))
    return pieces


def _trace_block(
    block: NDArray[np.integer], window: Window, meanings: Mapping[str, str]
) -> Iterator[tuple[_MaskClass, list[shapely.Polygon]]]:
    """The outlines of each class. Each is traced in its own box, as there may be thousands."""
    present_values = np.unique(block)
    label_by_class: dict[_MaskClass, int] = {}
    value_labels = np.zeros(len(present_values), np.int32)
    for index, value in enumerate(present_values.tolist()):
        mask_class = _classify(str(value), meanings)
        if mask_class.name != BACKGROUND:
            value_labels[index] = label_by_class.setdefault(mask_class, len(label_by_class) + 1)
    if not label_by_class:
        return
    labels = value_labels[np.searchsorted(present_values, block)]
    boxes = scipy.ndimage.find_objects(labels)
    for mask_class, label in label_by_class.items():
        rows, columns = boxes[label - 1]
        top = max(0, rows.start - 1)
        left = max(0, columns.start - 1)
        inside = labels[top : rows.stop + 1, left : columns.stop + 1] == label
        height, width = inside.shape
        yield mask_class, trace(inside, 0.5, window.part(left, top, width, height))


def _classify(value: str, meanings: Mapping[str, str]) -> _MaskClass:
    if value in meanings:
        return _MaskClass(meanings[value], mapped=True)
    return _MaskClass(BACKGROUND if value == "0" else value, mapped=False)


def _load_values(path: Path, max_pixels: int) -> NDArray[np.integer]:
    try:
        image = load_image(path, max_pixels=max_pixels)
        _refuse_pages(path, image)
        if image.bands >= 3 and image.format == "uchar":
            with Image.open(path) as stored:
                if stored.mode == "P":  # libvips would look the colours up, but the index is the label
                    return np.asarray(ImageOps.exif_transpose(stored))
        image = image.autorot()  # as slides are
        bands = image.numpy().reshape(image.height, image.width, -1)
        pixels = bands[..., :-1] if image.hasalpha() else bands
    except pyvips.Error as error:
        raise damaged_image_error(error) from error
    except (OSError, SyntaxError, ValueError) as error:
        raise CoverslipError(f"the image is damaged or incomplete ({error})") from error
    if pixels.dtype.kind not in "ui" or pixels.min() < 0 or (pixels != pixels[..., :1]).any():
        raise CoverslipError("a mask has one whole number for each pixel, but this one has colours or fractions")
    values = pixels[..., 0]
    if image.hasalpha():
        transparent = bands[..., -1] == 0
        if len(np.intersect1d(values[transparent], values[~transparent])):
            raise CoverslipError("a mask has one whole number for each pixel, but this one draws with transparency")
    return values


def _refuse_pages(path: Path, first: pyvips.Image) -> None:
    """Refuse a second page of the same size. Smaller pages are levels of a pyramid."""
    if first.get_n_pages() > 1:
        second = pyvips.Image.tiffload(str(path), page=1)
        if (second.width, second.height) == (first.width, first.height):
            raise CoverslipError(f"it has {first.get_n_pages()} pages, and a mask has one, for all planes and classes")


def legend(classes: Sequence[str]) -> dict[str, int]:
    """The value of each name in the masks that are written."""
    if len(classes) >= BACKGROUND_VALUE:
        raise CoverslipError(f"A mask holds {BACKGROUND_VALUE - 1} classes at most. Export GeoJSON instead.")
    class_values = {name: value for value, name in enumerate(classes, 1)}
    return {IGNORE: UNKNOWN_VALUE, **class_values, BACKGROUND: BACKGROUND_VALUE}


def write(
    path: Path, items: Sequence[AnnotationItem], size: tuple[int, int], values: Mapping[str, int], report: ShapeReport
) -> None:
    """Where shapes overlap, the smaller wins. A box is painted as unknown, as its object is somewhere inside."""
    for item in items:
        if item.kind not in ("outline", REVIEWED):
            report.add("left out, as masks hold outlines only")
        elif item.plane is not None:
            report.add("on one focal plane, which a mask does not tell")
    areas = [item for item in items if shapely.get_dimensions(item.geometry) == 2]
    areas.sort(key=lambda item: (item.kind != REVIEWED, -item.geometry.area))
    painted = []
    for item in areas:
        value = UNKNOWN_VALUE if item.kind == "box" else values.get(item.name, BACKGROUND_VALUE)
        painted.append((item.geometry, value))
    write_mask(path, *size, painted)
