"""Comparing the finished layers of a closed assignment, one slide at a time."""

from typing import Any

import numpy as np

from annotations.blind.jobs import AssignmentArguments
from annotations.blind.models import DIFFERENCES, AssignedSlide, Layer, Patch, Rule
from annotations.shapes.geometry import from_geojson, to_geojson
from annotations.shapes.models import Revision
from coverslip.jobs.runner import Run
from coverslip.stats.outlines import STAPLE_MIN_PEOPLE, UNDECIDED, Comparison, Outline, Tally
from coverslip.wording import counted

PEOPLE_NEEDED = {Rule.MAJORITY.value: 2, Rule.STAPLE.value: STAPLE_MIN_PEOPLE}


def tally_of(assigned: AssignedSlide) -> tuple[list[int], Tally]:
    """The ids of the people who were compared, and their votes in that order."""
    stored = assigned.tally or {}
    return stored["people"], Tally(np.array(stored["votes"], np.int64), np.array(stored["areas"]))


def rules_for(assigned: AssignedSlide) -> list[str]:
    """The rules by which the slide has a consensus."""
    return [rule for rule, needed in PEOPLE_NEEDED.items() if len(tally_of(assigned)[0]) >= needed]


def run_compare_outlines(run: Run, arguments: AssignmentArguments) -> dict[str, Any]:
    slides = list(AssignedSlide.objects.filter(assignment=arguments["assignment"]))
    for done, assigned in enumerate(slides):
        run.report(done / len(slides), f"Slide {done + 1} of {len(slides)}")
        if assigned.tally is None:
            patches = _compare(assigned)
            with run.fenced():
                Patch.objects.bulk_create(patches, batch_size=500)
                assigned.save(update_fields=["tally"])
            run.give_way()
    return {"summary": f"Compared the outlines on {counted(sum(bool(rules_for(each)) for each in slides), 'slide')}."}


def _compare(assigned: AssignedSlide) -> list[Patch]:
    """Sets the slide's tally. An unfinished layer is left out: what it lacks is not known to be nothing."""
    layers = list(assigned.layers.filter(finished=True))
    assigned.tally = {"people": [layer.user_id for layer in layers], "votes": [], "areas": []}
    if not (rules := rules_for(assigned)):
        return []
    comparison = Comparison([_outlines(layer) for layer in layers], from_geojson(assigned.area))
    tally = comparison.tally
    assigned.tally |= {"votes": tally.votes.tolist(), "areas": tally.areas.tolist()}
    found: list[tuple[Any, dict[str, Any]]] = [
        (each.geometry, {"map": DIFFERENCES, "votes": each.votes}) for each in comparison.differences()
    ]
    for rule in rules:
        for polygon, label in comparison.outlines(tally.staple() if rule == Rule.STAPLE else tally.majority()):
            found.append((polygon, {"map": rule, "shape_class_id": None if label == UNDECIDED else label}))
    return [Patch(assigned=assigned, geometry=to_geojson(each), area_px2=each.area, **rest) for each, rest in found]


def _outlines(layer: Layer) -> list[Outline]:
    rows = Revision.objects.blind(layer).filter(deleted=False).order_by("sequence")
    return [(from_geojson(shape), label) for shape, label in rows.values_list("geometry", "shape_class").iterator()]
