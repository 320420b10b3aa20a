"""How long the demo takes until it serves, the first time and the second, and until all its projects have a model.

python -m benchmarks.demo
"""

import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.harness import demo, report
from benchmarks.rig.services import eventually

WITHOUT_A_MODEL = """SELECT id FROM projects_project EXCEPT
    SELECT v.project_id FROM training_modelversion v JOIN training_round r ON r.id = v.round_id
    WHERE v.promoted AND r.effort > 0"""


def all_have_learnt(home: Path) -> bool:
    with closing(sqlite3.connect(home / "coverslip.sqlite3", timeout=60)) as database:
        return not database.execute(WITHOUT_A_MODEL).fetchall()


def main() -> None:
    seconds = {}
    with tempfile.TemporaryDirectory() as home:
        for start in ("first", "second"):
            with demo(Path(home)) as served:
                seconds[f"{start}_start_seconds"] = served.seconds
                if start == "first":
                    started = time.perf_counter()
                    eventually(lambda: all_have_learnt(Path(home)), 600)
                    seconds["further_seconds_for_all_models"] = round(time.perf_counter() - started)
    report(**seconds)


if __name__ == "__main__":
    main()
