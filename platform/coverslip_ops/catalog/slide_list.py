"""A project's slides with their state and call, filtered and sorted alike for the page, the API and the viewer."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.db.models import Case, Count, Exists, F, FilteredRelation, OuterRef, Q, QuerySet, Subquery, Value, When
from django.db.models.functions import Coalesce, Lower

from annotations.shapes.models import Revision, ShapeKind
from annotations.teamwork.list_filters import TASK_FILTERS, tasks_matching
from coverslip.accounts.models import User
from coverslip.projects.access import visible
from coverslip.projects.models import Project
from coverslip.slides.detail_filters import cases_by_details, is_detail_filter
from coverslip.slides.models import HIDES_PREDICTIONS, Slide
from coverslip.slides.names import shown_name
from coverslip.slides.search import slides_matching, slides_of_case
from training.methods.calls.rule import NOT_ASKED

STATES = {"new": "Not started", "annotated": "Annotated", "reviewed": "Has fully annotated regions"}
SORTS: dict[str, F | Lower] = {
    "name": Lower("shown_name"),
    "case": Lower("shown_case"),
    "state": F("shape_count"),
    "label": F("label"),
    "call": F("call"),
    "score": F("score"),
    "added": F("id"),
}
FILTERS = {
    "state": "state",
    "label": "label",
    "call": "call",
    "split": "case__split",
    "case": "case__key",
    "lab": "case__lab",
}
NONE = "none"  # as a filter's value, it finds the slides where the field is empty
STATUS_FIELDS = ("shape_count", "state", "call", "reason", "score", "judged")


def is_list_parameter(name: str) -> bool:
    """Whether `slide_ids` heeds a query parameter of this name."""
    return name in ("q", "sort", *FILTERS, *TASK_FILTERS) or is_detail_filter(name)


def sort_choices() -> list[str]:
    """The values of the parameter `sort`. A minus reverses the order."""
    choices = []
    for name in SORTS:
        choices += [name, f"-{name}"]
    return choices


def _slides_with_status(project: Project, user: User) -> QuerySet[Any]:
    """The user's slides with an alias for each of the `STATUS_FIELDS`. Only those that a query uses are computed.

    Calls and scores are the promoted version's, and are withheld where a slide is to be labelled blind.
    """
    shapes = Revision.objects.live().filter(slide=OuterRef("pk"))
    shape_counts = shapes.values("slide").annotate(count=Count("*")).values("count")
    promoted_id = project.versions.filter(promoted=True).values_list("pk", flat=True).first() or 0

    def predicted(field: str) -> Case:
        return Case(When(~HIDES_PREDICTIONS, then=F(f"verdict__{field}")))

    return (
        visible(user, Slide)
        .filter(project=project)
        .alias(verdict=FilteredRelation("predictions", condition=Q(predictions__version=promoted_id)))
        .alias(
            shape_count=Coalesce(Subquery(shape_counts), 0),
            state=Case(
                When(Exists(shapes.filter(kind=ShapeKind.REVIEWED)), then=Value("reviewed")),
                When(Exists(shapes), then=Value("annotated")),
                default=Value("new"),
            ),
            call=Coalesce(predicted("call"), Value("")),
            reason=predicted("reason"),
            judged=Q(verdict__score__isnull=False),
            score=Case(When(~HIDES_PREDICTIONS & ~Q(verdict__call=NOT_ASKED), then=F("verdict__score"))),
        )
    )


def load_slides_with_status(project: Project, user: User, ids: Sequence[int]) -> list[Any]:
    """These slides in this order, each with the `STATUS_FIELDS` as attributes."""
    status = {name: F(name) for name in STATUS_FIELDS}
    listed = _slides_with_status(project, user).filter(pk__in=ids).select_related("case", "project", "task__owner")
    slides = listed.annotate(**status).in_bulk()
    return [slides[pk] for pk in ids if pk in slides]


def slide_ids(project: Project, user: User, query: Mapping[str, Any]) -> QuerySet[Any]:
    """The ids of the slides that the query asks for, in its order.

    Only the ids, since a database also computes the columns of the rows that a later page skips.
    """
    slides = _slides_with_status(project, user).filter(slides_matching(query.get("q", ""), user))
    slides = slides.alias(shown_name=shown_name(user), shown_case=shown_name(user, "case__"))
    slides = slides.filter(cases_by_details(user, project, query, "case"))
    slides = slides.filter(tasks_matching(project, user, query))
    for parameter, field in FILTERS.items():
        value = query.get(parameter, "").replace("\0", "")
        if value and parameter == "case":  # "none" is a name like any other
            slides = slides.filter(slides_of_case(value, user))
        elif value == NONE:
            slides = slides.filter(**{field: ""})
        elif value:
            slides = slides.filter(**{field: value})
    sort = query.get("sort", "")
    key = SORTS.get(sort.removeprefix("-"), SORTS["name"])
    order = key.desc(nulls_last=True) if sort.startswith("-") else key.asc(nulls_last=True)
    return slides.order_by(order, "id").values_list("pk", flat=True)
