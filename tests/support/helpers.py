"""Synthetic pictures, and short ways to do what people do."""

import itertools
import os
import shutil
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import numpy as np
import pytest
import pyvips
import shapely
from django.db import connection
from PIL import Image

from annotations.shapes.editing import save_shape
from annotations.shapes.geometry import to_geojson
from coverslip.imaging.sources import Source
from coverslip.jobs.claiming import claim
from coverslip.jobs.models import Job
from coverslip.jobs.runner import Run
from coverslip.jobs.waiting import wait_for
from coverslip.records import to_json
from coverslip.slides.importer import import_slide
from coverslip.slides.manifest import ManifestRow
from coverslip.slides.names import with_names
from training.rounds.lifecycle import start_round

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared" / "data"
SHORT_TRAINING = ROOT / "tests" / "short_training"
CHROMIUM = shutil.which("chromium-headless-shell") or shutil.which("chromium")  # the first is faster
PINK, DARK, GLASS = (226, 170, 210), (90, 20, 90), (240, 240, 238)
_seeds = itertools.count()


def picture(width, height, dark=(), ground=PINK):
    """A plain ground with dark boxes (x0, y0, x1, y1). A little noise makes every picture's bytes differ."""
    pixels = np.empty((height, width, 3), np.uint8)
    pixels[:] = ground
    for x0, y0, x1, y1 in dark:
        pixels[y0:y1, x0:x1] = DARK
    pixels[:8, :8] += np.random.default_rng(next(_seeds)).integers(0, 2, (8, 8, 3), np.uint8)
    return pixels


def save_png(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, compress_level=1)
    return path


def save_pyramid(path, pixels, mpp=0.25):
    options = {"tile": True, "pyramid": True, "compression": "deflate", "xres": 1000 / mpp, "yres": 1000 / mpp}
    pyvips.Image.new_from_array(pixels, interpretation="srgb").tiffsave(str(path), resunit="cm", **options)
    return path


def add_slide(project, name, pixels, **row):
    with tempfile.TemporaryDirectory() as folder:
        source = Source(save_png(Path(folder) / f"{name}.png", pixels))
        return import_slide(project=project, source=source, row=ManifestRow(**row), by=None)[0]


def class_id(project, name):
    return project.classes.get(name=name).pk


def draw(slide, by, name, box, kind="outline", **options):
    """A rectangle of a class; `name` None is a reviewed region."""
    classed = {"class_id": class_id(slide.project, name), "kind": kind} if name else {"kind": "reviewed"}
    geometry = to_geojson(shapely.box(*box))
    return save_shape(slide=slide, shape_id=uuid.uuid4(), base_version=0, geometry=geometry, by=by, **classed | options)


def annotated_slide(project, by, name, split="", dark=((100, 100, 160, 130),), **row):
    """Dark boxes outlined as tinea, and the whole slide reviewed."""
    slide = add_slide(project, name, picture(400, 300, dark), split=split, **row)
    for box in dark:
        draw(slide, by, "tinea", box)
    draw(slide, by, None, (0, 0, 400, 300))
    return slide


def named(stored):
    """Stored text, JSON or a record, as a command would show it."""
    return with_names(to_json(stored), None)


def quietly(fraction, message="", curves=None):
    """A method's reporter, where nobody listens."""


def work():
    """Run every waiting job, as a worker would."""
    while job := claim(Job.objects.all()):
        Run(job).execute()


def train(project, method="darkness", **options):
    started = start_round(project=project, by=None, method=method, **options)
    wait_for(started.job)
    return project.versions.get(round=started)


def at_once(*actions):
    """Run each on its own thread and database connection. Returns what each returned or raised."""
    barrier = Barrier(len(actions))

    def run(action):
        barrier.wait()
        try:
            return action()
        except Exception as error:
            return error
        finally:
            connection.close()

    with ThreadPoolExecutor(len(actions)) as pool:
        return list(pool.map(run, actions))


def require(present, reason):
    """Skip a test that lacks something, except in CI."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def install_methods(folder, entry_points):
    """Leave in `folder` what installing a package with these methods would leave on the import path."""
    (info := folder / "lab_methods-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: lab-methods\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(entry_points)
    return folder
