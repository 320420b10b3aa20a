"""What the pages of a TIFF-based file are, by its own metadata, and the pixels of those that are focal planes."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import tifffile
from defusedxml import ElementTree
from PIL import Image
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile, TiffPageSeries

from coverslip.errors import CoverslipError
from coverslip.imaging.pyramids import TILE_PX, Band
from coverslip.imaging.reader import UnreadableSlide, conversion_to_srgb, plausible_mpp
from coverslip.imaging.stacks import Plane
from coverslip.imaging.tiff_series import count_smaller_pictures, pictures_in
from coverslip.wording import counted

PLANES = "planes"
AXIS_NAMES = {"T": "time point", "C": "channel", "R": "picture"}
AS_RGB = "Its three channels are shown as red, green and blue."
NDPI_Z_OFFSET = 65424
MAX_PAGES = 1_000_000
MICROMETRES = {"µm": 1, "μm": 1, "um": 1, "\\u00b5m": 1, "micron": 1, "microns": 1, "nm": 1e-3, "mm": 1e3, "cm": 1e4}
COLOURS = {PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.PALETTE, PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR}


class UnclearPages(UnreadableSlide):
    """The file holds several pictures that it does not call focal planes. Only a person can say what to do."""

    def __init__(self, finding: str, options: str) -> None:
        super().__init__(f"{finding}. Give {options}")
        self.finding = finding


@dataclass(frozen=True)
class Pages:
    """For each plane, one page or those of its red, green and blue; a page is a series and an index into it."""

    planes: list[list[tuple[TiffPageSeries, int]]]
    note: str
    caveat: str


def check_answer(answer: str) -> str:
    if not re.fullmatch(f"{PLANES}|[1-9][0-9]{{0,5}}|", answer := answer.strip().lower()):
        raise CoverslipError(f"For the pages of a file, say '{PLANES}' or the number of the one to take, from 1.")
    return answer


def refuse_countless(tiff: TiffFile) -> None:
    """Before tifffile makes a list of all the pages that the metadata promises."""
    stated = re.findall(r"<(?:\w+:)?Pixels\s[^>]*", tiff.ome_metadata or "")
    count = sum(math.prod(map(int, re.findall(r"Size[ZTC]=.(\d{1,12})", pixels))) for pixels in stated)
    if count > MAX_PAGES:
        raise UnreadableSlide(f"it claims {count:,} pictures; the limit is {MAX_PAGES:,}")


def sort_pages(tiff: TiffFile, answer: str, *, presume_planes: bool = False) -> Pages:
    """`answer` is for pages that are not called planes: `planes`, or the number of the one to take.

    With `presume_planes`, pages of which the file says nothing at all are planes.
    """
    pictures = pictures_in(tiff)
    (pages, axes), first = _grid(tiff, pictures), pictures[0].keyframe
    notes, left_out = [], []
    if tiff.is_ome and tiff.series[0].kind != "ome" and "FileName=" in (tiff.ome_metadata or ""):
        left_out.append("It is one file of a set, and only its own pictures are shown and used.")
    if smaller := count_smaller_pictures(tiff):
        left_out.append(f"Left out: {counted(smaller, 'smaller picture')}.")
    if (channels := _channels_in(first)) == 3:
        notes.append(AS_RGB)
    elif channels > 1:
        left_out.append(f"Only the first {'3 ' * (channels > 3)}of its {channels} channels can be shown and used.")
    if "C" in axes and pages.shape[axes.index("C")] == 3 and first.samplesperpixel == 1:
        pages, axes = np.moveaxis(pages, axes.index("C"), -1), axes.replace("C", "")
        notes.append(AS_RGB)
    else:
        pages = pages[..., None]
    for axis in axes.replace("Z", ""):
        count, name = pages.shape[axes.index(axis)], AXIS_NAMES.get(axis, "page")
        can_be_planes = "Z" not in axes
        if can_be_planes and (answer == PLANES or (presume_planes and not answer and axis not in AXIS_NAMES)):
            axes = axes.replace(axis, "Z", 1)
            notes.append(f"Its {count} {name}s are taken as focal planes.")
        elif answer.isdecimal() and 1 <= int(answer) <= count:
            pages, axes = pages.take(int(answer) - 1, axes.index(axis)), axes.replace(axis, "", 1)
            left_out.append(f"Only {name} {answer} of its {count} is shown and used.")
        else:
            doubt = "" if axis in AXIS_NAMES else " and does not say what they are"
            as_planes = f"--pages {PLANES} to take them as focal planes, or " if can_be_planes else ""
            raise UnclearPages(f"it holds {count} {name}s{doubt}", f"{as_planes}--pages 1 to {count} to take one")
    planes = pages.reshape(-1, pages.shape[-1]).tolist()
    if tiff.is_ndpi:
        planes.sort(key=lambda plane: plane[0][0][plane[0][1]].aspage().tags.valueof(NDPI_Z_OFFSET, 0))
    return Pages(planes, " ".join(notes), " ".join(left_out))


def _grid(tiff: TiffFile, pictures: list[TiffPageSeries]) -> tuple[np.ndarray[Any, Any], str]:
    """The full-size pages along the axes that have more than one."""
    if pictures[0].keyframe.imagedepth > 1:
        raise UnreadableSlide("it is a volumetric TIFF; save it as OME-TIFF")
    promised = (tiff.imagej_metadata or {}).get("images", 0)
    grids = list(map(_pages_of, pictures))
    if not tiff.is_ome and sum(grid.size for grid, _ in grids) < promised:
        raise UnreadableSlide(f"planes are missing: it should hold {promised} pictures, but is cut off or damaged")
    if len(grids) == 1:
        return grids[0]
    if not set("".join(axes for _, axes in grids)) & {"Z", *AXIS_NAMES} and pictures[0].kind != "ome":
        return np.concatenate([grid.ravel() for grid, _ in grids]), "I"
    if len({(grid.shape, axes) for grid, axes in grids}) > 1:
        raise UnreadableSlide(f"it holds {len(grids)} pictures of different kinds; save each as a file of its own")
    return np.stack([grid for grid, _ in grids]), "R" + grids[0][1]


def _channels_in(page: tifffile.TiffPage) -> int:
    """Of a page that calls itself grey."""
    alphas = sum(extra != tifffile.EXTRASAMPLE.UNSPECIFIED for extra in page.extrasamples)
    return page.samplesperpixel - alphas if page.photometric == PHOTOMETRIC.MINISBLACK else 1


def _pages_of(series: TiffPageSeries) -> tuple[np.ndarray[Any, Any], str]:
    count, shape, axes = series.size // series.keyframe.size, list[int](), ""
    for axis, length in zip(series.axes, series.shape, strict=True):
        if length > 1 and math.prod(shape) < count:
            shape, axes = [*shape, length], axes + axis
    if math.prod(shape) != count:
        shape, axes = [count], "I"
    return np.fromiter(((series, index) for index in range(count)), object).reshape(shape), axes


def stated_mpp(tiff: TiffFile, pages: Pages) -> float | None:
    """Each picture of an OME-TIFF has its own."""
    series, mpp = pages.planes[0][0][0], 0.0
    page = series.keyframe
    if tiff.ome_metadata and (images := ElementTree.fromstring(tiff.ome_metadata).findall(".//{*}Image")):
        if len(images) != len(tiff.series):  # tifffile leaves out those that have no pixels in this file
            images = [image for image in images if image.get("Name", "") == series.name] or images
        image = images[tiff.series.index(series) if len(images) == len(tiff.series) else 0]
        if (pixels := image.find("{*}Pixels")) is not None:
            mpp = float(pixels.get("PhysicalSizeX", 0)) * MICROMETRES.get(pixels.get("PhysicalSizeXUnit", "µm"), 0)
    if not mpp and (per_unit := page.resolution[0]):
        unit = MICROMETRES.get(str((tiff.imagej_metadata or {}).get("unit")).lower())
        mpp = (unit or {2: 25_400, 3: 10_000}.get(page.resolutionunit, 0)) / per_unit
    return mpp if plausible_mpp(mpp) else None


def planes_of(pages: Pages, *, max_pixels: int) -> list[Plane]:
    planes = []
    for number, channels in enumerate(pages.planes, 1):
        page = channels[0][0].keyframe
        if any(series.dataoffset is None and series[index] is None for series, index in channels):
            raise UnreadableSlide(f"plane {number} of its {len(pages.planes)} is missing")
        if page.photometric not in COLOURS or page.dtype is None or page.dtype.kind not in "uif":
            raise UnreadableSlide("its kind of pixel cannot be read in a stack; save it as grey or RGB")
        refuse_huge(*((page.tilewidth, page.tilelength) if page.is_tiled else page.shaped[2:4]), max_pixels=max_pixels)
        planes.append(
            Plane(
                f"plane {number}",
                (page.imagewidth, page.imagelength),
                partial(_bands, channels, number),
                deep=page.dtype != np.uint8,
                lossy=page.compression in tifffile.TIFF.IMAGE_COMPRESSIONS - {COMPRESSION.PNG},
            )
        )
    return planes


def refuse_huge(width: int, height: int, *, max_pixels: int) -> None:
    if width * height > max_pixels:
        raise UnreadableSlide(
            f"it has {width * height / 1e6:,.0f} megapixels; the limit for an untiled image is {max_pixels / 1e6:,.0f}"
        )


def _bands(channels: Sequence[tuple[TiffPageSeries, int]], number: int) -> Iterator[Band]:
    page = channels[0][0].keyframe
    profile = page.iccprofile if page.samplesperpixel >= 3 and page.dtype == np.uint8 else None
    to_srgb = conversion_to_srgb(profile) if profile else None
    try:
        for parts in zip(*(_stored_bands(*channel) for channel in channels), strict=True):
            band = np.concatenate(parts, axis=2) if len(parts) > 1 else _as_grey_or_rgb(parts[0], page)
            yield np.asarray(to_srgb.apply(Image.fromarray(band))) if to_srgb else band
    except (ValueError, RuntimeError, IndexError) as error:
        raise UnreadableSlide(f"plane {number} is damaged or cut off ({error})") from error


def _as_grey_or_rgb(band: Band, page: tifffile.TiffPage) -> Band:
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None and band.dtype == np.uint8:
        return (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)[band[..., 0]]
    if page.photometric == PHOTOMETRIC.MINISWHITE and band.dtype.kind == "u":
        return 2**page.bitspersample - 1 - band[..., :1]
    return band[..., : 3 if band.shape[2] >= 3 else 1]


def _stored_bands(series: TiffPageSeries, index: int) -> Iterator[Band]:
    page, file = series.keyframe, series.keyframe.parent.filehandle
    separate, _, height, width, samples = page.shaped
    if series.dataoffset is not None and separate == 1:
        # ImageJ stores a plane as one strip, and beyond 4 GB only the first has a page of its own.
        kind = np.dtype(series.dtype).newbyteorder(page.parent.byteorder)
        for top in range(0, height, TILE_PX):
            file.seek(series.dataoffset + index * page.nbytes + top * width * samples * kind.itemsize)
            rows = min(TILE_PX, height - top)
            stored = np.frombuffer(file.read(rows * width * samples * kind.itemsize), kind)
            yield stored.reshape(rows, width, samples).astype(series.dtype, copy=False)
        return
    frame = series[index]
    assert frame is not None
    step, across = (page.tilelength, -(-width // page.tilewidth)) if page.is_tiled else (page.rowsperstrip, 1)
    down = -(-height // step)
    tables = {"jpegtables": frame.jpegtables, "jpegheader": _header(frame)}
    for row in range(down):
        band = np.full((min(step, height - row * step), width, separate * samples), _blank(page), series.dtype)
        for sample, column in np.ndindex(separate, across):
            number = (sample * down + row) * across + column
            if frame.databytecounts[number]:
                file.seek(frame.dataoffsets[number])
                packed = file.read(frame.databytecounts[number])  # first: getting `decode` moves about in the file
                part, (*_, left, _), _ = page.decode(packed, number, **tables)
                assert part is not None
                target = band[:, left : left + part.shape[2], sample * samples : (sample + 1) * samples]
                target[:] = part[0, : target.shape[0], : target.shape[1]]
        yield band


def _header(frame: tifffile.TiffPage | tifffile.TiffFrame) -> bytes | None:
    """NDPI's tiles are pieces of one JPEG for each plane, and need its header."""
    return frame.jpegheader if isinstance(frame, tifffile.TiffPage) else None


def _blank(page: tifffile.TiffPage) -> int:
    """What a tile that was not scanned looks like."""
    return 255 if page.samplesperpixel >= 3 and page.dtype == np.uint8 else 0
