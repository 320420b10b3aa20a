"""The flaws in size, colour and focus that keep a slide from being called negative, each with its sentence."""

import numpy as np

from training.methods.arrays import Values
from training.methods.data import SlideImage
from training.methods.quality.appearance import Appearance
from training.methods.quality.reference import (
    Reference,
    coarse_sharpness,
    colour_distances,
    foreign_areas,
    image_area,
    sharpness_distance,
)

# How far a slide may go beyond what is usual among the training slides: in size,
SMALLEST_AREA_SHARE = 0.3
SCRAP_WORKING_AREA = 128**2
PIXEL_SIZE_FACTOR = 1.8
# in exposure and colour,
BRIGHTNESS_MARGIN = 70  # grey levels
CLIPPED_MARGIN = 0.1
BURNT_FACTOR = 10
OFF_COLOUR_MARGIN = 0.08
FOREIGN_FROM_BINS = 4
# and in focus.
FOCUS_MARGIN_BINS = (1, 3, 12)  # for each measure of `local_focus`
SPREAD_FACTOR = 1.5
CRISPNESS_FACTOR = 0.6
SHARPNESS_MARGIN = 0.07
EDGE_CONTRAST_SHARE = 0.8
LEAST_EDGE_CONTRAST = 0.5  # grey levels; less is rounding
SOFTNESS_MARGIN = 0.15
# A flawed area may be this many times the usual one, plus a patch too small to hide anything.
AREA_FACTOR = 2
LEAST_FOREIGN_AREA = 100
LEAST_BLURRED_AREA = 60
WHOLE_SLIDE_SHARE = 0.4

SCRAP = "It is far smaller than the slides that the model learnt from. Check that it is whole, and its pixel size."
OTHER_PIXEL_SIZE = "Its pixel size is far from that of the slides that the model learnt from. Check it."
GREY = "It is grey, but the model learnt from slides in colour."
OVEREXPOSED = "It is overexposed."
OTHER_COLOURS = "Its colours are unlike those of the slides that the model learnt from."
FOREIGN_PATCH = "Part of it has a colour that the model does not know, such as ink or dirt."
OUT_OF_FOCUS = "It is out of focus, or more magnified than the slides that the model learnt from."
NOTHING_SHARP = "Nothing in it is sharp, so it may be out of focus or washed out."
OTHER_DETAIL = "Its detail is unlike that of the slides that the model learnt from. Check its magnification."
BLURRED_PATCH = "Part of it is out of focus or covered."
FLAWS = (
    SCRAP,
    OTHER_PIXEL_SIZE,
    GREY,
    OVEREXPOSED,
    OTHER_COLOURS,
    FOREIGN_PATCH,
    OUT_OF_FOCUS,
    NOTHING_SHARP,
    OTHER_DETAIL,
    BLURRED_PATCH,
)


def find_flaws(slide: SlideImage, appearance: Appearance, reference: Reference) -> list[str]:
    """The slide's flaws: at most one each of size, colour and focus."""
    flaws = [
        _size_flaw(slide, appearance, reference),
        _colour_flaw(appearance, reference),
        _focus_flaw(appearance, reference),
    ]
    return [flaw for flaw in flaws if flaw]


def _size_flaw(slide: SlideImage, appearance: Appearance, reference: Reference) -> str:
    if reference.pixel_sizes and slide.mpp:
        finest = min(reference.pixel_sizes) / PIXEL_SIZE_FACTOR
        coarsest = max(reference.pixel_sizes) * PIXEL_SIZE_FACTOR
        if not finest < slide.mpp < coarsest:
            return OTHER_PIXEL_SIZE
        # Sections differ in size. Without a pixel size, that of the picture is the best sign of its magnification.
        if appearance.working_area >= SCRAP_WORKING_AREA:
            return ""
    if image_area(slide, scaled=bool(reference.pixel_sizes)) < SMALLEST_AREA_SHARE * reference.least_area:
        return SCRAP
    return ""


def _colour_flaw(appearance: Appearance, reference: Reference) -> str:
    if appearance.brightness > reference.brightness + BRIGHTNESS_MARGIN:
        return OVEREXPOSED
    if appearance.clipped_share > reference.clipped_share + CLIPPED_MARGIN:
        return OVEREXPOSED
    # Where glass is pure white, its share says only how much tissue there is.
    if appearance.burnt_share > BURNT_FACTOR * reference.burnt_share + CLIPPED_MARGIN:
        return OVEREXPOSED
    if appearance.is_grey and not reference.has_grey:
        return GREY
    if appearance.off_colour > reference.off_colour + OFF_COLOUR_MARGIN:
        return OTHER_COLOURS
    areas = foreign_areas(appearance, colour_distances(np.array(reference.colours)))
    foreign = slice(FOREIGN_FROM_BINS, None)
    usual_areas = _scale_to_slide(reference.foreign_areas[foreign], appearance, reference)
    excess = _excess_area(areas[foreign], usual_areas, LEAST_FOREIGN_AREA)
    if excess > WHOLE_SLIDE_SHARE * appearance.area:
        return OTHER_COLOURS
    return FOREIGN_PATCH if excess else ""


def _focus_flaw(appearance: Appearance, reference: Reference) -> str:
    if appearance.edge_contrasts.max() < EDGE_CONTRAST_SHARE * reference.least_edge_contrast - LEAST_EDGE_CONTRAST:
        return NOTHING_SHARP
    sharpness = appearance.sharpness
    if sharpness is not None and reference.sharpness:
        known = np.array(reference.sharpness)
        if coarse_sharpness(sharpness) < coarse_sharpness(known).min() - SOFTNESS_MARGIN:
            return OUT_OF_FOCUS
        if sharpness_distance(sharpness, known) > reference.sharpness_distance + SHARPNESS_MARGIN:
            is_softer = coarse_sharpness(sharpness) < np.median(coarse_sharpness(known))
            return OUT_OF_FOCUS if is_softer else OTHER_DETAIL
    return BLURRED_PATCH if _has_blurred_patch(appearance, reference) else ""


def _has_blurred_patch(appearance: Appearance, reference: Reference) -> bool:
    for focus, usual, margin in zip(appearance.local_focus, reference.focus, FOCUS_MARGIN_BINS, strict=True):
        # Beside crisper or more varied tissue than the model has seen, any patch would seem soft.
        crisper = max(0, focus.median - usual["median"])
        more_varied = max(0, focus.spread - usual["spread"])
        slide_margin = margin + round(max(CRISPNESS_FACTOR * crisper, SPREAD_FACTOR * more_varied))
        usual_areas = _scale_to_slide(usual["blurred_areas"], appearance, reference)
        if _excess_area(focus.blurred_areas()[slide_margin:], usual_areas, LEAST_BLURRED_AREA):
            return True
    return False


def _scale_to_slide(usual_areas: list[float], appearance: Appearance, reference: Reference) -> Values:
    """The usual areas for a slide of this size. With more tissue, it has more small blemishes too."""
    return np.array(usual_areas) * max(1.0, appearance.area / reference.area)


def _excess_area(areas: Values, usual: Values, least_area: float) -> float:
    """The largest of the areas that are clearly more than usual, or 0. Both arrays go from mild to severe."""
    allowed = AREA_FACTOR * usual[: len(areas)] + least_area
    return float(areas[areas > allowed].max(initial=0))
