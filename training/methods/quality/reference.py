"""What the slides that a model learnt from look like, and how far one case may differ from the others."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from statistics import median_high
from typing import TypedDict

import numpy as np
import scipy
from numpy.typing import ArrayLike

from coverslip.imaging.errors import UnreadableSlide
from training.methods.arrays import Values
from training.methods.data import NEGATIVE, Example, SlideImage
from training.methods.interface import Predictor, Reporter
from training.methods.progress import stage
from training.methods.quality.appearance import COLOUR_BINS, Appearance, measure_appearance
from training.methods.quality.focus import LocalFocus

MOST_SLIDES = 80
# Limits leave room for all but the oddest training slides, so that one bad slide does not make its flaw usual.
USUAL_PERCENTILE = 97
MANY = 6  # from this many on, what only one slide or case shows is not usual
COLOUR_DISTANCES = 24
OCTAVE_WEIGHTS = (0.3, 1, 1)  # the finest is mostly the noise of the camera
ONE_CASE_DISTANCE = 0.4  # of sharpness, where no second case shows how much it varies
CLEARLY_BLURRED = 0.7  # less sharp than the median training slide, in the logarithm


class UsualFocus(TypedDict):
    """The most that training slides show, for one measure of `LocalFocus`."""

    blurred_areas: list[float]
    median: int
    spread: int


@dataclass(frozen=True)
class Reference:
    """What is usual among the training slides. It is stored as JSON on a version's card.

    `Appearance` explains the measures.
    """

    area: float
    """The measured area of a large training slide, to which the other areas belong."""
    colours: list[int]
    foreign_areas: list[float]
    """For each distance from those colours, in bins, the area at least that far away that is still usual."""
    focus: list[UsualFocus]
    sharpness: list[list[float]]
    sharpness_distance: float
    """How far a slide's sharpness usually lies from the nearest of another case."""
    least_edge_contrast: float
    """The least in any window of the slides without a target, as pathogens add edges of their own. 0 without any."""
    brightness: float
    clipped_share: float
    burnt_share: float
    off_colour: float
    has_grey: bool
    least_area: float
    """The area of the smallest slide, as `image_area` measures it."""
    pixel_sizes: list[float]
    """The finest and the coarsest, if the model goes by pixel size."""


def learn_reference(
    examples: Sequence[Example], targets: Sequence[str], predictor: Predictor, report: Reporter, *, scaled: bool
) -> Reference | None:
    """None if no slide can be read. `scaled` says whether the model goes by pixel size."""
    by_case = defaultdict[str, list[Appearance]](list)
    negatives = []
    sample = _sample_slides(examples)
    for done, example in enumerate(sample):
        slide_report = stage(report, done / len(sample), 1 / len(sample))
        with suppress(UnreadableSlide):  # its own prediction will say so
            appearance = measure_appearance(example.image, predictor, slide_report, complete=False)
            by_case[example.case].append(appearance)
            if example.label in ("", NEGATIVE) and not example.has_marks_of(targets):
                negatives.append(appearance)
    if not by_case:
        return None
    mpps = [example.image.mpp for example in examples if scaled and example.image.mpp]
    least_area = min(image_area(example.image, scaled=scaled) for example in examples)
    pixel_sizes = [min(mpps), max(mpps)] if mpps else []
    return _summarise(list(by_case.values()), negatives, least_area, pixel_sizes)


def image_area(slide: SlideImage, *, scaled: bool) -> float:
    """In square micrometres for a model that goes by pixel size, and otherwise in pixels."""
    pixel_size = slide.mpp if scaled and slide.mpp else 1.0
    return slide.width * slide.height * pixel_size**2


def _sample_slides(examples: Sequence[Example]) -> list[Example]:
    """The oldest slides of each laboratory's cases in turn. They change little, so their measures are cached."""
    slides_of_case = defaultdict[str, int](int)
    cases_of_source = defaultdict[tuple[str, str, int], int](int)
    turns = {}
    for example in sorted(examples, key=lambda example: example.id):
        slide_turn = slides_of_case[example.case]
        source = (example.lab, example.scanner, slide_turn)
        turns[example] = (slide_turn, cases_of_source[source])
        slides_of_case[example.case] += 1
        cases_of_source[source] += 1
    return sorted(turns, key=turns.__getitem__)[:MOST_SLIDES]


