"""Adding views to a person's trace."""

from typing import Any

import shapely
from django.db import transaction
from django.db.models import QuerySet

from annotations.shapes.editing import fit_to_slide
from annotations.shapes.geometry import from_geojson, to_geojson
from annotations.shapes.models import ShapeKind
from annotations.traces.models import Trace
from coverslip.accounts.models import User
from coverslip.slides.models import Slide


def own_traces(slide: Slide, user: User) -> QuerySet[Trace]:
    return Trace.objects.filter(slide=slide, user=user).order_by("power")


@transaction.atomic
def add_view(*, slide: Slide, user: User, power: int, area: Any) -> None:
    """Join a view to her trace. The same view again changes nothing."""
    view = fit_to_slide(from_geojson(area), ShapeKind.REVIEWED, slide)
    trace, is_new = Trace.objects.select_for_update().get_or_create(
        slide=slide, user=user, power=power, defaults={"area": to_geojson(view)}
    )
    if is_new:
        return
    joined = shapely.union(from_geojson(trace.area), view)
    trace.area = to_geojson(fit_to_slide(joined, ShapeKind.REVIEWED, slide))
    trace.save(update_fields=["area"])
