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
    seconds = {}
    with tempfile.TemporaryDirectory() as home:
        for start in ("first", "second"):
            with demo(Path(home)) as served:
                seconds[f"{start}_start_seconds"] = served.seconds
                if start == "first":
                    started = time.perf_counter()
                    eventually(lambda: not rows(home, WITHOUT_A_MODEL), 600)
                    seconds["further_seconds_for_all_models"] = round(time.perf_counter() - started)
        report(**seconds, on_synthetic_validation_cases=rows(home, LEADING_FIGURES))


if __name__ == "__main__":
    main()
