"""The density map, the hot spot and the viewer's figures on a synthetic slide of 24 x 16 mm with 500,000 cells.

COVERSLIP_HOME=EMPTY_FOLDER python -m benchmarks.density
"""

import time
import uuid
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely
from django.core.management import call_command

from annotations.shapes.geometry import to_geojson
from benchmarks.harness import report
from coverslip_site.startup import set_up_django

if TYPE_CHECKING:
    from coverslip.slides.models import Slide

WIDTH = 12_000
HEIGHT = 8000
MPP = 2
CELLS = 500_000
CELL_RADIUS_PX = 2.5
CELLS_AT_ONCE = 10_000
CORRECTIONS = 200


def crowded_slide() -> "Slide":
    from tests.support.cards import synthetic_card
    from tests.support.general import cells_project
    from tests.support.helpers import add_slide, picture
    from training.methods.interface import Plan
    from training.methods.registry import get_method
    from training.methods.results import Evaluation
    from training.predictions.models import Finding, Prediction
    from training.versions.models import ModelVersion

    project = cells_project(method="cells")
    slide = add_slide(project, "crowded", picture(WIDTH, HEIGHT), mpp=MPP)
    plans = {get_method(project.method).calling_part.name: Plan("It is not trained.", 0)}
    card = replace(
        synthetic_card(project), plans=plans, targets=[cell_type.name for cell_type in project.classes.all()]
    )
    version = ModelVersion.objects.create(
        project=project, number=1, card=card, evaluation=Evaluation([]), promoted=True
    )
    prediction = Prediction.objects.create(
        slide=slide, version=version, scale=1, levels=1, regions=1, regions_done=1, call="not asked", score=0
    )
    cell_type = project.classes.all()[0]
    random = np.random.default_rng(0)
    for _ in range(CELLS // CELLS_AT_ONCE):
        centres = np.asarray(shapely.points(random.uniform((5, 5), (WIDTH - 5, HEIGHT - 5), (CELLS_AT_ONCE, 2))))
        findings = []
        for outline in shapely.set_precision(shapely.buffer(centres, CELL_RADIUS_PX, quad_segs=3), 0.01):
            box = dict(zip(("x0", "y0", "x1", "y1"), outline.bounds, strict=True))
            geometry = to_geojson(outline)
            findings.append(Finding(prediction=prediction, shape_class=cell_type, score=0.9, geometry=geometry, **box))
        Finding.objects.bulk_create(findings, batch_size=500)
    return slide


def processor_time(work: Callable[[], Any]) -> float:
    started = time.process_time()
    work()
    return round(time.process_time() - started, 2)


def main() -> None:
    from annotations.shapes.editing import save_shape
    from coverslip.accounts.models import User
    from coverslip.slides.models import Slide
    from training.density.slide_density import SlideDensity
    from training.measurements.selection import measure_selection

    call_command("migrate", verbosity=0)
    slide = Slide.objects.first() or crowded_slide()
    user, _ = User.objects.get_or_create(username="benchmark")
    requests = {
        "map_s": lambda: SlideDensity(slide, user, []).map(None),
        "hot_spot_s": lambda: SlideDensity(slide, user, []).hot_spot(1),
        "one_mm2_s": lambda: measure_selection(slide, user, shapely.box(3000, 3000, 3500, 3500)),
        "whole_slide_s": lambda: measure_selection(slide, user),
    }
    first = {name: processor_time(request) for name, request in requests.items()}
    class_id = slide.project.classes.all()[1].pk
    for x, y in np.random.default_rng(1).uniform(0, (WIDTH, HEIGHT), (CORRECTIONS, 2)):
        point: dict[str, Any] = {"kind": "point", "geometry": to_geojson(shapely.Point(x, y)), "class_id": class_id}
        save_shape(slide=slide, shape_id=uuid.uuid4(), base_version=0, by=user, **point)
    report(first=first, after_corrections={name: processor_time(request) for name, request in requests.items()})


if __name__ == "__main__":
    set_up_django()
    main()
