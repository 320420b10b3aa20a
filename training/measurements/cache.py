"""The cache of each slide's totals. A row names the state that it measured, so no process takes an old one for current.

It is the same for everybody: `Measurer.subjects` has left out what a user may not see.
"""

import logging
from collections.abc import Sequence

from django.db import transaction

from coverslip.errors import CoverslipError
from coverslip.records import from_json, to_json
from coverslip.slides.models import Slide
from training.measurements.measurer import Measurer, SlideTotals, Subject
from training.measurements.models import CachedMeasurement

logger = logging.getLogger(__name__)
MAX_IDS_IN_QUERY = 500


def cached_totals(measurer: Measurer, subjects: Sequence[Subject]) -> dict[int, SlideTotals]:
    """By slide id, the totals of those subjects that are up to date."""
    states = {subject.slide.pk: measurer.state(subject) for subject in subjects if not subject.problem}
    rows = CachedMeasurement.objects.filter(slide__project=measurer.project, inside=_inside_id(measurer))
    if len(states) <= MAX_IDS_IN_QUERY:
        rows = rows.filter(slide__in=states)
    found = {}
    for slide_id, state, totals in rows.values_list("slide", "state", "totals"):
        if states.get(slide_id) == state:
            found[slide_id] = from_json(totals, SlideTotals)
    for subject in subjects:
        cached = found.get(subject.slide.pk)
        if cached and not cached.totals and cached.unread_file != _file_stamp(subject.slide):
            del found[subject.slide.pk]
    return found


def outdated(measurer: Measurer, subjects: Sequence[Subject]) -> list[Subject]:
    cached = cached_totals(measurer, subjects)
    return [subject for subject in subjects if not subject.problem and subject.slide.pk not in cached]


def current_totals(measurer: Measurer, subject: Subject) -> SlideTotals:
    """From the cache, or measured now. A file that could not be read is tried again."""
    cached = cached_totals(measurer, [subject]).get(subject.slide.pk)
    return cached if cached and cached.totals else refresh_totals(measurer, subject)


def refresh_totals(measurer: Measurer, subject: Subject) -> SlideTotals:
    stamp = _file_stamp(subject.slide)
    try:
        totals = measurer.measure(subject)
    except (CoverslipError, OSError):
        logger.warning("A slide could not be measured", exc_info=True, extra={"slide": subject.slide.pk})
        totals = SlideTotals(None, unread_file=stamp)
    store_totals(measurer, subject, totals)
    return totals


@transaction.atomic
def store_totals(measurer: Measurer, subject: Subject, totals: SlideTotals) -> None:
    """Unless the slide has been erased meanwhile. Its state was read first, so a later change leaves this outdated."""
    if Slide.objects.select_for_update(no_key=True).filter(pk=subject.slide.pk).values_list("pk"):
        fields = {"state": measurer.state(subject), "totals": to_json(totals)}
        CachedMeasurement.objects.update_or_create(slide=subject.slide, inside=_inside_id(measurer), defaults=fields)


def _file_stamp(slide: Slide) -> str:
    """It changes when the file comes back, as after importing an archive without files, or is replaced."""
    try:
        return str(slide.path.stat().st_ctime_ns)
    except OSError:
        return ""


def _inside_id(measurer: Measurer) -> int:
    return measurer.inside.pk if measurer.inside else 0
