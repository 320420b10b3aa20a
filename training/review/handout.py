"""Handing review items out: the most instructive first, spread over slides and laboratories, each to one person."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from annotations.shapes.geometry import from_geojson
from annotations.shapes.models import Revision, ShapeKind
from coverslip.accounts.models import User
from coverslip.projects.access import lock_project, visible
from coverslip.projects.models import Case, Project, Split, SplitSource
from coverslip.slides.models import Slide
from coverslip.slides.prediction_exposure import record_exposure
from training.methods.sameness import overlap
from training.review.models import ReviewItem
from training.review.selection import reviewable_slides, unclaimed

MAX_CANDIDATES = 3000
RECENT_ITEMS = 60
# An item's worth is divided by its crowding: 1, plus this weight for each recent item with the same value there.
CROWDING_WEIGHTS = {"slide": 1.0, "slide__case": 0.15, "slide__case__lab": 0.05}


def visible_review_items(project: Project, user: User) -> QuerySet[ReviewItem]:
    slides = visible(user, Slide).filter(project=project)
    return ReviewItem.objects.filter(slide__in=reviewable_slides(slides))


@transaction.atomic
def take_review_items(*, project: Project, by: User, count: int = 1, gallery: bool = False) -> list[ReviewItem]:
    """Reserve the next review items for the user, starting with those that she holds and has not answered.

    With `gallery` she gets single findings only. Otherwise those come when no place or slide is left.
    """
    lock_project(project)
    items = visible_review_items(project, by).select_related("slide", "version")
    taken = []
    if not gallery:
        places_and_slides = items.filter(kind__in=[ReviewItem.Kind.PLACE, ReviewItem.Kind.SLIDE])
        taken += _next_items(places_and_slides, project, by, count)
    if len(taken) < count:
        findings = items.filter(kind=ReviewItem.Kind.FINDING)
        taken += _next_items(findings, project, by, count - len(taken))
    ReviewItem.objects.filter(pk__in=[item.pk for item in taken]).update(holder=by, held_at=timezone.now())
    if not gallery:
        for item in taken:  # she may draw there, and a round may give the case a split, before she answers
            assign_to_training(item)
    record_exposure(by, (item.slide_id for item in taken))
    return taken


def assign_to_training(item: ReviewItem) -> None:
    """Put the item's case in training if it has no split. The model finds it hard, so it is no fair validation case."""
    Case.objects.filter(pk=item.slide.case_id, split="").update(split=Split.TRAIN, split_source=SplitSource.QUEUE)


def _next_items(items: QuerySet[ReviewItem], project: Project, user: User, count: int) -> list[ReviewItem]:
    """Up to `count` of these items: first those that the user holds, then the best unclaimed ones."""
    chosen = []
    held = items.filter(holder=user, answer="").exclude(unclaimed()).order_by("-held_at", "id")
    for item in held:
        if item.kind != ReviewItem.Kind.FINDING or not _is_outdated(item):
            chosen.append(item)
        if len(chosen) == count:
            return chosen
    for item_id in _best_first(items.filter(unclaimed()), project):
        item = items.get(pk=item_id)
        if _is_outdated(item):
            item.delete()
        elif not _overlaps_item_of_another_user(item, user):
            chosen.append(item)
        if len(chosen) == count:
            break
    return chosen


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


def _is_outdated(item: ReviewItem) -> bool:
    """Whether somebody has labelled the slide, drawn the finding or reviewed the place since the item was chosen."""
    if item.kind == ReviewItem.Kind.SLIDE:
        return item.slide.labels.filter(created_at__gt=item.version.created_at).exists()
    area = from_geojson(item.geometry)
    drawn_since = Revision.objects.live().filter(slide=item.slide, sequence__gt=item.edits)
    for kind, geometry in drawn_since.values_list("kind", "geometry"):
        can_answer_it = item.kind == ReviewItem.Kind.FINDING or kind == ShapeKind.REVIEWED
        if can_answer_it and overlap(area, from_geojson(geometry)):
            return True
    return False


def _overlaps_item_of_another_user(item: ReviewItem, user: User) -> bool:
    """A place and a finding inside it ask the same question, so they do not go to two people."""
    held = item.slide.review_items.filter(answer="").exclude(unclaimed()).exclude(holder=user)
    area = from_geojson(item.geometry)
    return any(overlap(area, from_geojson(geometry)) for geometry in held.values_list("geometry", flat=True))
