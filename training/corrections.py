"""Counting what people have changed since a round. What they have taken back again does not count."""

from django.db.models import Case, Exists, F, OuterRef, Q, QuerySet, Subquery, TextField, Value, When
from django.db.models.functions import Cast, Coalesce, Concat

from annotations.models import Label, Revision
from coverslip.projects.models import Project, Split
from training.models import STOPPED_STATES, Round

NOTHING = Value("", output_field=TextField())
STATE_COLUMNS = ("kind", "shape_class", "plane", "tied", "geometry")
SHAPE_STATE = Case(
    When(deleted=True, then=NOTHING),
    default=Concat(
        *(Concat(Cast(column, TextField()), Value("|"), output_field=TextField()) for column in STATE_COLUMNS),
        output_field=TextField(),
    ),
)
NOBODY = Value(0)  # an import


def corrections_since_last_round(project: Project) -> int:
    """Since the last round that has a version or is still under way: a stopped one has learnt nothing."""
    rounds = project.rounds.exclude(job__state__in=STOPPED_STATES, version=None)
    return corrections_since(project, rounds)


def corrections_since(project: Project, rounds: QuerySet[Round]) -> int:
    """The shapes and slide labels that a round could learn from, and that differ from what the newest of these had."""
    last_revision, last_label = rounds.values_list("last_revision", "last_label").first() or (0, 0)
    learnable = Q(slide__project=project, slide__case__split__in=["", Split.TRAIN])
    shapes = _changed_shapes(Revision.objects.shared().filter(learnable, id__gt=last_revision), last_revision)
    labels = Label.objects.filter(learnable, id__gt=last_label, current=True).alias(person=Coalesce("author", NOBODY))
    on_slides = _changed_labels(labels.filter(shape=None), last_label, Q(slide=OuterRef("slide"), shape=None))
    on_shapes = _changed_labels(labels.exclude(shape=None), last_label, Q(shape=OuterRef("shape")))
    confirmed = _confirmations(on_shapes, last_revision).exclude(shape__in=shapes.values("shape"))
    return shapes.count() + confirmed.values("shape").distinct().count() + on_slides.count()


def _changed_shapes(newer: QuerySet[Revision], last_revision: int) -> QuerySet[Revision]:
    earlier = Revision.objects.filter(shape=OuterRef("shape"), id__lte=last_revision).order_by("-version")
    before = Coalesce(Subquery(earlier.values(state=SHAPE_STATE)[:1]), NOTHING)
    # A new shape needs no comparing, which matters after a large import.
    return newer.alias(now=SHAPE_STATE, before=before).filter(Q(version=1, deleted=False) | ~Q(now=F("before")))


def _changed_labels(newer: QuerySet[Label], last_label: int, same_subject: Q) -> QuerySet[Label]:
    earlier = Label.objects.filter(same_subject, id__lte=last_label).alias(by=Coalesce("author", NOBODY))
    own = earlier.filter(by=OuterRef("person")).order_by("-id")
    return newer.exclude(answer=Coalesce(Subquery(own.values("answer")[:1]), Value("")))


def _confirmations(labels: QuerySet[Label], last_revision: int) -> QuerySet[Label]:
    """Labels of shapes that the round had. A shape's first label also stores its drawer's opinion, which is no news."""
    known = Revision.objects.filter(shape=OuterRef("shape"), id__lte=last_revision)
    said_before = known.alias(by=Coalesce("editor", NOBODY)).filter(
        by=OuterRef("person"), shape_class=OuterRef("shape_class")
    )
    return labels.filter(Exists(known), ~Exists(said_before))
