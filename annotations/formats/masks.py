"""Label masks: one value for each pixel of the slide."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pyvips
import scipy
import shapely
from numpy.typing import NDArray
from PIL import Image, ImageOps

from annotations.formats.items import BACKGROUND, IGNORE, REVIEWED, Item, Report, Sheet
from annotations.formats.limits import Limits
from coverslip.errors import CoverslipError
from coverslip.imaging.conversion.camera import damaged_image_error, load_image
from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import polygons_of, simplified, trace, write_mask

SUFFIXES = frozenset({".png", ".tif", ".tiff"})
BLOCK_PX = 2048
# Unknown is 0, so that a whole slide's mask stays sparse; classes count up from 1.
UNKNOWN_VALUE, BACKGROUND_VALUE = 0, 255

Image.MAX_IMAGE_PIXELS = None  # our own, higher limit is checked first


def read(path: Path, meanings: Mapping[str, str], limits: Limits) -> Sheet:
    """Values with the same meaning join. Any other but 0 gives outlines of its own, which are named by their value."""
    values = _values(path, limits.mask_pixels)
    height, width = values.shape
    whole = Window(0, 0, width, height)
    pieces: dict[tuple[str, bool], list[shapely.Polygon]] = defaultdict(list)
    for column, row in whole.cells(BLOCK_PX):
        block = values[row * BLOCK_PX : (row + 1) * BLOCK_PX, column * BLOCK_PX : (column + 1) * BLOCK_PX]
        for name, outlines in _traced(block, whole.cell(column, row, BLOCK_PX), meanings):
            pieces[name] += outlines
        limits.check_shapes(sum(map(len, pieces.values())))
    items = [
        Item("outline", name, simplified(outline), mapped=mapped)
        for name, mapped in sorted(pieces, key=lambda key: (0 if key[1] else int(key[0]), key[0]))
        for outline in polygons_of(shapely.disjoint_subset_union_all(pieces[name, mapped]))
    ]
    if any(value.isdigit() and name == BACKGROUND for value, name in meanings.items()):
        items.append(Item(REVIEWED, BACKGROUND, whole.box, mapped=True))
        if "0" not in meanings and not values.all():
            raise CoverslipError(
                f"the mask has the value 0, which has no meaning yet. Add 0={IGNORE} or 0={BACKGROUND}"
            )
    return Sheet(items, size=(width, height))


def _traced(
    block: NDArray[np.integer], window: Window, meanings: Mapping[str, str]
) -> Iterator[tuple[tuple[str, bool], list[shapely.Polygon]]]:
    """For each name, and whether it is a meaning. Each is traced in its own box, as there may be thousands."""
    present = np.unique(block)
    numbers: dict[tuple[str, bool], int] = {}
    table = np.zeros(len(present), np.int32)
    for index, value in enumerate(map(str, present.tolist())):
        if meanings.get(value, BACKGROUND if value == "0" else value) != BACKGROUND:
            table[index] = numbers.setdefault((meanings.get(value, value), value in meanings), len(numbers) + 1)
    if numbers:
        labels = table[np.searchsorted(present, block)]
        for (name, number), (rows, columns) in zip(numbers.items(), scipy.ndimage.find_objects(labels), strict=True):
            top, left = max(0, rows.start - 1), max(0, columns.start - 1)
            inside = labels[top : rows.stop + 1, left : columns.stop + 1] == number
            yield name, trace(inside, 0.5, window.part(left, top, inside.shape[1], inside.shape[0]))


def _values(path: Path, max_pixels: int) -> NDArray[np.integer]:
    try:
        image = load_image(path, max_pixels=max_pixels)
        _refuse_pages(path, image)
        if image.bands >= 3 and image.format == "uchar":
            with Image.open(path) as stored:
                if stored.mode == "P":  # libvips would look the colours up, but the index is the label
                    return np.asarray(ImageOps.exif_transpose(stored))
        image = image.autorot()  # as slides are
        bands = image.numpy().reshape(image.height, image.width, -1)
        pixels = bands[..., : image.bands - image.hasalpha()]
    except pyvips.Error as error:
        raise damaged_image_error(error) from error
    except (OSError, SyntaxError, ValueError) as error:
        raise CoverslipError(f"the image is damaged or incomplete ({error})") from error
    if pixels.dtype.kind not in "ui" or pixels.min() < 0 or (pixels != pixels[..., :1]).any():
        raise CoverslipError("a mask has one whole number for each pixel, but this one has colours or fractions")
    values = pixels[..., 0]
    if image.hasalpha() and len(np.intersect1d(values[clear := bands[..., -1] == 0], values[~clear])):
        raise CoverslipError("a mask has one whole number for each pixel, but this one draws with transparency")
    return values


def _refuse_pages(path: Path, first: pyvips.Image) -> None:
    """Smaller pages are levels of a pyramid."""
    if first.get_n_pages() > 1:
        second = pyvips.Image.tiffload(str(path), page=1)
        if (second.width, second.height) == (first.width, first.height):
            raise CoverslipError(f"it has {first.get_n_pages()} pages, and a mask has one, for all planes and classes")


def legend(classes: Sequence[str]) -> dict[str, int]:
    """The value of each name in the masks that are written."""
    if len(classes) >= BACKGROUND_VALUE:
        raise CoverslipError(f"A mask holds {BACKGROUND_VALUE - 1} classes at most. Export GeoJSON instead.")
    return {
        IGNORE: UNKNOWN_VALUE,
        **{name: value for value, name in enumerate(classes, 1)},
        BACKGROUND: BACKGROUND_VALUE,
    }


def write(path: Path, items: Sequence[Item], size: tuple[int, int], values: Mapping[str, int], report: Report) -> None:
    """The smaller shape wins. A box is painted as unknown: its object is in there somewhere."""
    for item in items:
        if item.kind not in ("outline", REVIEWED):
            report.add("left out, as masks hold outlines only")
        elif item.plane is not None:
            report.add("on one focal plane, which a mask does not tell")
    areas = [item for item in items if shapely.get_dimensions(item.geometry) == 2]
    areas.sort(key=lambda item: (item.kind != REVIEWED, -item.geometry.area))
    painted = [
        (item.geometry, UNKNOWN_VALUE if item.kind == "box" else values.get(item.name, BACKGROUND_VALUE))
        for item in areas
    ]
    write_mask(path, *size, painted)
