"""The gallery with 50,000 objects: synthetic rows on 200 synthetic fields, a fifth of them labelled shapes.

python -m benchmarks.gallery HOME [--pictures DIR]    (needs chromium)
"""

import argparse
import os
import tempfile
import time
import uuid
from pathlib import Path

import numpy as np
import shapely.affinity
from PIL import Image
from playwright.sync_api import Page, expect

from annotations.shapes.geometry import to_geojson
from benchmarks.browsing import chromium, signed_in_page
from benchmarks.harness import coverslip, environment_for, report
from benchmarks.served import serving
from benchmarks.viewer import RECORD_FRAMES
from coverslip_site.demo.films import make_film
from coverslip_site.startup import set_up_django

PROJECT, FIELDS, OBJECTS_A_FIELD, KEYS = "gallery", 200, 250, 100
PICTURES_IN = """() => {
    const wall = document.getElementById("wall").getBoundingClientRect();
    const inView = [...document.querySelectorAll(".thing")].filter((each) => {
        const box = each.getBoundingClientRect();
        return box.bottom > wall.top && box.top < wall.bottom;
    });
    return inView.length > 0 && inView.every((each) => each.querySelector("img")?.naturalWidth);
}"""


def build(home: Path) -> None:
    coverslip(home, "create-project", PROJECT, "--template", "malaria-film")
    films = [make_film(0, patient=patient) for patient in range(10)]
    with tempfile.TemporaryDirectory() as folder:
        for field in range(FIELDS):
            Image.fromarray(films[field % 10].pixels).save(
                Path(folder) / f"{field:03}.jpg", quality=90, comment=str(field)
            )
        coverslip(home, "import-slides", PROJECT, folder)
    os.environ.update(environment_for(home))
    set_up_django()
    from annotations.shapes.models import Revision, Shape
    from coverslip.projects.lifecycle import find_project
    from training.gallery.models import GalleryObject
    from training.measurements.cell_size import cell_size
    from training.measurements.count_cache import refresh_object_counts

    project, rng = find_project(PROJECT), np.random.default_rng(0)
    classes = {each.name: each for each in project.classes.all()}
    for field, slide in enumerate(project.slides.all()):
        cell_size(project, slide)  # as its prediction would have
        sightings, revisions, items = [], [], films[field % 10].items
        for index in range(OBJECTS_A_FIELD):
            item = items[index % len(items)]
            common = {"slide": slide, "shape_class": classes[item.name]}
            geometry = to_geojson(shapely.affinity.translate(item.geometry, *rng.uniform(-3, 3, 2)))
            shape = None if index % 5 else Shape(id=uuid.uuid4(), slide=slide)
            sightings.append(
                GalleryObject(shape=shape, geometry=geometry, version=1, edits=0, sureness=rng.random(), **common)
            )
            if shape:
                revisions.append(
                    Revision(shape=shape, version=1, sequence=0, kind="outline", geometry=geometry, **common)
                )
        Shape.objects.bulk_create(each.shape for each in revisions)
        Revision.objects.bulk_create(revisions)
        GalleryObject.objects.bulk_create(sightings)
    refresh_object_counts(project, project.slides.all())  # as a worker would have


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
        scrolling, jumps = frames(page), []
        for share in (0.9, 0.2, 0.6, 0.4, 0.99):
            started = time.perf_counter()
            page.evaluate("(share) => { wall.scrollTop = share * wall.scrollHeight; }", share)
            page.wait_for_timeout(40)
            jumps.append(seconds_until_pictures(page, started))
        frames(page)
        for _ in range(KEYS):
            page.keyboard.press("1")
            page.wait_for_timeout(200)
        labelling, started = frames(page), time.perf_counter()
        expect(page.locator("#save-state")).to_have_text("Saved")
        saved, tiles = round(time.perf_counter() - started, 2), page.locator(".thing").count()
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
