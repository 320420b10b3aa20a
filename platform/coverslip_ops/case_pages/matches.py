"""The places that people have matched on two slides. Either slide may be asked for first."""

from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.http import Http404

from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.projects.access import fetch, lock_row
from coverslip.slides.models import Slide, SlideMatch

PointPair = Sequence[Sequence[float]]


def fetch_pair(user: User, pk: int, other_pk: int) -> tuple[Slide, Slide]:
    """Two different slides of one project, or 404."""
    slide = fetch(user, Slide, pk, related="case")
    other = fetch(user, Slide, other_pk, related="case")
    if slide == other or slide.project_id != other.project_id:
        raise Http404
    return slide, other


def stored_match(slide: Slide, other: Slide) -> dict[str, Any]:
    """In each pair of points, the one on `slide` comes first."""
    match = _matches(slide, other).first()
    if match is None:
        return {"points": [], "mirrored": False, "degrees": 0}
    if match.first_id == slide.pk:
        return {"points": match.points, "mirrored": match.mirrored, "degrees": match.degrees}
    degrees = match.degrees if match.mirrored else -match.degrees  # a flip and a turn are their own inverse
    return {"points": [pair[::-1] for pair in match.points], "mirrored": match.mirrored, "degrees": degrees}


@transaction.atomic
def store_match(*, slide: Slide, other: Slide, points: Sequence[PointPair], mirrored: bool, degrees: float) -> None:
    """Replace the match. With no points and no mirroring, it is forgotten."""
    lock_row(slide)
    lock_row(other)
    for pair in points:
        for owner, (x, y) in zip((slide, other), pair, strict=True):
            if not (0 <= x <= owner.width and 0 <= y <= owner.height):
                raise CoverslipError(f"The point {x:g}, {y:g} lies outside {owner.reference}.")
    if len(points) == 2 and any(earlier == later for earlier, later in zip(*points, strict=True)):
        raise CoverslipError("The two points on a slide must differ.")
    _matches(slide, other).delete()
    if points or mirrored:
        SlideMatch.objects.create(first=slide, second=other, points=points, mirrored=mirrored, degrees=degrees)


def _matches(slide: Slide, other: Slide) -> QuerySet[SlideMatch]:
    return SlideMatch.objects.filter(Q(first=slide, second=other) | Q(first=other, second=slide))
