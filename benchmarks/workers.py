"""One worker on one core against two on two, predicting the same synthetic slides through PostgreSQL and Redis.

python -m benchmarks.workers FOLDER [--slides 12]
"""

import argparse
import os
import time
from pathlib import Path

from benchmarks.harness import report
from tests.support.rig.browser import Browser
from tests.support.rig.site import Site, site_in

PREDICTED = "SELECT count(*) FROM training_prediction WHERE call <> ''"
FINDINGS = "SELECT count(*) FROM training_finding"


def count(site: Site, query: str) -> int:
    return site.rows(query)[0][0]


def time_batch(site: Site, admin: Browser, slides: list[int], cores: list[int], mpp: float) -> dict[str, float]:
    """Includes the workers' start, with their loading of torch and the model."""
    for slide in slides:  # another pixel size drops a slide's prediction and asks for a new one
        status, _ = admin.insist("PATCH", f"slides/{slide}/", {"mpp": mpp})
        assert status == 200
    began = time.perf_counter()
    predicted_before = count(site, PREDICTED)
    workers = [site.start("worker", "--queues", "predict", before=["taskset", "-c", core]) for core in cores]
    while site.rows("SELECT id FROM jobs_job WHERE state IN ('queued', 'running') LIMIT 1"):
        time.sleep(0.5)
    seconds = time.perf_counter() - began
    for worker in workers:
        worker.kill()
    predicted = count(site, PREDICTED) - predicted_before
    return {"seconds": round(seconds, 1), "slides": predicted, "findings": count(site, FINDINGS)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--slides", type=int, default=12)
    options = parser.parse_args()
    cores = sorted(os.sched_getaffinity(0))
    with site_in(options.folder, cluster=True) as site:
        seeded = site.seed(people=0, slides=options.slides, repeats=10, cases=0)
        admin = Browser(site.port, seeded["admin"])
        slides = [slide["id"] for slide in seeded["slides"]]
        site.run("train", "Synthetic", "--preset", "quick")
        site.start_web()
        two = time_batch(site, admin, slides, cores[:2], 0.27431)  # first, so that cold caches count against them
        one = time_batch(site, admin, slides, cores[:1], 0.27432)
        report(one=one, two=two, ratio=round(one["seconds"] / two["seconds"], 2))


if __name__ == "__main__":
    main()
