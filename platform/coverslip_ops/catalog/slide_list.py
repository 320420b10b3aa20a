"""A project's slides with their state and call, filtered and sorted alike for the page, the API and the viewer."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.db.models import Case, Count, Exists, F, FilteredRelation, OuterRef, Q, QuerySet, Subquery, Value, When
from django.db.models.functions import Coalesce, Lower

from annotations.shapes.models import Revision, ShapeKind
from coverslip.accounts.models import User
from coverslip.projects.access import visible
from coverslip.projects.models import Project
from coverslip.slides.models import HIDES_PREDICTIONS, Slide
from coverslip.slides.search import slides_matching

STATES = {"new": "Not started", "annotated": "Annotated", "reviewed": "Has reviewed regions"}
SORTS: dict[str, F | Lower] = {
    "name": Lower("name"),
    "case": Lower("case__name"),
    "state": F("shape_count"),
    "label": F("label"),
    "call": F("call"),
    "score": F("score"),
    "added": F("id"),
}
FILTERS = {"state": "state", "label": "label", "call": "call", "split": "case__split"}
NONE = "none"


def _with_facts(project: Project, user: User) -> QuerySet[Any]:
    """Calls and scores are the promoted version's, and are withheld where a slide is to be labelled blind.

    The database works out only those facts that a query goes on to use.
    """
    shapes = Revision.objects.live().filter(slide=OuterRef("pk"))
    promoted = project.versions.filter(promoted=True).values_list("pk", flat=True).first() or 0

    def predicted(field: str) -> Case:
        return Case(When(~HIDES_PREDICTIONS, then=F(f"verdict__{field}")))

    return (
        visible(user, Slide)
        .filter(project=project)
        .alias(verdict=FilteredRelation("predictions", condition=Q(predictions__version=promoted)))
        .alias(
            shape_count=Coalesce(Subquery(shapes.values("slide").annotate(count=Count("*")).values("count")), 0),
            state=Case(
                When(Exists(shapes.filter(kind=ShapeKind.REVIEWED)), then=Value("reviewed")),
                When(Exists(shapes), then=Value("annotated")),
                default=Value("new"),
            ),
            call=Coalesce(predicted("call"), Value("")),
            reason=predicted("reason"),
            score=predicted("score"),
        )
    )


def describe_slides(project: Project, user: User, ids: Sequence[int]) -> list[Any]:
    """These slides in this order, each with its facts."""
    facts = {name: F(name) for name in ("shape_count", "state", "call", "reason", "score")}
    slides = _with_facts(project, user).filter(pk__in=ids).select_related("case").annotate(**facts).in_bulk()
    return [slides[pk] for pk in ids if pk in slides]


def slide_ids(project: Project, user: User, query: Mapping[str, Any]) -> QuerySet[Any]:
    """Ids alone, since a database works out the columns of the rows that a later page skips, too."""
    slides = _with_facts(project, user).filter(slides_matching(query.get("q", ""))).values_list("pk", flat=True)
    for parameter, field in FILTERS.items():
        if value := query.get(parameter, "").replace("\0", ""):
            slides = slides.filter(**{field: "" if value == NONE else value})
    sort = query.get("sort", "")
    key = SORTS.get(sort.removeprefix("-"), SORTS["name"])
    return slides.order_by(key.desc(nulls_last=True) if sort.startswith("-") else key.asc(nulls_last=True), "id")
