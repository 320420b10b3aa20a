"""How long the report of a study takes, and `coverslip agreement` on a million synthetic votes.

python -m benchmarks.study_speed
"""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.harness import coverslip, report
from coverslip.tables.writer import write_table
from tests.support.simulated_studies import Population

SHAPES = {"report": (74, 11), "million_votes": (100_000, 10), "million_votes_of_many_readers": (5000, 200)}


def write_tables(folder: Path, cases: int, readers: int) -> None:
    rng = np.random.default_rng(0)
    population = Population()
    study = population.draw(rng, population.skills(rng, readers), cases)
    votes = (vote[:3] for vote in study.votes)
    scores = ((case, "model", score) for case, score in study.models[0].scores.items())
    tables = {
        "votes": (["case", "reader", "answer"], votes),
        "truth": (["case", "truth"], study.truth.items()),
        "scores": (["case", "model", "score"], scores),
    }
    for name, (header, rows) in tables.items():
        with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            write_table(file, header, rows)


def main() -> None:
    """Each time is the whole command, from its start to the report on disk, with truth and a model."""
    figures = {}
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1) as writer:
        folder = Path(scratch)
        html = folder / "report.html"
        arguments = [folder / "votes.csv", "--truth", folder / "truth.csv", "--scores", folder / "scores.csv"]
        for name, (cases, readers) in {"first_start": SHAPES["report"], **SHAPES}.items():
            writer.submit(write_tables, folder, cases, readers).result()  # a child's peak starts at its parent's
            run = coverslip(folder / "home", "agreement", *arguments, "--report", html)
            figures[name] = {
                "cases": cases,
                "readers": readers,
                "seconds": run.seconds,
                "peak_mb": run.peak_mb,
                "report_kb": html.stat().st_size // 1000,
            }
    report(**figures)


if __name__ == "__main__":
    main()
