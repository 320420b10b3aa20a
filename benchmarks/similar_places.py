"""How many of the first 20 similar places are of the example's class, from one example and with no answers.

python -m benchmarks.similar_places hyphae|platelets HOME [--splits test] [--examples 30]    (HOME is a new folder)

The images of the splits become the training slides of a project without any shapes. The examples are a random sample of
their objects that have at least 200 pixels and do not touch the image's edge. A place is a hit if its point lies within
3 pixels of a hypha's mask, or in a platelet's box, and not on the example itself. Fewer than 20 places count as misses.
"""

import argparse
import csv
import os
import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from PIL import Image
from shapely.geometry.base import BaseGeometry

from benchmarks.cells import manifest_rows, read_marks
from benchmarks.harness import FUNGI, NOMINAL_MPP, SHARED, coverslip, environment_for, report
from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import trace
from coverslip_site.startup import set_up_django

PLACES = 20
MIN_AREA_PX = 200
EDGE_PX = 3
HYPHA = 255
LONG = 2.5  # length over width


@dataclass(frozen=True)
class Subject:
    folder: Path
    template: str
    kind: str
    slack_px: float
    import_options: tuple[object, ...] = ()


SUBJECTS = {
    "hyphae": Subject(FUNGI, "nail-histology", "outline", 3, ("--mpp", NOMINAL_MPP)),
    "platelets": Subject(SHARED / "data" / "blood-cells", "cells", "box", 0),
}


def objects_in(subject: Subject, file: str) -> list[BaseGeometry]:
    if subject.kind == "box":
        return list(read_marks(subject.folder, file).of("Platelets"))
    mask = np.asarray(Image.open(subject.folder / "masks" / file).convert("L")) == HYPHA
    return list(trace(mask.astype(np.float32), 0.5, Window(0, 0, mask.shape[1], mask.shape[0])))


def import_images(home: Path, subject: Subject, rows: list[dict[str, str]]) -> None:
    targets = ["--targets", "wanted"] if subject.kind == "outline" else []
    coverslip(home, "create-project", "similar", "--template", subject.template, "--classes", "wanted,other", *targets)
    with tempfile.TemporaryDirectory() as folder:
        manifest = Path(folder) / "manifest.csv"
        with manifest.open("w", newline="") as file:
            csv.writer(file).writerows(
                [("file", "case", "split"), *((row["file"], row["case"], "train") for row in rows)]
            )
        images = [subject.folder / "images" / row["file"] for row in rows]
        coverslip(home, "import-slides", "similar", *images, "--manifest", manifest, *subject.import_options)


def is_long(geometry: BaseGeometry) -> bool:
    assert isinstance(geometry, shapely.Polygon)
    width = 2 * shapely.maximum_inscribed_circle(geometry).length
    return bool(2 * shapely.minimum_bounding_radius(geometry) >= LONG * width)


def first_places(slide: Any, geometry: BaseGeometry, kind: str, user: Any) -> tuple[list[Any], float]:
    """The places, and the processor seconds of the search. The slides are indexed first, if it asks for that."""
    from annotations.shapes.geometry import to_geojson
    from coverslip.jobs.waiting import wait_for
    from training.assist.similar.scheduling import request_index
    from training.assist.similar.search import search
    from training.assist.similar.services import Example, SearchQuestion

    project = slide.project
    example = Example(slide.pk, project.classes.get(name="wanted").pk, kind, to_geojson(geometry))
    started = time.process_time()
    matches = search(SearchQuestion(user.pk, example, PLACES))
    if matches.searched == project.slides.count():
        return matches.places, time.process_time() - started
    request_index(project, matches.level)
    wait_for(project.jobs.first())
    return first_places(slide, geometry, kind, user)


def measure(subject: Subject, count: int) -> dict[str, object]:
    from coverslip.accounts.models import User
    from coverslip.slides.models import Slide

    user = User.objects.create(username="benchmark", is_superuser=True)
    slides = Slide.objects.in_bulk()
    objects = {slide.pk: objects_in(subject, slide.name) for slide in slides.values()}
    examples = []
    for slide in slides.values():
        inside = shapely.box(EDGE_PX, EDGE_PX, slide.width - EDGE_PX, slide.height - EDGE_PX)
        examples += [
            (slide, found) for found in objects[slide.pk] if found.area >= MIN_AREA_PX and inside.covers(found)
        ]
    sample = [examples[number] for number in np.random.default_rng(0).permutation(len(examples))[:count]]

    shares = []
    distinct = []
    seconds = []
    in_other_cases = []
    for slide, geometry in sample:
        places, spent = first_places(slide, geometry, subject.kind, user)
        hits = []
        for place in places:
            near = shapely.dwithin(objects[place.slide_id], shapely.Point(place.x, place.y), subject.slack_px)
            found = [objects[place.slide_id][number] for number in np.flatnonzero(near)]
            is_hit = bool(found) and found[0] is not geometry
            if is_hit:
                hits.append((place.slide_id, found[0]))
            if slides[place.slide_id].case_id != slide.case_id:
                in_other_cases.append(is_hit)
        shares.append(len(hits) / PLACES)
        distinct.append(len(set(hits)))
        seconds.append(spent)
    of_long = [share for share, (_, geometry) in zip(shares, sample, strict=True) if is_long(geometry)]
    return {
        "slides": len(slides),
        "objects": sum(map(len, objects.values())),
        "examples": len(sample),
        "mean_share_of_hits": round(statistics.mean(shares), 3),
        "quartiles": statistics.quantiles(shares),
        "long_examples": len(of_long),
        "mean_share_from_long_examples": round(statistics.mean(of_long), 3) if of_long else None,
        "share_of_hits_among_places_of_other_cases": round(statistics.mean(in_other_cases), 3),
        "mean_distinct_objects": round(statistics.mean(distinct), 1),
        "median_processor_seconds_of_a_search": round(statistics.median(seconds), 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subject", choices=SUBJECTS)
    parser.add_argument("home", type=Path)
    parser.add_argument("--splits", nargs="+", default=["test"], help="leave test out while tuning")
    parser.add_argument("--examples", type=int, default=30)
    options = parser.parse_args()
    subject = SUBJECTS[options.subject]
    rows = []
    for split in options.splits:
        rows += manifest_rows(subject.folder, split)
    import_images(options.home, subject, rows)
    os.environ.update(environment_for(options.home))
    set_up_django()
    report(subject=options.subject, splits=options.splits, **measure(subject, options.examples))


if __name__ == "__main__":
    main()
