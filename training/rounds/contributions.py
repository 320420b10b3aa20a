"""Which new shapes and labels a round has learnt from, and whose they were, so that a worse version can be traced."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from django.db.models import Count, F, Max, Q, QuerySet, Sum

from annotations.import_export.bulk_insert import chunks
from annotations.labels.models import Label
from annotations.shapes.models import Revision
from coverslip.accounts.models import User
from coverslip.projects.access import visible
from coverslip.projects.models import Split
from training.rounds.handwork import REVISED_BY_HAND
from training.rounds.models import Contribution, Round
from training.rounds.snapshot_records import SnapshotSlide

SHAPES_LISTED = 50
COLUMNS = ("id", "slide", "shape", "shape__author", "editor", REVISED_BY_HAND)


def earlier_rounds(round_: Round) -> QuerySet[Round]:
    """The earlier rounds that left a version, newest first."""
    return round_.project.rounds.filter(number__lt=round_.number, version__isnull=False)


def find_contributions(round_: Round, used_slides: Sequence[SnapshotSlide]) -> list[Contribution]:
    """Unsaved rows for all that its training slides hold differently than in the round before."""
    before = earlier_rounds(round_).only("project", "snapshot").first()
    earlier_slides = {entry.id: entry for entry in before.snapshot.slides_in(Split.TRAIN)} if before else {}
    used_ids = {entry.id for entry in used_slides}
    new_ids: set[int] = set()
    gone_ids: set[int] = set()
    new_labels = {}
    for entry in round_.snapshot.slides_in(Split.TRAIN):
        earlier = earlier_slides.get(entry.id)
        earlier_ids = set(earlier.revisions if earlier else ())
        gone_ids |= earlier_ids - set(entry.revisions)
        if entry.id not in used_ids:
            continue
        new_ids |= set(entry.revisions) - earlier_ids
        if entry.label and entry.label != (earlier.label if earlier else ""):
            new_labels[entry.id] = entry.label

    tally = _Tally(round_)
    gone_shapes = {shape_id for (shape_id,) in _rows(gone_ids, "shape")}
    for pk, slide_id, shape_id, author_id, editor_id, by_hand in _rows(new_ids, *COLUMNS):
        if shape_id in gone_shapes:
            gone_shapes.remove(shape_id)
            tally.of(slide_id, editor_id if by_hand else None, pk).changed += 1
        else:
            tally.of(slide_id, author_id if by_hand else None, pk).added += 1
    for pk, slide_id, _, _, editor_id, by_hand in _rows(_last_revisions(round_, list(gone_shapes)), *COLUMNS):
        tally.of(slide_id, editor_id if by_hand else None, pk).removed += 1
    for slide_id, author_id in _label_authors(round_, new_labels):
        tally.of(slide_id, author_id).labelled = True
    return tally.contributions()


def store_contributions(round_: Round, contributions: Sequence[Contribution]) -> None:
    """Call with the project locked. A slide may have been deleted while the round trained."""
    slide_ids = set(round_.project.slides.values_list("pk", flat=True))
    Contribution.objects.bulk_create([row for row in contributions if row.slide_id in slide_ids], batch_size=500)


class _Tally:
    def __init__(self, round_: Round) -> None:
        self._round = round_
        self._rows: dict[tuple[int, int | None], Contribution] = {}

    def of(self, slide_id: int, person_id: int | None, revision_id: int | None = None) -> Contribution:
        key = (slide_id, person_id)
        if key not in self._rows:
            self._rows[key] = Contribution(round=self._round, slide_id=slide_id, person_id=person_id)
        row = self._rows[key]
        if revision_id and len(row.revisions) < SHAPES_LISTED:
            row.revisions.append(revision_id)
        return row

    def contributions(self) -> list[Contribution]:
        return sorted(self._rows.values(), key=lambda row: row.slide_id)


def _rows(revision_ids: Iterable[int], *columns: Any) -> Iterator[tuple[Any, ...]]:
    for batch in chunks(sorted(revision_ids)):
        yield from Revision.objects.filter(pk__in=batch).order_by("id").values_list(*columns)


def _last_revisions(round_: Round, shape_ids: Sequence[Any]) -> Iterator[int]:
    """The id of each shape's revision at the round's start."""
    for batch in chunks(shape_ids):
        revisions = Revision.objects.filter(shape__in=batch, id__lte=round_.last_revision)
        yield from revisions.values("shape").annotate(last=Max("id")).values_list("last", flat=True)


def _label_authors(round_: Round, labels: dict[int, str]) -> Iterator[tuple[int, int | None]]:
    """The slide and the author of each answer that agreed with the slide's label at the round's start."""
    for batch in chunks(list(labels)):
        given = Label.objects.filter(slide__in=batch, shape=None, approved=True, id__lte=round_.last_label)
        latest = {}
        for slide_id, author_id, answer in given.order_by("id").values_list("slide", "author", "answer"):
            latest[slide_id, author_id] = answer
        for (slide_id, author_id), answer in latest.items():
            if answer == labels[slide_id]:
                yield slide_id, author_id


def visible_contributions(user: User, round_: Round) -> QuerySet[Contribution]:
    return visible(user, Contribution).filter(round=round_)


def totals_by_person(user: User, round_: Round) -> list[dict[str, Any]]:
    """Each person's sums over the slides that the user may see, the largest first."""
    by_person = visible_contributions(user, round_).order_by().values("person")
    totals = by_person.annotate(
        new_shapes=Sum("added"),
        changed_shapes=Sum("changed"),
        removed_shapes=Sum("removed"),
        labels=Count("id", filter=Q(labelled=True)),
        slides=Count("id"),
    )
    rows: list[dict[str, Any]] = [dict(row) for row in totals.order_by("-new_shapes", F("person").asc(nulls_last=True))]
    people = User.objects.in_bulk([row["person"] for row in rows])
    for row in rows:
        row["name"] = people.get(row["person"])
    return rows
