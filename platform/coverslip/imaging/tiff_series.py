"""Which of a TIFF's series are pictures of the specimen, and which only levels, thumbnails or labels."""

import itertools
import re

from tifffile import TiffFile, TiffPageSeries

SCANNERS = frozenset({"svs", "ndpi"})
SIDE_PICTURE = re.compile(r"(?<![a-z])(?:label|macro|thumb(?:nail)?|overview)(?![a-z])")


def main_series(tiff: TiffFile) -> TiffPageSeries:
    """The first, except in OME-TIFF, where converters may put the label before the scan."""
    if tiff.series[0].kind != "ome":
        return tiff.series[0]
    return max(tiff.series, key=lambda series: (-len(_side_words(series)), _area(series)))


def pictures_in(tiff: TiffFile) -> list[TiffPageSeries]:
    """The main series and its equals, in the file's order."""
    if (main := main_series(tiff)).kind in SCANNERS:
        return [main]
    return [each for each in tiff.series if each is main or (_shows_specimen(each, main) and _is_large(each, main))]


def count_smaller_pictures(tiff: TiffFile) -> int:
    """Such as a second piece of tissue. Only OME-TIFF tells them from thumbnails."""
    if (main := main_series(tiff)).kind != "ome":
        return 0
    return sum(
        _shows_specimen(each, main) and not _is_large(each, main) and not _is_level(each, before)
        for before, each in itertools.pairwise([main, *tiff.series])
    )


def _side_words(series: TiffPageSeries) -> set[str]:
    return set(SIDE_PICTURE.findall(series.name.lower()))


def _area(series: TiffPageSeries) -> int:
    return series.keyframe.imagewidth * series.keyframe.imagelength


def _shows_specimen(series: TiffPageSeries, main: TiffPageSeries) -> bool:
    """Names often begin with the file's own, so only a word that the main series lacks says anything."""
    named_aside = _side_words(series) - _side_words(main) and _area(series) != _area(main)
    return not series.keyframe.is_reduced and not named_aside


def _is_large(series: TiffPageSeries, main: TiffPageSeries) -> bool:
    return 2 * _area(series) > _area(main)


def _is_level(series: TiffPageSeries, before: TiffPageSeries) -> bool:
    """Converters may store each level as a series of its own, after the finer one."""
    page, finer = series.keyframe, before.keyframe
    height = finer.imagelength * page.imagewidth / finer.imagewidth
    return _area(series) < _area(before) and abs(page.imagelength - height) <= 2 + height / 50
