"""How long the demo takes until it serves, the first time and the second, and until all its projects have a model.

python -m benchmarks.demo
"""

import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.harness import demo, report
from tests.support.rig.services import eventually

WITHOUT_A_MODEL = """SELECT id FROM projects_project EXCEPT
    SELECT v.project_id FROM training_modelversion v JOIN training_round r ON r.id = v.round_id
    WHERE v.promoted AND r.effort > 0"""

LEADING_FIGURES = (
    "SELECT json_extract(evaluation, '$.metrics[0].value.estimate') FROM training_modelversion WHERE promoted"
)


def rows(home: str, query: str) -> list[tuple[object]]:
    with closing(sqlite3.connect(Path(home) / "coverslip.sqlite3", timeout=60)) as database:
        return database.execute(query).fetchall()


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        with demo(Path(home)) as first_start:
            started = time.perf_counter()
            eventually(lambda: not rows(home, WITHOUT_A_MODEL), 600)
            training_seconds = time.perf_counter() - started
        with demo(Path(home)) as second_start:
            pass
        report(
            first_start_seconds=first_start.seconds,
            further_seconds_for_all_models=round(training_seconds),
            second_start_seconds=second_start.seconds,
            on_synthetic_validation_cases=rows(home, LEADING_FIGURES),
        )


if __name__ == "__main__":
    main()
