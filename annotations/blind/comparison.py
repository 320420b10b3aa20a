"""Comparing the finished layers of a closed assignment, one slide at a time."""

from itertools import combinations
from typing import Any

import numpy as np
from shapely.geometry.base import BaseGeometry

from annotations.blind.jobs import AssignmentArguments
from annotations.blind.models import DIFFERENCES, AssignedSlide, ConsensusRule, Layer, Patch
from annotations.shapes.geometry import from_geojson, to_geojson
from annotations.shapes.models import Revision
from coverslip.jobs.runner import Run
from coverslip.stats.marks import MarkComparison
from coverslip.stats.outlines import STAPLE_MIN_PEOPLE, UNDECIDED, Comparison, Outline, Tally
from coverslip.wording import counted

PEOPLE_NEEDED = {ConsensusRule.MAJORITY.value: 2, ConsensusRule.STAPLE.value: STAPLE_MIN_PEOPLE}
ASSUMED_MPP = 0.4  # for the reach of points on a slide without a pixel size


def compared_user_ids(assigned: AssignedSlide) -> list[int]:
    """The people whose layers on a compared slide were finished, in the order of the tally's columns."""
    assert assigned.tally
    return assigned.tally["people"]


def load_tally(assigned: AssignedSlide) -> Tally:
    """How much of a compared slide's area, or how many of its objects, got each combination of votes."""
    assert assigned.tally
    return _from_json(assigned.tally, len(compared_user_ids(assigned)))


def load_pair_tallies(assigned: AssignedSlide) -> dict[tuple[int, int], Tally]:
    """The tally of each two people who finished the slide, by their ids."""
    user_ids = compared_user_ids(assigned)
    pairs = list(combinations(user_ids, 2))
    if assigned.pair_tallies:
        return {pair: _from_json(stored, 2) for pair, stored in zip(pairs, assigned.pair_tallies, strict=True)}
    tally = load_tally(assigned)
    return {(a, b): Tally(tally.votes[:, [user_ids.index(a), user_ids.index(b)]], tally.areas) for a, b in pairs}


def _to_json(tally: Tally) -> dict[str, Any]:
    return {"votes": tally.votes.tolist(), "areas": tally.areas.tolist()}


def _from_json(stored: dict[str, Any], people: int) -> Tally:
    areas = np.array(stored["areas"])
    return Tally(np.array(stored["votes"], np.int64).reshape(len(areas), people), areas)


def available_rules(assigned: AssignedSlide) -> list[str]:
    """The consensus rules for which enough people finished a compared slide."""
    people = len(compared_user_ids(assigned))
    return [rule for rule, needed in PEOPLE_NEEDED.items() if people >= needed]


def run_compare_outlines(run: Run, arguments: AssignmentArguments) -> dict[str, Any]:
    slides = list(AssignedSlide.objects.filter(assignment=arguments["assignment"]))
    for done, assigned in enumerate(slides):
        run.report(done / len(slides), f"Slide {done + 1} of {len(slides)}")
        if assigned.tally is None:
            patches = _compare(assigned)
            with run.fenced():
                Patch.objects.bulk_create(patches, batch_size=500)
                assigned.save(update_fields=["tally", "pair_tallies"])
            run.postpone_for_urgent_jobs()
    compared = [assigned for assigned in slides if available_rules(assigned)]
    return {"summary": f"Compared the outlines on {counted(len(compared), 'slide')}."}


def _compare(assigned: AssignedSlide) -> list[Patch]:
    """Set the slide's tally and return its patches. Neither is saved.

    An unfinished layer is left out, since what it has not outlined is unknown.
    """
    layers = list(assigned.layers.filter(finished=True))
    assigned.tally = {"people": [layer.user_id for layer in layers], "votes": [], "areas": []}
    rules = available_rules(assigned)
    if not rules:
        return []
    outlines = [_layer_outlines(layer) for layer in layers]
    area = from_geojson(assigned.area)
    comparison: Comparison | MarkComparison
    if assigned.assignment.matches_objects:
        reach_px = assigned.assignment.reach_um / (assigned.slide.mpp or ASSUMED_MPP)
        comparison = MarkComparison(outlines, area, reach_px)
        assigned.pair_tallies = [_to_json(tally) for tally in comparison.pair_tallies()]
    else:
        comparison = Comparison(outlines, area)
    tally = comparison.tally
    assigned.tally |= _to_json(tally)

    patches = []
    for difference in comparison.differences():
        patches.append(_patch(assigned, difference.geometry, map=DIFFERENCES, votes=difference.votes))
    for rule in rules:
        labels = tally.staple() if rule == ConsensusRule.STAPLE else tally.majority()
        for polygon, label in comparison.outlines(labels):
            class_id = None if label == UNDECIDED else label
            patches.append(_patch(assigned, polygon, map=rule, shape_class_id=class_id))
    return patches


def _patch(assigned: AssignedSlide, geometry: BaseGeometry, **fields: Any) -> Patch:
    return Patch(assigned=assigned, geometry=to_geojson(geometry), area_px2=geometry.area, **fields)


def _layer_outlines(layer: Layer) -> list[Outline]:
    revisions = Revision.objects.blind(layer).filter(deleted=False).order_by("sequence")
    rows = revisions.values_list("geometry", "shape_class").iterator()
    return [(from_geojson(geometry), class_id) for geometry, class_id in rows]
