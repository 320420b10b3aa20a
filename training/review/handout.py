"""Handing spots out: the most instructive first, spread over slides and laboratories, each to one person."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from annotations.shapes.geometry import from_geojson
from annotations.shapes.models import Revision
from coverslip.accounts.models import User
from coverslip.projects.access import lock, visible
from coverslip.projects.models import Case, Project, Split, SplitSource
from coverslip.slides.exposure import note_exposure
from coverslip.slides.models import Slide
from training.methods.sameness import overlap
from training.review.models import ReviewItem
from training.review.selection import open_to_review, unclaimed

CANDIDATES, RECENT = 3000, 60
# By how much each recent spot from the same source divides a spot's worth.
SOURCES = {"slide": 1.0, "slide__case": 0.15, "slide__case__lab": 0.05}


def spots_for(project: Project, user: User) -> QuerySet[ReviewItem]:
    return ReviewItem.objects.filter(slide__in=open_to_review(visible(user, Slide).filter(project=project)))


@transaction.atomic
def take_spots(*, project: Project, by: User, count: int = 1, gallery: bool = False) -> list[ReviewItem]:
    """What she holds unanswered comes first. The gallery takes findings; else they come when nothing else is left."""
    lock(project)
    spots, taken = spots_for(project, by).select_related("slide", "version"), list[ReviewItem]()
    for kinds in ([] if gallery else [[ReviewItem.Kind.PLACE, ReviewItem.Kind.SLIDE]]) + [[ReviewItem.Kind.FINDING]]:
        own = spots.filter(kind__in=kinds)
        held = own.filter(holder=by, answer="").exclude(unclaimed()).order_by("-held_at", "id")
        still_open = (spot for spot in held if spot.kind != ReviewItem.Kind.FINDING or not _drawn_over(spot))
        taken += islice(still_open, count - len(taken))
        for pk in _in_order(own.filter(unclaimed()), project) if len(taken) < count else ():
            spot = own.get(pk=pk)
            if _drawn_over(spot):
                spot.delete()
            elif not _in_other_hands(spot, by):
                taken.append(spot)
            if len(taken) == count:
                break
    ReviewItem.objects.filter(pk__in=[spot.pk for spot in taken]).update(holder=by, held_at=timezone.now())
    for spot in [] if gallery else taken:  # she may draw there, and a round deal the case, before she answers
        assign_to_training(spot)
    note_exposure(by, (spot.slide_id for spot in taken))
    return taken


def assign_to_training(spot: ReviewItem) -> None:
    """Chosen because the model finds it hard, it would be no fair validation case."""
    Case.objects.filter(pk=spot.slide.case_id, split="").update(split=Split.TRAIN, split_source=SplitSource.QUEUE)


def _in_order(candidates: QuerySet[ReviewItem], project: Project) -> Iterator[int]:
    rows = list(candidates.order_by("rank", "-worth").values_list("pk", "worth", *SOURCES)[:CANDIDATES])
    if not rows:
        return
    recent = ReviewItem.objects.filter(slide__project=project).exclude(held_at=None).order_by("-held_at")
    seen = Counter(pair for row in recent.values_list(*SOURCES)[:RECENT] for pair in enumerate(row))
    ids, worth, *sources = (np.array(column) for column in zip(*rows, strict=True))
    weights = list(SOURCES.values())
    crowding = np.array([1 + sum(weights[at] * seen[at, each] for at, each in enumerate(row[2:])) for row in rows])
    for _ in rows:
        best = int(np.argmax(worth / crowding))
        yield int(ids[best])
        worth[best] = -1
        crowding += sum(weight * (source == source[best]) for weight, source in zip(weights, sources, strict=True))


def _drawn_over(spot: ReviewItem) -> bool:
    """Somebody has worked there since the spot was chosen."""
    if spot.kind == ReviewItem.Kind.SLIDE:
        return spot.slide.labels.filter(created_at__gt=spot.version.created_at).exists()
    area, since = from_geojson(spot.geometry), Revision.objects.live().filter(slide=spot.slide, sequence__gt=spot.edits)
    drawn = ((kind, from_geojson(geometry)) for kind, geometry in since.values_list("kind", "geometry"))
    return any(
        overlap(area, shape) and (spot.kind == ReviewItem.Kind.FINDING or kind == "reviewed") for kind, shape in drawn
    )


def _in_other_hands(spot: ReviewItem, by: User) -> bool:
    """A place and a finding inside it are one item."""
    held = spot.slide.review_items.filter(answer="").exclude(unclaimed()).exclude(holder=by)
    area = from_geojson(spot.geometry)
    return any(overlap(area, from_geojson(geometry)) for geometry in held.values_list("geometry", flat=True))
