"""The page that shows samples of an outlining before anything is saved."""

from typing import Any, cast

import shapely
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_safe
from shapely.geometry.base import BaseGeometry

from annotations.import_export.models import AnnotationImport, ImportState
from annotations.shapes.geometry import from_geojson
from coverslip.jobs.stalls import lacks_worker
from coverslip.projects.access import fetch, visible
from coverslip.slides.crops import CropSquare
from coverslip.slides.models import Slide
from coverslip.web.pages import render_project_page, request_user
from training.assist.outline.bulk import OutliningPreview, Sample

SURROUNDINGS = 0.35  # of the object's size, on each side
MIN_SIDE_PX = 64


@require_safe
def outlining(request: HttpRequest, pk: int) -> HttpResponse:
    user = request_user(request)
    batch = fetch(user, AnnotationImport, pk, admin=True, related="job")
    if not batch.is_outlining:
        raise Http404
    if batch.state != ImportState.PENDING:
        return redirect("annotation-import", pk)
    context: dict[str, Any] = {"batch": batch, "job": batch.job, "no_worker": lacks_worker(batch.job)}
    if batch.preview and not batch.busy:
        preview = cast(OutliningPreview, batch.preview)
        slides = visible(user, Slide).in_bulk([sample["slide_id"] for sample in preview["samples"]])
        class_names = dict(batch.project.classes.values_list("pk", "name"))
        samples = [sample for sample in preview["samples"] if sample["slide_id"] in slides]
        context["samples"] = [_shown(sample, slides[sample["slide_id"]], class_names) for sample in samples]
        context["marks"] = sum(view["marks"] for view in preview["views"])
        context["slides"] = len(preview["views"])
    return render_project_page(request, batch.project, "outline/outlining.html", "files", **context)


def _shown(sample: Sample, slide: Slide, class_names: dict[int, str]) -> dict[str, Any]:
    mark = from_geojson(sample["mark"])
    outline = from_geojson(sample["outline"]) if sample["outline"] else shapely.Polygon()
    x0, y0, x1, y1 = (mark | outline).bounds
    side = max(x1 - x0, y1 - y0) * (1 + 2 * SURROUNDINGS)
    square = CropSquare.around(slide, (x0, y0, x1, y1), max(side, MIN_SIDE_PX))
    plane = "" if sample["plane"] is None else f"&plane={sample['plane']}"
    return {
        "slide": slide,
        "class_name": class_names.get(sample["class_id"], ""),
        "square": square,
        "picture": square.picture + plane,
        "mark": _path(mark if mark.area else mark.buffer(square.side / 60, 2)),
        "outline": _path(outline),
    }


def _path(area: BaseGeometry) -> str:
    """As the `d` of an SVG path."""
    rings = []
    for ring in shapely.get_rings(shapely.get_parts(area)):
        rings.append("M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in ring.coords) + "Z")
    return "".join(rings)