def _summarise(
    cases: list[list[Appearance]], negatives: list[Appearance], least_area: float, pixel_sizes: list[float]
) -> Reference:
    slides = list(chain.from_iterable(cases))
    colours, foreign = _familiar_colours(cases)
    sharpness, distance = _usual_sharpness(cases)
    focus_by_measure = zip(*(slide.local_focus for slide in slides), strict=True)
    return Reference(
        area=float(_usual([slide.area for slide in slides])),
        colours=colours.tolist(),
        foreign_areas=_usual(foreign).round().tolist(),
        focus=[_usual_focus(measured) for measured in focus_by_measure],
        sharpness=sharpness.round(3).tolist(),
        sharpness_distance=distance,
        least_edge_contrast=min((float(slide.edge_contrasts.min()) for slide in negatives), default=0.0),
        brightness=float(_usual([slide.brightness for slide in slides])),
        clipped_share=float(_usual([slide.clipped_share for slide in slides])),
        burnt_share=float(_usual([slide.burnt_share for slide in slides])),
        off_colour=float(_usual([slide.off_colour for slide in slides])),
        has_grey=bool(_usual([float(slide.is_grey) for slide in slides])),
        least_area=least_area,
        pixel_sizes=pixel_sizes,
    )


def _usual(values: ArrayLike) -> Values:
    """The highest value that is still usual. Among a few slides that is the maximum, as none can be told to be odd."""
    array = np.array(values, float)
    percentile = USUAL_PERCENTILE if len(array) >= MANY else 100
    return np.percentile(array, percentile, axis=0, method="lower")


def _usual_focus(measured: Sequence[LocalFocus]) -> UsualFocus:
    return UsualFocus(
        blurred_areas=_usual([focus.blurred_areas() for focus in measured]).round().tolist(),
        median=int(_usual([focus.median for focus in measured])),
        spread=int(_usual([focus.spread for focus in measured])),
    )


def _familiar_colours(cases: list[list[Appearance]]) -> tuple[Values, list[Values]]:
    """The familiar colours, and each slide's foreign areas if its own case were unknown."""
    occurs = np.zeros((len(cases), COLOUR_BINS**3), np.uint8)
    for row, case in zip(occurs, cases, strict=True):
        for slide in case:
            row[slide.colours] = 1
    case_counts = occurs.sum(axis=0)
    fewest = 2 if len(cases) >= MANY and case_counts.max() > 1 else 1
    foreign = []
    for row, case in zip(occurs, cases, strict=True):
        known_to_others = np.flatnonzero(case_counts - row >= fewest)
        if len(known_to_others):
            distances = colour_distances(known_to_others)
            foreign += [foreign_areas(slide, distances) for slide in case]
    return np.flatnonzero(case_counts >= fewest), foreign or [np.zeros(COLOUR_DISTANCES)]


def colour_distances(familiar: Values) -> Values:
    """For each bin of the RGB cube, how many whole bins away the nearest familiar one is."""
    unfamiliar = np.ones(COLOUR_BINS**3, bool)
    unfamiliar[familiar] = False
    distances = scipy.ndimage.distance_transform_edt(unfamiliar.reshape([COLOUR_BINS] * 3))
    return np.minimum(distances, COLOUR_DISTANCES - 1).astype(int).ravel()


def foreign_areas(slide: Appearance, distances: Values) -> Values:
    """For each distance from the familiar colours, the slide's area that is at least that far away."""
    areas = np.bincount(distances[slide.colours], slide.colour_areas, COLOUR_DISTANCES)
    return np.cumsum(areas[::-1])[::-1]


def _usual_sharpness(cases: list[list[Appearance]]) -> tuple[Values, float]:
    """The sharpness of the slides in focus, and how far one usually lies from the nearest of another case."""
    owners, points = _measured_sharpness(cases)
    if not len(points):
        return points, ONE_CASE_DISTANCE
    in_focus = coarse_sharpness(points) >= median_high(coarse_sharpness(points)) - CLEARLY_BLURRED
    owners = owners[in_focus]
    points = points[in_focus]
    if len(set(owners)) == 1:
        return points, ONE_CASE_DISTANCE
    nearest = []
    for point, owner in zip(points, owners, strict=True):
        other_cases = points[owners != owner]
        nearest.append(sharpness_distance(point, other_cases))
    return points, float(_usual(nearest))


def _measured_sharpness(cases: list[list[Appearance]]) -> tuple[Values, Values]:
    """For each slide that has a sharpness: the index of its case, and that sharpness."""
    owners = []
    points = []
    for index, case in enumerate(cases):
        for slide in case:
            sharpness = slide.sharpness
            if sharpness is not None:
                owners.append(index)
                points.append(sharpness)
    return np.array(owners), np.array(points)


def coarse_sharpness(sharpness: Values) -> Values:
    """The sum over the octaves but the finest, whose noise stays where all else is blurred."""
    return sharpness[..., 1:].sum(axis=-1)


def sharpness_distance(point: Values, known: Values) -> float:
    """The weighted distance to the nearest of the known points."""
    return float(np.linalg.norm((known - point) * OCTAVE_WEIGHTS, axis=1).min())
