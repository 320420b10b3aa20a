"""Handing review items out: the most instructive first, spread over slides and laboratories, each to one person."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from annotations.shapes.geometry import from_geojson
from coverslip.accounts.models import User
from coverslip.projects.access import lock_project, visible
from coverslip.projects.models import Case, Project, Split, SplitSource
from coverslip.slides.models import Slide
from coverslip.slides.prediction_exposure import record_exposure
from training.methods.sameness import overlap
from training.review.models import ReviewItem
from training.review.selection import reserved, reviewable_slides, unclaimed
from training.review.spots import Spot, Spots

MAX_CANDIDATES = 3000
RECENT_ITEMS = 60
# An item's worth is divided by its crowding: 1, plus this weight for each recent item with the same value there.
CROWDING_WEIGHTS = {"slide": 1.0, "slide__case": 0.15, "slide__case__lab": 0.05}


def visible_review_items(project: Project, user: User) -> QuerySet[ReviewItem]:
    slides = visible(user, Slide).filter(project=project)
    return ReviewItem.objects.filter(slide__in=reviewable_slides(slides))


def handed_out_items(project: Project, user: User) -> QuerySet[ReviewItem]:
    """The items that the user may have been shown. A colleague may hold them by now."""
    return visible_review_items(project, user).exclude(holder=None).select_related("slide", "version")


def present_spots(project: Project, user: User, items: Iterable[ReviewItem]) -> list[Spot]:
    """The items as they stand now, to be shown to the user."""
    spots = list(map(Spots(project, user).of, items))
    record_exposure(user, (spot.item.slide_id for spot in spots))
    return spots


def count_reserved_by_others(project: Project, user: User) -> int:
    return visible_review_items(project, user).filter(reserved()).exclude(holder=user).count()


@transaction.atomic
def take_review_items(
    *, project: Project, by: User, count: int = 1, gallery: bool = False, share: bool = False
) -> list[ReviewItem]:
    """Hand the user the next open review items, starting with those that she holds.

    With `gallery` she gets single findings only. Otherwise those come when no square or slide is left.
    With `share` they keep nobody from working: a colleague gets them when nothing else is left.
    """
    lock_project(project)
    kinds = [ReviewItem.Kind.FINDING] if gallery else ReviewItem.Kind.values
    items = visible_review_items(project, by).filter(kind__in=kinds).select_related("slide", "version")
    taken = list(islice(_open_items(items, project, by), count))
    if not taken:
        taken = list(islice(_unreserved_items_of_others(items, project, by), count))
    ReviewItem.objects.filter(pk__in=[item.pk for item in taken]).update(
        holder=by, held_at=timezone.now(), reserved=not share
    )
    for item in taken:
        item.holder = by
    if not gallery:
        for item in taken:  # she may draw there, and a round may give the case a split, before she answers
            assign_to_training(item)
    record_exposure(by, (item.slide_id for item in taken))
    return taken


def assign_to_training(item: ReviewItem) -> None:
    """Put the item's case in training if it has no split. The model finds it hard, so it is no fair validation case."""
    Case.objects.filter(pk=item.slide.case_id, split="").update(split=Split.TRAIN, split_source=SplitSource.QUEUE)


def _open_items(items: QuerySet[ReviewItem], project: Project, user: User) -> Iterator[ReviewItem]:
    """Squares and slides, then findings. Of each, first those that the user holds, then the best unclaimed ones."""
    spots = Spots(project, user)
    for kinds in ([*ReviewItem.SQUARES, ReviewItem.Kind.SLIDE], [ReviewItem.Kind.FINDING]):
        of_kind = items.filter(kind__in=kinds)
        for item in of_kind.filter(holder=user, answer="").exclude(unclaimed()).order_by("-held_at", "id"):
            if not spots.is_settled(item):
                yield item
        for item_id in _best_first(of_kind.filter(unclaimed()), project):
            item = items.get(pk=item_id)
            if spots.is_settled(item):
                item.delete()
            elif not _overlaps_item_of_another_user(item, user):
                yield item


def _unreserved_items_of_others(items: QuerySet[ReviewItem], project: Project, user: User) -> Iterator[ReviewItem]:
    spots = Spots(project, user)
    for item in items.filter(answer="", reserved=False).exclude(holder=user).order_by("rank", "-worth"):
        if not spots.is_settled(item) and not _overlaps_item_of_another_user(item, user):
            yield item


def _best_first(candidates: QuerySet[ReviewItem], project: Project) -> Iterator[int]:
    """The candidates' ids, by worth over crowding. Each id that is yielded crowds those that follow."""
    rows = list(candidates.order_by("rank", "-worth").values_list("pk", "worth", *CROWDING_WEIGHTS)[:MAX_CANDIDATES])
    if not rows:
        return
    ids, worth, *origins = map(np.array, zip(*rows, strict=True))
    handed_out = ReviewItem.objects.filter(slide__project=project).exclude(held_at=None).order_by("-held_at")
    recent_rows = list(handed_out.values_list(*CROWDING_WEIGHTS)[:RECENT_ITEMS])
    weights = list(CROWDING_WEIGHTS.values())

    recent_crowding = np.zeros(len(rows))
    for column, origin in enumerate(origins):
        recent_counts = Counter(row[column] for row in recent_rows)
        recent_crowding += weights[column] * np.array([recent_counts[value] for value in origin.tolist()])
    crowding = 1 + recent_crowding

    for _ in rows:
        best = int(np.argmax(worth / crowding))
        yield int(ids[best])
        worth[best] = -1
        crowding += sum(weight * (origin == origin[best]) for weight, origin in zip(weights, origins, strict=True))


def _overlaps_item_of_another_user(item: ReviewItem, user: User) -> bool:
    """A place and a finding inside it ask the same question, so they do not go to two people."""
    held = item.slide.review_items.filter(reserved()).exclude(holder=user)
    area = from_geojson(item.geometry)
    return any(overlap(area, from_geojson(geometry)) for geometry in held.values_list("geometry", flat=True))
