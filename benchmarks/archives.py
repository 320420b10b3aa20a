"""An archive of 100,000 synthetic shapes out and in again, and tables just over the limit of votes.

python -m benchmarks.archives
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.harness import coverslip, environment_for, report

SHAPES, VERTICES, SIDE_PX = 100_000, 20, 4000
VOTES, MEMORY_CAP = 5_000_001, 2 * 10**9


def processor_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def write_slide(folder: Path) -> None:
    Image.new("RGB", (SIDE_PX, SIDE_PX), "pink").save(folder / "slide.png")
    turns = np.linspace(0, 2 * np.pi, VERTICES, endpoint=False)[[*range(VERTICES), 0]]
    rings = np.random.default_rng(0).uniform(9, SIDE_PX - 9, (SHAPES, 1, 2)) + 4 * np.c_[np.cos(turns), np.sin(turns)]
    features = [
        {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [ring]}, "properties": {"name": "tinea"}}
        for ring in rings.round(2).tolist()
    ]
    (folder / "slide.geojson").write_text(json.dumps(features))


def archive(folder: Path) -> dict[str, dict[str, float]]:
    coverslip(folder / "a", "create-project", "p", "--template", "nail-histology")
    coverslip(folder / "a", "import-slides", "p", folder / "slide.png")
    coverslip(folder / "a", "import-annotations", "p", folder / "slide.geojson")
    figures = {}
    for step in (
        ["export-project", "p", "--slides", "--out", folder / "p.zip"],
        ["import-project", folder / "p.zip", "--name", "q"],
    ):
        before, done = processor_seconds(), coverslip(folder / "a", *step)
        assert f"{SHAPES:,} shapes" in done.result["summary"]
        spent = round(processor_seconds() - before, 1)
        figures[str(step[0])] = {"seconds": done.seconds, "processor_seconds": spent, "peak_mb": done.peak_mb}
    return figures


def refusal(folder: Path, readers_in_a_row: int) -> dict[str, float]:
    with (table := folder / "votes.csv").open("w") as file:
        if readers_in_a_row == 1:
            file.write("case,reader,answer\n")
            file.writelines(f"case {vote // 10},reader {vote % 10},positive\n" for vote in range(VOTES))
        else:
            file.write(",".join(["case", *(f"reader {each}" for each in range(readers_in_a_row))]) + "\n")
            file.writelines(
                f"{case}{',positive' * readers_in_a_row}\n" for case in range(VOTES // readers_in_a_row + 1)
            )
    started, before = time.perf_counter(), processor_seconds()
    done = subprocess.run(
        [Path(sys.executable).with_name("coverslip"), "agreement", table],
        env=environment_for(folder / "a"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP)),
        capture_output=True,
        text=True,
    )
    seconds, after = time.perf_counter() - started, processor_seconds()
    assert "over the limit of 5,000,000 votes" in done.stderr, done.stderr
    return {"seconds": round(seconds, 1), "processor_seconds": round(after - before, 1)}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        with ProcessPoolExecutor(1) as pool:  # or the commands would inherit the peak memory of making the shapes
            pool.submit(write_slide, scratch).result()
        report(archive=archive(scratch), row_for_a_vote=refusal(scratch, 1), column_for_a_reader=refusal(scratch, 10))
