"""A project's slides with their state and call, filtered and sorted alike for the page, the API and the viewer."""

from collections.abc import Mapping
from typing import Any

from django.db.models import Case, Count, Exists, F, OuterRef, Q, QuerySet, Subquery, Value, When
from django.db.models.functions import Coalesce, Lower

from annotations.models import Kind, Revision
from coverslip.accounts.models import User
from coverslip.projects.access import visible
from coverslip.projects.models import Project
from coverslip.slides.models import HIDES_PREDICTIONS, Slide
from training.models import Prediction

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


def list_slides(project: Project, user: User, query: Mapping[str, Any]) -> QuerySet[Any]:
    """Calls and scores are the promoted version's, and are withheld where a slide is to be labelled blind."""
    shapes = Revision.objects.live().filter(slide=OuterRef("pk"))
    promoted = Prediction.objects.filter(slide=OuterRef("pk"), version__promoted=True)

    def predicted(field: str) -> Case:
        return Case(When(~HIDES_PREDICTIONS, then=Subquery(promoted.values(field))))

    slides = (
        visible(user, Slide)
        .filter(project=project)
        .select_related("case")
        .annotate(
            shape_count=Coalesce(Subquery(shapes.values("slide").annotate(count=Count("id")).values("count")), 0),
            state=Case(
                When(Exists(shapes.filter(kind=Kind.REVIEWED)), then=Value("reviewed")),
                When(Exists(shapes), then=Value("annotated")),
                default=Value("new"),
            ),
            call=Coalesce(predicted("call"), Value("")),
            reason=predicted("reason"),
            score=predicted("score"),
        )
    )
    if text := query.get("q", "").replace("\0", "").strip():
        slides = slides.filter(Q(name__icontains=text) | Q(case__name__icontains=text) | Q(case__lab__icontains=text))
    for parameter, field in FILTERS.items():
        if value := query.get(parameter, "").replace("\0", ""):
            slides = slides.filter(**{field: "" if value == NONE else value})
    sort = query.get("sort", "")
    key = SORTS.get(sort.removeprefix("-"), SORTS["name"])
    return slides.order_by(key.desc(nulls_last=True) if sort.startswith("-") else key.asc(nulls_last=True), "id")
