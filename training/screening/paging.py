"""Pages of the worklist.

Slides leave the list, arrive and change their rank while somebody works through it, so neither a page's number nor a
rank can say where to go on. The link to the next page therefore carries the ids of the slides that she has been shown.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from django.core import signing

SLIDES_PER_PAGE = 20
SALT = "worklist"


@dataclass(frozen=True)
class WorklistPage:
    """`previous` and `next` are the `seen` of those pages, or None where there is no such page."""

    slide_ids: list[int]
    passed: int
    """How many slides of earlier pages are still in the list."""
    remaining: int
    previous: str | None
    next: str | None


def page_after(seen: str, ranked_ids: Sequence[int]) -> WorklistPage:
    """The most urgent slides that earlier pages have not shown. An empty or damaged `seen` gives the first page."""
    seen_ids = _decode(seen)
    passed = [slide_id for slide_id in ranked_ids if slide_id in seen_ids]
    unseen = [slide_id for slide_id in ranked_ids if slide_id not in seen_ids]
    shown = unseen[:SLIDES_PER_PAGE]
    remaining = len(unseen) - len(shown)
    return WorklistPage(
        slide_ids=shown,
        passed=len(passed),
        remaining=remaining,
        previous=_encode(seen_ids.difference(passed[-SLIDES_PER_PAGE:])) if passed else None,
        next=_encode(seen_ids.union(shown)) if remaining else None,
    )


def _encode(slide_ids: Collection[int]) -> str:
    """The steps between the ids compress well enough for thousands to fit into an address."""
    steps = [later - earlier for earlier, later in pairwise([0, *sorted(slide_ids)])]
    return signing.Signer(salt=SALT).sign_object(steps, compress=True)


def _decode(seen: str) -> set[int]:
    try:
        steps = signing.Signer(salt=SALT).unsign_object(seen)
    except signing.BadSignature:
        return set()
    return set(accumulate(steps))
