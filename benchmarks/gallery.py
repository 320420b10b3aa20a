"""The gallery with 50,000 objects: synthetic rows on 200 synthetic fields, a fifth of them labelled shapes.

python -m benchmarks.gallery HOME [--pictures DIR]    (needs chromium)
"""

import argparse
import os
import tempfile
import time
import uuid
from pathlib import Path
from typing import Any

import numpy as np
import shapely.affinity
from PIL import Image
from playwright.sync_api import Page, expect

from annotations.shapes.geometry import to_geojson
from benchmarks.browsing import chromium, signed_in_page
from benchmarks.harness import coverslip, environment_for, report
from benchmarks.served import serving
from benchmarks.viewer import RECORD_FRAMES
from coverslip_site.demo.films import Film, make_film
from coverslip_site.startup import set_up_django

PROJECT = "gallery"
FIELDS = 200
OBJECTS_A_FIELD = 250
KEYS = 100
PICTURES_IN = """() => {
    const grid = document.getElementById("grid").getBoundingClientRect();
    const inView = [...document.querySelectorAll("#grid .tile")].filter((tile) => {
        const box = tile.getBoundingClientRect();
        return box.bottom > grid.top && box.top < grid.bottom;
    });
    return inView.length > 0 && inView.every((tile) => tile.querySelector("img")?.naturalWidth);
}"""


def build(home: Path) -> None:
    coverslip(home, "create-project", PROJECT, "--template", "malaria-film")
    films = [make_film(0, patient=patient) for patient in range(10)]
    with tempfile.TemporaryDirectory() as folder:
        for field in range(FIELDS):
            image = Image.fromarray(films[field % 10].pixels)
            image.save(Path(folder) / f"{field:03}.jpg", quality=90, comment=str(field))
        coverslip(home, "import-slides", PROJECT, folder)
    os.environ.update(environment_for(home))
    set_up_django()
    from coverslip.projects.lifecycle import find_project
    from training.measurements.cell_size import cell_size
    from training.measurements.count_cache import refresh_object_counts

    project = find_project(PROJECT)
    rng = np.random.default_rng(0)
    for field, slide in enumerate(project.slides.all()):
        cell_size(project, slide)  # as its prediction would have
        add_objects(slide, films[field % 10], rng)
    refresh_object_counts(project, project.slides.all())  # as a worker would have


def add_objects(slide: Any, film: Film, rng: np.random.Generator) -> None:
    """Shifted copies of the film's objects. Every fifth is a drawn shape too."""
    from annotations.shapes.models import Revision, Shape
    from training.gallery.models import GalleryObject

    classes = {shape_class.name: shape_class for shape_class in slide.project.classes.all()}
    objects = []
    revisions = []
    for index in range(OBJECTS_A_FIELD):
        item = film.items[index % len(film.items)]
        shifted = shapely.affinity.translate(item.geometry, *rng.uniform(-3, 3, 2))
        common = {"slide": slide, "shape_class": classes[item.name], "geometry": to_geojson(shifted)}
        shape = None
        if index % 5 == 0:
            shape = Shape(id=uuid.uuid4(), slide=slide)
            revisions.append(Revision(shape=shape, version=1, sequence=0, kind="outline", **common))
        objects.append(GalleryObject(shape=shape, version=1, edits=0, sureness=rng.random(), **common))
    Shape.objects.bulk_create(revision.shape for revision in revisions)
    Revision.objects.bulk_create(revisions)
    GalleryObject.objects.bulk_create(objects)


def frames(page: Page) -> dict[str, float]:
    gaps = np.diff(page.evaluate("frameTimes.splice(0)"))
    return {"p95_ms": round(float(np.percentile(gaps, 95))), "worst_ms": round(float(gaps.max()))}


def seconds_until_pictures(page: Page, started: float) -> float:
    page.wait_for_function(PICTURES_IN)
    return round(time.perf_counter() - started, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path, help="a folder for the installation; an earlier run's is used again")
    parser.add_argument("--pictures", type=Path)
    options = parser.parse_args()
    if not options.home.exists():
        build(options.home)
    with serving(options.home) as site, chromium() as browser:
        page = signed_in_page(browser, site, bypass_csp=True)
        page.goto("/projects/1/jobs/")
        started = time.perf_counter()
        page.goto("/projects/1/gallery/?show=all")
        expect(page.locator("#selected")).to_contain_text(f"{FIELDS * OBJECTS_A_FIELD:,} objects", timeout=30_000)
        opening = seconds_until_pictures(page, started)
        page.evaluate(RECORD_FRAMES)
        page.mouse.move(680, 450)
        for _ in range(60):
            page.mouse.wheel(0, 240)
            page.wait_for_timeout(50)
        scrolling = frames(page)
        jumps = []
        for share in (0.9, 0.2, 0.6, 0.4, 0.99):
            started = time.perf_counter()
            page.evaluate("(share) => { grid.scrollTop = share * grid.scrollHeight; }", share)
            page.wait_for_timeout(40)
            jumps.append(seconds_until_pictures(page, started))
        frames(page)  # discards those of the jumps
        for _ in range(KEYS):
            page.keyboard.press("1")
            page.wait_for_timeout(200)
        labelling = frames(page)
        started = time.perf_counter()
        expect(page.locator("#save-state")).to_have_text("Saved")
        saved = round(time.perf_counter() - started, 2)
        tiles = page.locator("#grid .tile").count()
        if options.pictures:
            page.screenshot(path=options.pictures / "gallery.png")
    report(
        opening_s=opening,
        scrolling=scrolling,
        jumps_s=jumps,
        five_labels_a_second=labelling,
        saved_after_s=saved,
        tiles=tiles,
    )


if __name__ == "__main__":
    main()
