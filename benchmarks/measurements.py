"""Measuring 700 small synthetic images, and one with very many findings, which are written straight to the database.

python -m benchmarks.measurements HOME [--cells 500000]
"""

import argparse
import math
import os
import resource
import tempfile
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from PIL import Image

from annotations.shapes.geometry import to_geojson
from benchmarks.harness import coverslip, environment_for, processor_seconds, report
from coverslip_site.startup import set_up_django
from training.measurements.geometry.batches import in_batches

PROJECT = "measured"
SPACING_PX = 8
SMALL_PX = 64
CELL = shapely.get_coordinates(shapely.Point(0, 0).buffer(3, quad_segs=5))


def import_images(home: Path, slides: int, cells: int) -> None:
    coverslip(home, "create-project", PROJECT, "--template", "cells", "--classes", "small,large")
    with tempfile.TemporaryDirectory() as folder:
        for number in range(slides):
            side = SMALL_PX if number else SPACING_PX * math.ceil(math.sqrt(cells))
            image = Image.new("RGB", (side, side), (226, 170, 210))
            image.save(Path(folder) / f"{number:03}.jpg", comment=str(number))
        coverslip(home, "import-slides", PROJECT, folder, "--mpp", 1)


def add_version(project: Any) -> Any:
    from training.methods.calls.rule import CallRule
    from training.methods.inference.card import CARD_FORMAT, Card, ClassRecord
    from training.methods.interface import Plan
    from training.methods.results import Evaluation

    classes = [ClassRecord(row.pk, row.name, False, False, "", True) for row in project.classes.all()]
    names = ("targets", "finds_like", "stains", "learnt_from", "tuned_on", "seen_cases", "seen_slides")
    unused: dict[str, Any] = {name: [] for name in names}
    card = Card(
        format=CARD_FORMAT,
        method="cells",
        plans={"finder": Plan("", 0)},
        classes=classes,
        maps=[record.name for record in classes],
        mpp=None,
        call_rule=CallRule(0.5),
        libraries={},
        **unused,
    )
    return project.versions.create(number=1, card=card, evaluation=Evaluation([]), promoted=True, has_call_rule=True)


def add_findings(version: Any, slide: Any, count: int) -> None:
    from training.predictions.models import Finding

    layout = {"scale": 1, "levels": 1, "regions": 1, "regions_done": 1}
    prediction = version.predictions.create(slide=slide, call="not asked", score=0, **layout)
    class_ids = version.map_ids
    for batch in in_batches(range(count)):
        findings = []
        for index in batch:
            y, x = (SPACING_PX * (place + 0.5) for place in divmod(index, slide.width // SPACING_PX))
            geometry = {"type": "Polygon", "coordinates": [np.round(np.add(CELL, (x, y)), 2).tolist()]}
            box = {"x0": x - 3, "y0": y - 3, "x1": x + 3, "y1": y + 3}
            class_id = class_ids[index % 2]
            findings.append(Finding(prediction=prediction, shape_class_id=class_id, score=1, geometry=geometry, **box))
        Finding.objects.bulk_create(findings, 500)


def timed(action: Callable[[], object]) -> float:
    """Processor seconds, which hardly depend on what else the machine is doing."""
    started = time.process_time()
    action()
    return round(time.process_time() - started, 2)


def time_requests(project: Any, slide: Any, cells: int) -> dict[str, float]:
    from django.test import Client

    from annotations.shapes.editing import save_shape
    from coverslip.accounts.models import User
    from training.measurements.selection import measure_selection

    user = User.objects.create_superuser("admin")
    client = Client(HTTP_HOST="localhost")
    client.force_login(user)
    url = f"/projects/{project.pk}/measurements/?sort=-objects"
    assert "slides measured" not in client.get(url).text
    seconds = {"page": timed(lambda: client.get(url))}
    for name in ("slide_first", "slide_after_an_edit"):
        rejected = to_geojson(shapely.box(1, 1, 7, 7))
        save_shape(
            slide=slide,
            shape_id=uuid.uuid4(),
            base_version=0,
            kind="outline",
            geometry=rejected,
            by=user,
            origin="rejected",
        )
        seconds[name] = timed(lambda: measure_selection(slide, user))
    assert measure_selection(slide, user)["count"] == cells - 1
    seconds["region_of_10000_cells"] = timed(lambda: measure_selection(slide, user, shapely.box(0, 0, 800, 800)))
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("--slides", type=int, default=700)
    parser.add_argument("--cells", type=int, default=500_000)
    arguments = parser.parse_args()
    import_images(arguments.home, arguments.slides, arguments.cells)
    os.environ.update(environment_for(arguments.home))
    set_up_django()
    from coverslip.projects.lifecycle import find_project

    project = find_project(PROJECT)
    version = add_version(project)
    large, *others = project.slides.all()
    add_findings(version, large, arguments.cells)
    for slide in others:
        add_findings(version, slide, 10)
    before = processor_seconds()
    with tempfile.TemporaryDirectory() as out:
        command = coverslip(arguments.home, "measure", PROJECT, "--out", out)
    command_seconds = round(processor_seconds() - before, 1)
    seconds = time_requests(project, large, arguments.cells)
    report(
        objects=command.result["objects"],
        command={"processor_seconds": command_seconds, "peak_mb": command.peak_mb},
        processor_seconds=seconds,
        requests_peak_mb=round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024),
    )


if __name__ == "__main__":
    main()
