"""Counting the corrections since a round. A change that has been undone again does not count."""

from datetime import timedelta
from uuid import UUID

import shapely
from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery, Value
from django.db.models.functions import Coalesce

from annotations.import_export.bulk_insert import chunks
from annotations.labels.models import Label
from annotations.shapes.geometry import from_stored
from annotations.shapes.models import GEOMETRY_TEXT, Revision
from coverslip.projects.models import Project, Split
from training.review.models import ReviewItem
from training.rounds.handwork import LABELLED_BY_HAND, REVISED_BY_HAND
from training.rounds.models import STOPPED_STATES, Round

PLANNING_TIME = timedelta(minutes=10)  # a round takes its snapshot at most this long before its job is made
NO_AUTHOR = Value(0)  # stands in for the missing author of an import, as NULL equals nothing


def corrections_since_last_round(project: Project) -> int:
    return corrections_since(project, rounds_that_learn(project))


def rounds_that_learn(project: Project) -> QuerySet[Round]:
    """The rounds that have a version or are under way. A stopped round has learnt nothing."""
    return project.rounds.exclude(job__state__in=STOPPED_STATES, version=None)


def corrections_since(project: Project, rounds: QuerySet[Round], *, by_hand: bool = False) -> int:
    """The number of shapes and slide labels for training that differ from what the newest of these rounds had.

    `by_hand` leaves out what imports have changed.
    """
    last_revision, last_label = rounds.values_list("last_revision", "last_label").first() or (0, 0)
    for_training = Q(slide__project=project, slide__case__split__in=["", Split.TRAIN])

    old_revisions = _revisions_up_to(last_revision).order_by("-version")
    was_absent = Coalesce(Subquery(old_revisions.values("deleted")[:1]), Value(True))
    new_revisions = Revision.objects.shared().filter(for_training, id__gt=last_revision).alias(was_absent=was_absent)
    if by_hand:
        new_revisions = new_revisions.filter(REVISED_BY_HAND)
    added_or_deleted = new_revisions.exclude(deleted=F("was_absent"))
    saved_again = new_revisions.filter(deleted=False, was_absent=False)
    changes = saved_again.annotate(before=Subquery(old_revisions.values("id")[:1])).values_list("shape", "before", "id")
    edited_shapes = _edited_shapes(list(changes))

    new_labels = Label.objects.filter(for_training, id__gt=last_label, current=True, approved=True)
    if by_hand:
        new_labels = new_labels.filter(LABELLED_BY_HAND)
    new_labels = new_labels.alias(person=Coalesce("author", NO_AUTHOR))
    slide_labels = _changed_labels(new_labels.filter(shape=None), last_label, Q(slide=OuterRef("slide"), shape=None))
    shape_labels = _changed_labels(new_labels.exclude(shape=None), last_label, Q(shape=OuterRef("shape")))
    new_opinions = _new_opinions(shape_labels, last_revision).exclude(shape__in=added_or_deleted.values("shape"))
    relabelled_shapes = set(new_opinions.values_list("shape", flat=True))

    added_shapes = added_or_deleted.count() - _confirmed_with_squares(project, rounds, added_or_deleted)
    return added_shapes + len(edited_shapes | relabelled_shapes) + slide_labels.count()


def _revisions_up_to(last_revision: int) -> QuerySet[Revision]:
    """For a subquery: the approved revisions that the outer row's shape had by the time of the round."""
    return Revision.objects.filter(shape=OuterRef("shape"), id__lte=last_revision, approved=True)


def _confirmed_with_squares(project: Project, rounds: QuerySet[Round], added: QuerySet[Revision]) -> int:
    """How many of these shapes came with an answer about a square of cells or tissue, which is one correction."""
    kinds = [ReviewItem.Kind.TISSUE, ReviewItem.Kind.CELLS]
    answered = ReviewItem.objects.filter(slide__project=project, kind__in=kinds).exclude(answer="")
    if started := rounds.values_list("job__created_at", flat=True).first():
        answered = answered.filter(held_at__gte=started - PLANNING_TIME)
    shape_ids = []
    for shapes in answered.values_list("shapes", flat=True):
        shape_ids += shapes[:-1]  # the last is the square itself
    return sum(added.filter(shape__in=batch, version=1).count() for batch in chunks(shape_ids))


def _edited_shapes(changes: list[tuple[UUID, int, int]]) -> set[UUID]:
    """Of rows of (shape, old revision, new revision), the shapes whose two revisions really differ."""
    revision_ids = []
    for _, old_id, new_id in changes:
        revision_ids += [old_id, new_id]
    contents = {}
    for batch in chunks(revision_ids):
        revisions = Revision.objects.filter(pk__in=batch)
        rows = revisions.values_list("id", "kind", "shape_class", "plane", "tied", GEOMETRY_TEXT)
        geometries = shapely.normalize(from_stored(row[-1] for row in rows))  # a save may start a ring at any vertex
        for (pk, *attributes, _), geometry in zip(rows, geometries, strict=True):
            contents[pk] = (attributes, geometry)
    return {shape for shape, old_id, new_id in changes if contents[old_id] != contents[new_id]}


def _changed_labels(new_labels: QuerySet[Label], last_label: int, same_subject: Q) -> QuerySet[Label]:
    """The labels whose answer is not the one that the same person had given by the time of the round."""
    old_labels = Label.objects.filter(same_subject, id__lte=last_label, approved=True).alias(
        by=Coalesce("author", NO_AUTHOR)
    )
    by_same_person = old_labels.filter(by=OuterRef("person")).order_by("-id")
    old_answer = Coalesce(Subquery(by_same_person.values("answer")[:1]), Value(""))
    return new_labels.exclude(answer=old_answer)


def _new_opinions(labels: QuerySet[Label], last_revision: int) -> QuerySet[Label]:
    """The labels of shapes that the round had, except those that only repeat the class their author drew it with."""
    old_revisions = _revisions_up_to(last_revision)
    same_opinion = old_revisions.alias(by=Coalesce("editor", NO_AUTHOR)).filter(
        by=OuterRef("person"), shape_class=OuterRef("shape_class")
    )
    return labels.filter(Exists(old_revisions), ~Exists(same_opinion))
