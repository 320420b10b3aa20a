"""Every page and list with 7,000 slides, 200,000 shapes and 2,000,000 findings, all synthetic, and with a hundredth.

python -m benchmarks.large_project FOLDER [--sqlite] [--template T] [--only PATTERN] [--rounds]
"""

import argparse
import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil
from django.db import connection, transaction

from benchmarks.harness import environment_for, report
from coverslip_site.startup import set_up_django
from tests.support.rig.services import Postgres

if TYPE_CHECKING:
    from tests.support.large.walking import Walk

TEMPLATES = ("nail-histology", "malaria-film")
SLOWEST = 8


@contextmanager
def kept_postgres(folder: Path) -> Iterator[str]:
    """The settings spare the disk while it is filled. Those for queries are PostgreSQL's own."""
    server = Postgres("fsync=off", "full_page_writes=off", "max_wal_size=4GB", under=folder)
    kept = folder / "postgres"
    data = server.folder / "data"
    if kept.exists():
        data.rename(server.folder / "unused")
        kept.rename(data)
    with server:
        try:
            yield server.url()
        finally:
            connection.close()
            server.process.terminate()
            server.process.wait()
            data.rename(kept)


def filled(folder: Path, template: str, copies: int) -> Any:
    """The `Names` of a project of this size, which is filled unless an earlier run left one."""
    from tests.support.large.filling import fill
    from tests.support.large.seed import Size

    stored = folder / f"{template}-{copies}.json"
    if not stored.exists():
        size = Size(slides=70, shapes_a_slide=40, findings_a_prediction=143, rounds=12, people=11, copies=copies)
        started = time.perf_counter()
        with connection.cursor() as cursor:
            postgres = connection.vendor == "postgresql"
            # Checking each of the copies' foreign keys would take longer than writing them.
            cursor.execute("SET session_replication_role = replica" if postgres else "PRAGMA foreign_keys = OFF")
            names = fill(f"{template} {copies} {time.time():.0f}", template, size)
            if postgres:  # as autovacuum has long done in a project that grew over months
                cursor.execute("VACUUM (ANALYZE, INDEX_CLEANUP OFF)")
        connection.close()
        stored.write_text(json.dumps(names))
        print(f"Filled {stored.stem} in {time.perf_counter() - started:.0f} s", file=sys.stderr)
    return json.loads(stored.read_text())


def cpu_clock() -> Callable[[], float]:
    """A clock of the processor time of this process and its PostgreSQL backend, without parallel workers."""
    if connection.vendor != "postgresql":
        return time.process_time
    connection.ensure_connection()
    backend = psutil.Process(connection.connection.get_backend_pid())
    return lambda: time.process_time() + sum(backend.cpu_times()[:2])


def start_a_round(project_id: int) -> dict[str, float]:
    """Leaves the project as it was. On SQLite, everybody's saves wait for as long as a transaction lasts."""
    from coverslip.projects.models import Project
    from training.predictions.scheduling import request_predictions
    from training.rounds.lifecycle import start_round

    project = Project.objects.get(pk=project_id)
    times_in_a_transaction = []

    def record(execute: Callable[..., Any], *query: Any) -> Any:
        if connection.in_atomic_block:
            times_in_a_transaction.append(time.perf_counter())
        return execute(*query)

    started = time.perf_counter()
    with connection.execute_wrapper(record):
        round_ = start_round(project=project, by=None, preset="standard")
    ended = time.perf_counter()
    with transaction.atomic():
        first = project.versions.earliest("number")
        project.versions.create(round=round_, number=round_.number, card=first.card, evaluation=first.evaluation)
        request_predictions(project, parent=round_.job)
        transaction.set_rollback(True)
    queued = time.perf_counter()
    round_.delete()
    round_.job.delete()
    return {
        "starting_s": round(ended - started, 2),
        "of_which_locked_s": round(ended - times_in_a_transaction[0], 2),
        "queueing_predictions_s": round(queued - ended, 2),
    }


def rows_of_times(large: "Walk", small: "Walk") -> dict[str, dict[str, int]]:
    """A row for each visit in the large project, slowest first."""
    from tests.support.large.walking import title

    rows = {}
    for key in sorted(large.visits, key=lambda key: large.visits[key].slower_ms, reverse=True):
        row = {name: round(value) for name, value in asdict(large.visits[key]).items()}
        small_visit = small.visits.get(key) or small.visits[key[:4]]  # its list may have only one page
        row["small_ms"] = round(small_visit.ms)
        rows[title(key)] = row
    return rows


def measure(folder: Path, template: str, options: argparse.Namespace) -> dict[str, Any]:
    from annotations.shapes.models import Revision
    from coverslip.jobs.models import Job
    from coverslip.slides.models import Slide
    from tests.support.large.walking import AIM_MS, Walk
    from training.gallery.models import GalleryObject
    from training.predictions.models import Finding
    from training.rounds.jobs import FORECAST

    small_names = filled(folder, template, 1)
    large_names = filled(folder, template, options.copies)
    Job.objects.filter(kind=FORECAST.name).delete()  # an earlier run's
    small = Walk(small_names, only=options.only, cpu_seconds=cpu_clock())
    large = Walk(large_names, only=options.only, cpu_seconds=cpu_clock())
    rows = rows_of_times(large, small)
    (folder / f"{template}-times.json").write_text(json.dumps(rows, indent=1))
    project_id = large_names["projects"][""]
    slides = Slide.objects.filter(project=project_id)
    over = sum(max(row["first_ms"], row["ms"]) > AIM_MS for row in rows.values())
    return {
        "slides": slides.count(),
        "shapes": Revision.objects.live().filter(slide__in=slides).count(),
        "findings": Finding.objects.filter(prediction__slide__in=slides).count(),
        "sightings": GalleryObject.objects.filter(slide__in=slides).count(),
        "routes": len({key[1] for key in large.visits}),
        "requests": len(rows),
        "median_ms": sorted(row["ms"] for row in rows.values())[len(rows) // 2],
        "over_the_aim": over,
        "slowest": {name: json.dumps(row) for name, row in list(rows.items())[:SLOWEST]},
        "writes": {name: json.dumps(row) for name, row in rows.items() if "PUT " in name or "POST " in name},
        "more_queries": {name: counts for name, counts in large.grown_from(small).items() if "<" in name},
        "not_reached": large.unreached,
        "round": start_a_round(project_id) if options.rounds else None,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the database, 5 GB; what an earlier run filled is used again")
    parser.add_argument("--sqlite", action="store_true")
    parser.add_argument("--template", choices=TEMPLATES, help="instead of both")
    parser.add_argument("--only", default="", help="a regular expression for the routes")
    parser.add_argument("--copies", type=int, default=100, help="of 70 slides")
    parser.add_argument("--rounds", action="store_true", help="also time starting a round")
    options = parser.parse_args()
    folder = options.folder.absolute() / ("sqlite" if options.sqlite else "postgresql")
    folder.mkdir(parents=True, exist_ok=True)
    templates = [options.template] if options.template else TEMPLATES
    database = nullcontext("") if options.sqlite else kept_postgres(folder)
    with database as url:
        os.environ.update(environment_for(folder / "home"), DATABASE_URL=url)
        set_up_django()
        from coverslip_ops.backup.schema import migrate

        migrate()
        from coverslip_site.processes.wsgi import preload_views

        preload_views()
        results = {template: measure(folder, template, options) for template in templates}
    report(database=folder.name, **results)


if __name__ == "__main__":
    main()
