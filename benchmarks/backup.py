"""Time and memory of backup, restore and doctor for a large table, and how long saves wait during the backup.

python -m benchmarks.backup [--findings N] [--tiles N]. All data is synthetic.
"""

import argparse
import json
import math
import os
import random
import sqlite3
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

from PIL import Image

from benchmarks.harness import Measured, coverslip, environment_for, report
from coverslip_site.startup import set_up_django
from tests.support.rig.services import Postgres

VERTICES = 24
AT_ONCE = 1000


def fill(home: Path, findings: int, tiles: int) -> None:
    """One prediction gets them all, since neither the tables' nor the files' code cares whose they are."""
    picture = home.with_name("slide.png")
    Image.new("RGB", (64, 64)).save(picture)
    coverslip(home, "create-project", "Large", "--template", "nail-histology")
    coverslip(home, "import-slides", "Large", picture)
    os.environ.update(environment_for(home))
    set_up_django()
    from django.db import connection, transaction

    from coverslip.slides.models import Slide
    from coverslip.storage.checksums import record_checksums
    from tests.support.cards import synthetic_card
    from training.methods.results import Evaluation
    from training.methods.resume_checks import FITTED_FILE

    slide = Slide.objects.get()
    rng = random.Random(0)
    version = slide.project.versions.create(number=1, card=synthetic_card(slide.project), evaluation=Evaluation([]))
    part_folder = version.folder / "segmenter"
    part_folder.mkdir(parents=True)
    (part_folder / FITTED_FILE).touch()  # doctor takes a version without a finished part for damaged
    prediction = version.predictions.create(slide=slide, scale=1, levels=1, regions=1, call="positive")
    prediction.folder.mkdir(parents=True)
    for number in range(tiles):
        (prediction.folder / f"{number}.png").write_bytes(rng.randbytes(3000))
    for folder in (version.folder, prediction.folder):
        record_checksums(folder)
    angles = [vertex * math.tau / VERTICES for vertex in range(VERTICES)]
    ring = [(9 * math.cos(angle), 9 * math.sin(angle)) for angle in angles]
    class_id = slide.project.classes.all()[0].pk

    def row() -> tuple[Any, ...]:
        x = rng.uniform(9, 1e5)
        y = rng.uniform(9, 6e4)
        points = [[round(x + dx, 2), round(y + dy, 2)] for dx, dy in (*ring, ring[0])]
        geometry = json.dumps({"type": "Polygon", "coordinates": [points]})
        return prediction.pk, class_id, rng.random(), geometry, x, y, x + 9, y + 9

    columns = "prediction_id, shape_class_id, score, geometry, x0, y0, x1, y1, faint"
    with transaction.atomic(), connection.cursor() as cursor:
        for done in range(0, findings, AT_ONCE):
            rows = [row() for _ in range(min(AT_ONCE, findings - done))]
            cursor.executemany(f"INSERT INTO training_finding ({columns}) VALUES ({'%s, ' * 8}0)", rows)
    connection.close()


def backup_while_saving(home: Path, folder: Path) -> tuple[Measured, float]:
    """Returns the backup's figures, and the longest time that a small write took, of twenty a second."""
    done = threading.Event()
    waits = []

    def keep_saving() -> None:
        with closing(sqlite3.connect(home / "coverslip.sqlite3", timeout=60, isolation_level=None)) as database:
            while not done.wait(0.05):
                started = time.perf_counter()
                database.execute("UPDATE slides_slide SET edits = edits + 1")
                waits.append(time.perf_counter() - started)

    saver = threading.Thread(target=keep_saving)
    saver.start()
    try:
        measured = coverslip(home, "backup", folder)
    finally:
        done.set()
        saver.join()
    return measured, round(max(waits), 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--findings", type=int, default=2_000_000)
    parser.add_argument("--tiles", type=int, default=20_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, Postgres() as postgres:
        home = Path(name, "home")
        folder = Path(name, "backup")
        url = postgres.new_database()
        with ProcessPoolExecutor(1) as pool:  # a child's peak memory starts from its parent's
            pool.submit(fill, home, options.findings, options.tiles).result()
        first, longest_save = backup_while_saving(home, folder)
        steps = {
            "backup": first,
            "second_backup": coverslip(home, "backup", folder),
            "doctor": coverslip(home, "doctor"),
            "restore": coverslip(Path(name, "sqlite"), "restore", folder),
            "restore_on_postgresql": coverslip(Path(name, "postgres"), "restore", folder, database_url=url),
            "backup_of_postgresql": coverslip(Path(name, "postgres"), "backup", folder, database_url=url),
        }
        figures = {step: {"seconds": run.seconds, "peak_mb": run.peak_mb} for step, run in steps.items()}
        backup_bytes = sum(path.stat().st_size for path in folder.rglob("*"))
        report(
            **vars(options),
            database_mb=round((home / "coverslip.sqlite3").stat().st_size / 1e6),
            backup_mb=round(backup_bytes / 1e6),
            longest_save_seconds=longest_save,
            **figures,
        )


if __name__ == "__main__":
    main()
