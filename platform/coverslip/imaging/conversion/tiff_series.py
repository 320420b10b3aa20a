"""Tells which of a TIFF's series are images of the specimen, and which only levels, thumbnails or labels."""

import itertools
import re

from tifffile import TiffFile, TiffPageSeries

SCANNER_KINDS = frozenset({"svs", "ndpi"})
ASSOCIATED_IMAGE_WORD = re.compile(r"(?<![a-z])(?:label|macro|thumb(?:nail)?|overview)(?![a-z])")


def main_series(tiff: TiffFile) -> TiffPageSeries:
    """The series of the scan: the first, except in OME-TIFF, where converters may put the label before it."""
    if tiff.series[0].kind != "ome":
        return tiff.series[0]
    return max(tiff.series, key=lambda series: (-len(_associated_image_words(series)), _area(series)))


def full_size_series(tiff: TiffFile) -> list[TiffPageSeries]:
    """The main series and the other images of the specimen that are about as large, in the file's order."""
    main = main_series(tiff)
    if main.kind in SCANNER_KINDS:
        return [main]
    found = []
    for series in tiff.series:
        if series is main or (_shows_specimen(series, main) and _is_large(series, main)):
            found.append(series)
    return found


def count_smaller_images(tiff: TiffFile) -> int:
    """The number of smaller images, such as a second piece of tissue. Only OME-TIFF tells them from thumbnails."""
    main = main_series(tiff)
    if main.kind != "ome":
        return 0
    count = 0
    for previous, series in itertools.pairwise([main, *tiff.series]):
        if _shows_specimen(series, main) and not _is_large(series, main) and not _is_level(series, previous):
            count += 1
    return count


def label_series(tiff: TiffFile) -> TiffPageSeries | None:
    """The photograph of the label, or else of the whole glass."""
    main = main_series(tiff)
    for word, series in itertools.product(("label", "macro"), tiff.series):
        if word in _associated_image_words(series) - _associated_image_words(main):
            return series
    return None


def _associated_image_words(series: TiffPageSeries) -> set[str]:
    return set(ASSOCIATED_IMAGE_WORD.findall(series.name.lower()))


def _area(series: TiffPageSeries) -> int:
    return series.keyframe.imagewidth * series.keyframe.imagelength


def _shows_specimen(series: TiffPageSeries, main: TiffPageSeries) -> bool:
    # Names often begin with the file's own, so only a word that the main series lacks says anything.
    own_words = _associated_image_words(series) - _associated_image_words(main)
    is_associated_image = bool(own_words) and _area(series) != _area(main)
    return not series.keyframe.is_reduced and not is_associated_image


def _is_large(series: TiffPageSeries, main: TiffPageSeries) -> bool:
    return 2 * _area(series) > _area(main)


def _is_level(series: TiffPageSeries, previous: TiffPageSeries) -> bool:
    """Whether it is a shrunk copy of the previous one. Converters may store each level as a series of its own."""
    page = series.keyframe
    finer = previous.keyframe
    expected_height = finer.imagelength * page.imagewidth / finer.imagewidth
    has_same_shape = abs(page.imagelength - expected_height) <= 2 + expected_height / 50
    return _area(series) < _area(previous) and has_same_shape
